"""The default method: learn each scene's model from a sample, then fit it to every frame.

The clip is read once for the sample and once for the fit. A long clip is also sampled interval by
interval, just ahead of the fit, so that the model follows slow change. A clip of several scenes
is also read to label its frames and to sample each scene.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.boundary import mark_regions
from rpca_video.background.grid import Grid, square
from rpca_video.background.learning import FitResult, learning_bytes
from rpca_video.background.normalisation import RangeNormaliser
from rpca_video.background.visibility import MARGIN
from rpca_video.compute.limits import default_memory
from rpca_video.compute.sampling import take_sample
from rpca_video.compute.threads import batch_size, map_ahead, parallel_map
from rpca_video.frames import Frame, Pixels
from rpca_video.methods import diagnostics
from rpca_video.methods.method import Method
from rpca_video.methods.model import MaskOptions, Patch, SceneModel, grid_for, learn_scene
from rpca_video.methods.sampling import (
    FEWEST_HELD,
    SAMPLE_FRAMES,
    DiskCache,
    empty_frames,
    frames_held,
    sample_scenes,
)
from rpca_video.methods.static_objects import find_static_objects
from rpca_video.missing.restoration import restore_offline
from rpca_video.options import SeparationOptions
from rpca_video.scenes.segmentation import SceneSearch
from rpca_video.steps import SceneSegment, SolverStats, Step, Summary, Task

# Smaller frames are mostly Python's work, and threads would only hand its lock to and fro.
MIN_PARALLEL_PIXELS = 30_000
INTERVAL_FRAMES = 6000  # A few minutes of video, in which the sun's shadows hardly move.
CLEAR_OUTLINE = 0.5  # The boundary score of a person who rests; drift in the light has less.
# Bytes that the sample of an incomplete clip's first plate is planned for. Its frames are all
# loaded, with their masks, so it gets less than the method's own sample.
PLATE_MEMORY = 750 * 2**20
UNKNOWN_BACKGROUND = (
    "the picture of the empty scene resembles none of the clip's scenes, so it was not used;"
    " --scenes 1 applies it to the whole clip"
)


class OfflineMethod(Method):
    """Its memory does not grow with the clip's length."""

    def summary(self) -> Summary:
        return self._planner.summary()

    def least_memory(self) -> int:
        layout = self._task.clip.layout
        return FEWEST_HELD * layout.frame_bytes + learning_bytes(Grid(layout), SAMPLE_FRAMES)

    def _separate(self) -> Iterator[Step]:
        if not self._task.incomplete:
            return self._separate_complete(self._task)
        memory = min(self._options.max_memory or default_memory(), PLATE_MEMORY)
        sample = partial(
            take_sample, held=frames_held(self._task.clip.layout, memory), count=SAMPLE_FRAMES
        )
        return restore_offline(self._task, self._separate_complete, sample)

    def _separate_complete(self, task: Task) -> Iterator[Step]:
        options = MaskOptions(self._options.sensitivity, task.ignore, task.unrounded)
        layout = task.clip.layout
        apply = map_ahead if layout.width * layout.height >= MIN_PARALLEL_PIXELS else map
        self._planner = planner = Planner(task, self._options)

        def separate(interval: _Interval, batch: Sequence[Frame]) -> list[Step]:
            steps = []
            for frame in batch:
                found = interval.model.separate(planner.normaliser.normalise(frame.pixels), options)
                background, mask = planner.normaliser.restore(frame.pixels, *found)
                steps.append(Step(frame, background, mask, scene=interval.scene))
            return steps

        frames, size = task.clip.frames(), batch_size(layout.width, layout.height)
        for interval in planner.intervals():
            batches = _batches(islice(frames, interval.length), size)
            for steps in apply(partial(separate, interval), batches):
                yield from steps


class _Interval(NamedTuple):
    """Frames in a row that one model serves."""

    length: int | None  # Frames; None for all the rest.
    scene: int
    model: SceneModel


class _Arrangement(NamedTuple):
    """Frames in which a scene has the same static objects, and the index of their model."""

    start: int
    stop: int
    model: int

    def within(self, segment: SceneSegment) -> range:
        return range(max(self.start, segment.start), min(self.stop, segment.stop))


