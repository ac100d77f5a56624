"""The default method: learn each scene's model from a sample, then fit it to every frame.

The clip is read once for the sample and once for the fit. A long clip is also sampled interval by
interval, just ahead of the fit, so that the model follows slow change. A clip of several scenes
is also read to label its frames and to sample each scene.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from rpca_video.background.boundary import draw_regions, score_boundaries
from rpca_video.background.grid import Grid, Image, repeats, square
from rpca_video.background.learning import (
    MARGIN,
    FitResult,
    PreparedSample,
    learning_bytes,
    prepare,
)
from rpca_video.background.model import Fit
from rpca_video.background.normalisation import RangeNormaliser
from rpca_video.compute.limits import default_memory
from rpca_video.compute.sampling import take_sample
from rpca_video.compute.threads import batch_size, map_ahead, parallel_map
from rpca_video.foreground.tracks import Regions, with_later_frames
from rpca_video.frames import Frame, Layout, Pixels
from rpca_video.methods import diagnostics
from rpca_video.methods.method import Method
from rpca_video.methods.model import ROUNDS, MaskOptions, SceneModel, grid_for, learn_scene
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

T = TypeVar("T")
R = TypeVar("R")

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
        self._planner = Planner(task, self._options)
        frames = task.clip.frames()
        for interval in self._planner.intervals():
            yield from self._separate_interval(task, interval, islice(frames, interval.length))

    def _separate_interval(
        self, task: Task, interval: _Interval, frames: Iterator[Frame]
    ) -> Iterator[Step]:
        """Score frames on the pool, link their regions in order, and upsample on the pool."""
        layout, model, normaliser = task.clip.layout, interval.model, self._planner.normaliser
        options = MaskOptions(self._options.sensitivity, task.ignore, task.unrounded)

        def detect(frame: Frame) -> _Detection:
            pixels = normaliser.normalise(frame.pixels)
            image = model.grid.reduce(pixels)
            fit = model.background.fit(image)
            regions = Regions.of(model.score(image, fit, options.sensitivity))
            return _Detection(frame, pixels, image, fit, regions)

        def judged(detections: Iterable[_Detection]) -> Iterator[tuple[_Detection, Pixels]]:
            for detection, tracker, age in with_later_frames(_marking_repeats(detections)):
                yield detection, tracker.shifts(age)

        def finish(verdict: tuple[_Detection, Pixels]) -> Step:
            (frame, pixels, _, fit, regions), shifts = verdict
            found = model.upsample(pixels, fit, regions.mask(shifts), options)
            return Step(frame, *normaliser.restore(frame.pixels, *found), scene=interval.scene)

        return _in_batches(finish, judged(_in_batches(detect, frames, layout)), layout)


class _Detection(NamedTuple):
    frame: Frame
    pixels: Pixels  # With their range normalised.
    image: Image
    fit: Fit
    regions: Regions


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
        moves = diagnostics.camera_moves(frames, self._clip.layout)
        grid, frames = grid_for(self._clip.layout, frames), [*frames, *empty]
        prepared = prepare(map_ahead(grid.reduce, frames), len(empty))
        bare, result = self._learn(grid, prepared, frames)
        self._warnings += (
            [diagnostics.CAMERA_MOVES] if moves else diagnostics.misfit(prepared, result)
        )
        objects = []
        if not empty and self._options.absorb is None:  # That decides the matter frame by frame.
            objects = find_static_objects(sample, prepared, bare, result.visible)
        changes = {int(min(at, total)) for each in objects for at in (each.start, each.stop)}
        arrangements = self._arrangements[scene] = []
        for start, stop in pairwise(sorted(changes | {0, total})):
            present = [
                (each.region, each.image) for each in objects if each.start <= start < each.stop
            ]
            model = (
                self._learn(grid, prepared.knowing(present), frames, bare)[0] if present else bare
            )
            arrangements.append(_Arrangement(start, stop, len(self._models)))
            self._models.append(model)
        own = [segment for segment in self._segments if segment.scene == scene]
        longest = max(arrangements, key=lambda each: sum(len(each.within(part)) for part in own))
        return self.normaliser.restore_plate(self._models[longest.model].plate())

    def _learn_interval(self, interval: Iterable[Frame], whole: SceneModel) -> SceneModel:
        """People who stand still during an interval are masked out before its model is learned."""
        frames = _load(take_sample(interval, self._held, SAMPLE_FRAMES))
        sample = prepare(map_ahead(whole.grid.reduce, frames))
        plate = sample.initial.plate
        fit = whole.background.fit(plate)
        found = score_boundaries(plate, fit.seen(), whole.segment(plate, fit))
        resting = draw_regions(
            [each for each in found if each.score < -CLEAR_OUTLINE], plate.shape[1:]
        )
        if resting is not None:
            sample = sample.knowing([(cv2.dilate(resting, square(2 * MARGIN)), fit.seen())])
        return self._learn(whole.grid, sample, frames, whole)[0]

    def _learn(
        self,
        grid: Grid,
        sample: PreparedSample,
        frames: Sequence[Pixels],
        earlier: SceneModel | None = None,
    ) -> tuple[SceneModel, FitResult]:
        """`earlier` lends its detail to the places that no frame shows."""
        upsampler = earlier.upsampler if earlier else None
        model, result = learn_scene(grid, sample, frames, self._options.solver, ROUNDS, upsampler)
        if result.decomposition:
            self._solver = self._solver.including(result.decomposition, result.subspace.rank)
        return model, result


def _load(sample: Sequence[Frame]) -> list[Pixels]:
    return parallel_map(lambda frame: frame.pixels, sample)


def _marking_repeats(
    detections: Iterable[_Detection],
) -> Iterator[tuple[_Detection, Regions, bool]]:
    """A frame that repeats another gets its regions, so that the two share one verdict."""
    first = None
    for detection in detections:
        repeated = first is not None and repeats(detection.image, first.image)
        first = first if first and repeated else detection
        yield detection._replace(regions=first.regions), first.regions, repeated


def _in_batches(work: Callable[[T], R], items: Iterator[T], layout: Layout) -> Iterator[R]:
    """Like `map_ahead`, with enough frames at a time to be worth another thread."""
    if layout.width * layout.height < MIN_PARALLEL_PIXELS:
        return map(work, items)
    size = batch_size(layout.width, layout.height)
    batches = iter(lambda: list(islice(items, size)), [])
    return chain.from_iterable(map_ahead(lambda batch: list(map(work, batch)), batches))
