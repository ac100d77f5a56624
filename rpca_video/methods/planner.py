"""Divides a clip into intervals, and learns the model that serves each.

A scene in which the camera rests has one model, or one for each arrangement of static objects.
Wherever the camera moves, each canvas has its own, which is learned just before it is needed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.boundary import draw_regions, score_boundaries
from rpca_video.background.camera import CameraWatch
from rpca_video.background.grid import Grid, square
from rpca_video.background.learning import MARGIN, FitResult, PreparedSample, prepare
from rpca_video.background.normalisation import RangeNormaliser
from rpca_video.compute.limits import default_memory
from rpca_video.compute.sampling import take_sample
from rpca_video.compute.threads import map_ahead
from rpca_video.frames import Frame, Pixels
from rpca_video.methods import diagnostics
from rpca_video.methods.model import ROUNDS, Interval, SceneModel, grid_for, learn_scene
from rpca_video.methods.moving import MovingCamera
from rpca_video.methods.sampling import (
    INTERVAL_FRAMES,
    SAMPLE_FRAMES,
    DiskCache,
    empty_frames,
    frames_held,
    load,
    sample_scenes,
)
from rpca_video.methods.static_objects import find_static_objects
from rpca_video.options import SeparationOptions
from rpca_video.scenes.segmentation import SceneSearch
from rpca_video.steps import SceneSegment, SolverStats, Summary, Task

CLEAR_OUTLINE = 0.5  # The boundary score of a person who rests; drift in the light has less.
UNKNOWN_BACKGROUND = (
    "the picture of the empty scene resembles none of the clip's scenes, so it was not used;"
    " --scenes 1 applies it to the whole clip"
)


class _Arrangement(NamedTuple):
    """Frames in which a scene has the same static objects, and the index of their model."""

    start: int
    stop: int
    model: int

    def within(self, segment: SceneSegment) -> range:
        return range(max(self.start, segment.start), min(self.stop, segment.stop))


class Planner:
    """Making one finds the clip's scenes, and learns a model of each that has a fixed camera."""

    def __init__(self, task: Task, options: SeparationOptions) -> None:
        self._options, self._solver = options, SolverStats()
        memory = options.max_memory or default_memory()
        self._held = frames_held(task.clip.layout, memory)
        search, camera = SceneSearch(task, options.scenes), CameraWatch(task.clip.layout)
        frames = search.watch(task.clip.frames())
        # A picture of the empty scene says that the camera is fixed.
        sample = take_sample(
            frames if task.empty_scene else camera.watch(frames), self._held, SAMPLE_FRAMES
        )
        self.scenes = scenes = search.conclude()
        self._warnings, self._resting = list(scenes.warnings), scenes.segments
        self.normaliser = RangeNormaliser(task.clip.layout, load(sample))
        self._clip = self.normaliser.normalise_clip(task.clip)
        self._moving = None
        if camera.moves:
            moving = MovingCamera(self._clip, scenes, self._learn, task.progress)
            if moving.resting != scenes.segments:
                self._moving, self._resting = moving, moving.resting
        self._models: list[SceneModel] | DiskCache[SceneModel] = []
        self._plates = DiskCache[Pixels]() if scenes.count > 1 else None
        self._arrangements: dict[int, list[_Arrangement]] = {}
        empty = empty_frames(task.empty_scene)
        if scenes.count == 1:
            sample[:] = (
                self.normaliser.normalise_frame(frame)
                for frame in sample
                if any(rest.start <= frame.index < rest.stop for rest in self._resting)
            )
            if sample:
                self._learn_scene(1, sample, empty)
            return

        sample.clear()
        shown = [scenes.recognise(pixels) for pixels in empty]
        if empty and not any(shown):
            self._warnings.append(UNKNOWN_BACKGROUND)
        self._models = DiskCache()
        for scene, sample in sample_scenes(self._clip, self._resting, memory):
            own = [pixels for pixels, view in zip(empty, shown, strict=True) if view == scene]
            self._learn_scene(scene, sample, own)
            task.progress("learning scenes", len(self._arrangements), scenes.count)

    def summary(self) -> Summary:
        plates = () if self._plates is None else self._plates
        if self._moving is None:
            return Summary(self._plate, self._solver, self._warnings, plates)
        warnings = [*self._warnings, *self._moving.warnings()]
        panoramas = self._moving.panoramas
        return Summary(
            self._plate,
            self._solver,
            warnings,
            plates,
            panorama=panoramas[self.scenes.longest - 1],
            scene_panoramas=panoramas if plates else (),
        )

    def intervals(self) -> Iterator[Interval]:
        """Yield intervals that follow each other, and cover the clip."""
        resting = self._resting_intervals()
        if self._moving is None:
            yield from resting
            return
        for interval in self._moving.intervals(resting):
            for scene, plate in self._moving.plates_in(interval):
                if scene not in self._arrangements:
                    self._keep_plate(scene, plate)
            yield interval

    def _resting_intervals(self) -> Iterator[Interval]:
        ahead, read = self._clip.frames(), 0
        for segment in self._resting:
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
                    yield Interval(range(first, end), model)

    def _keep_plate(self, scene: int, plate: Pixels) -> None:
        plate = self.normaliser.restore_plate(plate)
        if self._plates is not None:
            self._plates.put(scene - 1, plate)
        if scene == self.scenes.longest:
            self._plate = plate

    def _learn_scene(self, scene: int, sample: Sequence[Frame], empty: Sequence[Pixels]) -> None:
        """Learn a model for each arrangement of static objects; keep the longest one's plate."""
        frames, total = load(sample), self.scenes.segments[-1].stop
        empty = [self.normaliser.normalise(pixels) for pixels in empty]
        grid, frames = grid_for(self._clip.layout, frames), [*frames, *empty]
        prepared = prepare(map_ahead(grid.reduce, frames), len(empty))
        bare, result = self._learn(grid, prepared, frames)
        self._warnings += diagnostics.misfit(prepared, result)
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
        own = [segment for segment in self._resting if segment.scene == scene]
        longest = max(arrangements, key=lambda each: sum(len(each.within(part)) for part in own))
        self._keep_plate(scene, self._models[longest.model].plate())

    def _learn_interval(self, interval: Iterable[Frame], whole: SceneModel) -> SceneModel:
        """People who stand still during an interval are masked out before its model is learned."""
        frames = load(take_sample(interval, self._held, SAMPLE_FRAMES))
        sample = prepare(map_ahead(whole.grid.reduce, frames))
        plate = sample.initial.plate
        fit = whole.background.fit(plate)
        found = score_boundaries(plate, fit.in_view, whole.segment(plate, fit))
        resting = draw_regions(
            [each for each in found if each.score < -CLEAR_OUTLINE], plate.shape[1:]
        )
        if resting is not None:
            sample = sample.knowing([(cv2.dilate(resting, square(2 * MARGIN)), fit.in_view)])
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
        solver, sensitivity = self._options.solver, self._options.sensitivity
        model, result = learn_scene(grid, sample, frames, solver, ROUNDS, upsampler, sensitivity)
        if result.decomposition:
            self._solver = self._solver.including(result.decomposition, result.subspace.rank)
        return model, result