class Planner:
    """Making one finds the clip's scenes and learns a model of each."""

    def __init__(self, task: Task, options: SeparationOptions) -> None:
        self._options, self._solver = options, SolverStats()
        memory = options.max_memory or default_memory()
        self._held = frames_held(task.clip.layout, memory)
        search = SceneSearch(task, options.scenes)
        sample = take_sample(search.watch(task.clip.frames()), self._held, SAMPLE_FRAMES)
        scenes, empty = search.conclude(), empty_frames(task.empty_scene)
        self._segments, self._warnings = scenes.segments, list(scenes.warnings)
        self.normaliser = RangeNormaliser(task.clip.layout, _load(sample))
        self._clip = self.normaliser.normalise_clip(task.clip)
        self._models: list[SceneModel] | DiskCache[SceneModel] = []
        self._plates: Iterable[Pixels] = ()
        self._arrangements: dict[int, list[_Arrangement]] = {}
        if scenes.count == 1:
            sample[:] = map(self.normaliser.normalise_frame, sample)
            self._plate = self._learn_scene(1, sample, empty)
            return

        sample.clear()
        shown = [scenes.recognise(pixels) for pixels in empty]
        if empty and not any(shown):
            self._warnings.append(UNKNOWN_BACKGROUND)
        self._models, plates = DiskCache(), DiskCache[Pixels]()
        for scene, sample in sample_scenes(self._clip, scenes.segments, memory):
            own = [pixels for pixels, view in zip(empty, shown, strict=True) if view == scene]
            plates.put(scene - 1, self._learn_scene(scene, sample, own))
            task.progress("learning scenes", len(plates), scenes.count)
        self._plate, self._plates = plates[scenes.longest - 1], plates

    def summary(self) -> Summary:
        return Summary(self._plate, self._solver, self._warnings, self._plates)

    def intervals(self) -> Iterator[_Interval]:
        ahead, read = self._clip.frames(), 0
        for segment in self._segments:
            for arrangement in self._arrangements[segment.scene]:
                frames = arrangement.within(segment)
                if not frames:
                    continue
                whole = self._models[arrangement.model]
                count = math.ceil(len(frames) / INTERVAL_FRAMES)
                edges = np.linspace(frames.start, frames.stop, count + 1).astype(int).tolist()
                for first, end in pairwise(edges):
                    model = whole
                    if segment.stop - segment.start > INTERVAL_FRAMES:
                        model = self._learn_interval(islice(ahead, first - read, end - read), whole)
                        read = end
                    length = None if end == self._segments[-1].stop else end - first
                    yield _Interval(length, segment.scene, model)

    def _learn_scene(self, scene: int, sample: Sequence[Frame], empty: Sequence[Pixels]) -> Pixels:
        """Learn a model for each arrangement of static objects; return the longest one's plate."""
        frames, total = _load(sample), self._segments[-1].stop
        empty = [self.normaliser.normalise(pixels) for pixels in empty]
        if diagnostics.camera_moves(frames, self._clip.layout):
            self._warnings.append(diagnostics.CAMERA_MOVES)
        bare, result = self._learn(grid_for(self._clip.layout, frames), frames, empty)
        objects = [] if empty else find_static_objects(sample, bare, result)
        del result
        changes = {int(min(at, total)) for each in objects for at in (each.start, each.stop)}
        arrangements = self._arrangements[scene] = []
        for start, stop in pairwise(sorted(changes | {0, total})):
            present = [each for each in objects if each.start <= start < each.stop]
            patches = [Patch(each.region, bare.normalise(each.frame.pixels)) for each in present]
            arrangements.append(_Arrangement(start, stop, len(self._models)))
            self._models.append(self._relearn(bare, frames, patches) if patches else bare)
        own = [segment for segment in self._segments if segment.scene == scene]
        longest = max(arrangements, key=lambda each: sum(len(each.within(part)) for part in own))
        return self.normaliser.restore_plate(self._models[longest.model].plate())

    def _learn_interval(self, interval: Iterable[Frame], whole: SceneModel) -> SceneModel:
        """People who stand still during an interval are masked out before its model is learned."""
        frames = _load(take_sample(interval, self._held, SAMPLE_FRAMES))
        model, _ = self._learn(whole.grid, frames, [])
        image = model.background.subspace.usual()
        fit = whole.background.fit(image)
        found = whole.segment(image, fit)
        resting = mark_regions(image, fit.seen(), found, lambda score: score < -CLEAR_OUTLINE)
        if resting is None:
            return model
        behind = whole.upsampler.render(fit.background, fit.motion, whole.grid.layout.dtype)
        return self._relearn(
            model, frames, [Patch(cv2.dilate(resting, square(2 * MARGIN)), behind)]
        )

    def _relearn(
        self, model: SceneModel, frames: Sequence[Pixels], patches: Sequence[Patch]
    ) -> SceneModel:
        return self._learn(model.grid, frames, [model.plate(patches)])[0]

    def _learn(
        self, grid: Grid, frames: Sequence[Pixels], empty: Sequence[Pixels]
    ) -> tuple[SceneModel, FitResult]:
        model, result = learn_scene(grid, frames, self._options.solver, empty)
        self._solver = self._solver.including(result.decomposition, result.model.subspace.rank)
        return model, result


def _load(sample: Sequence[Frame]) -> list[Pixels]:
    return parallel_map(lambda frame: frame.pixels, sample)


def _batches(frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
    while batch := list(islice(frames, size)):
        yield batch
