"""Learns the backdrops of a clip, and decides which one serves which frames.

The clip is read once for the sample and once for the fit. A long clip is also sampled part by
part, just ahead of the fit, so that the model follows slow change. A clip of several scenes
is also read to label its frames and to sample each scene.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.clip import Frame, Pixels
from rpca_video.compute.memory import default_memory
from rpca_video.compute.threads import parallel_map
from rpca_video.options import SeparationOptions
from rpca_video.separation import doubts
from rpca_video.separation.auto.lasting import find_fixtures
from rpca_video.separation.auto.shelf import Shelf
from rpca_video.separation.model.backdrop import Backdrop, grid_for, learn_backdrop
from rpca_video.separation.model.canvas import spread
from rpca_video.separation.model.grid import Grid, square
from rpca_video.separation.model.learning import Lesson
from rpca_video.separation.model.seams import mark_regions
from rpca_video.separation.model.visibility import MARGIN
from rpca_video.separation.normalisation import RangeNormaliser
from rpca_video.separation.sampling import empty_frames, frames_held, sample_scenes, take_sample
from rpca_video.separation.scenes import SceneSearch
from rpca_video.separation.step import Stay, Summary, Task

PART_FRAMES = 6000  # A few minutes of video, in which the sun's shadows hardly move.
CLEAR_OUTLINE = 0.5  # The seam score of someone resting; drift in the light has less.
UNKNOWN_BACKGROUND = (
    "the picture of the empty scene resembles none of the clip's scenes, so it was not used;"
    " --scenes 1 applies it to the whole clip"
)


class Part(NamedTuple):
    """Frames in a row that one backdrop serves."""

    length: int | None  # Frames; None for all the rest.
    scene: int
    backdrop: Backdrop
    normaliser: RangeNormaliser


class _Span(NamedTuple):
    """Frames in which a scene has the same furniture, and where its backdrop is kept."""

    start: int
    stop: int
    place: int

    def within(self, stay: Stay) -> range:
        return range(max(self.start, stay.start), min(self.stop, stay.stop))


class Planner:
    def __init__(self, task: Task, options: SeparationOptions, summary: Summary) -> None:
        self._task, self._options, self._summary = task, options, summary
        self._memory = options.max_memory or default_memory()
        self._held = frames_held(task.clip.layout, self._memory)
        self._backdrops: list[Backdrop] | Shelf[Backdrop] = []

    def parts(self) -> Iterator[Part]:
        spans = self._survey()
        stays = self._stays
        ahead, read = self._clip.frames(), 0
        for stay in stays:
            for span in spans[stay.scene]:
                frames = span.within(stay)
                if not frames:
                    continue
                whole = self._backdrops[span.place]
                count = math.ceil(len(frames) / PART_FRAMES)
                edges = np.linspace(frames.start, frames.stop, count + 1).astype(int).tolist()
                for first, end in pairwise(edges):
                    backdrop = whole
                    if stay.stop - stay.start > PART_FRAMES:
                        backdrop = self._learn_part(islice(ahead, first - read, end - read), whole)
                        read = end
                    length = None if end == stays[-1].stop else end - first
                    yield Part(length, stay.scene, backdrop, self._normaliser)

    def _survey(self) -> dict[int, list[_Span]]:
        """Find the scenes, learn each, and return their spans."""
        clip, summary = self._task.clip, self._summary
        search = SceneSearch(self._task, self._options.scenes, summary.warn)
        sample = take_sample(search.watch(clip.frames()), self._held)
        scenes, empty = search.conclude(), empty_frames(self._task.empty_scene)
        self._stays = scenes.stays
        self._normaliser = RangeNormaliser(clip.layout, _load(sample))
        self._clip = self._normaliser.normalise_clip(clip)
        if scenes.count == 1:
            sample[:] = map(self._normaliser.normalise_frame, sample)
            only, summary.plate = self._learn_scene(1, sample, empty)
            return {1: only}

        sample.clear()
        shown = [scenes.recognise(pixels) for pixels in empty]
        if empty and not any(shown):
            summary.warn(UNKNOWN_BACKGROUND)
        self._backdrops, plates, spans = Shelf(), Shelf[Pixels](), {}
        for scene, sample in sample_scenes(self._clip, scenes.stays, self._memory):
            own = [pixels for pixels, view in zip(empty, shown, strict=True) if view == scene]
            spans[scene], plate = self._learn_scene(scene, sample, own)
            plates.put(scene - 1, plate)
            self._task.progress("learning scenes", len(spans), scenes.count)
        summary.plates = plates
        summary.plate = plates[scenes.longest - 1]
        return spans

    def _learn_scene(
        self, scene: int, sample: Sequence[Frame], empty: Sequence[Pixels]
    ) -> tuple[list[_Span], Pixels]:
        """Return a span for each arrangement of the furniture, and the longest one's plate."""
        frames, total = _load(sample), self._stays[-1].stop
        empty = [self._normaliser.normalise(pixels) for pixels in empty]
        if doubts.camera_moves(frames, self._clip.layout):
            self._summary.warn(doubts.CAMERA_MOVES)
        grid = grid_for(self._clip.layout, frames)
        bare, lesson = self._learn(grid, frames, empty)
        fixtures = [] if empty else find_fixtures(sample, bare, lesson)
        changes = {int(min(at, total)) for thing in fixtures for at in (thing.start, thing.stop)}
        spans = []
        for start, stop in pairwise(sorted(changes | {0, total})):
            present = [thing for thing in fixtures if thing.start <= start < thing.stop]
            backdrop = bare
            if present:
                plate = bare.plate()
                for thing in present:
                    plate = _paste(
                        grid, plate, bare.at_usual_light(thing.frame.pixels), thing.region
                    )
                backdrop, _ = self._learn(grid, frames, [plate])
            spans.append(_Span(start, stop, len(self._backdrops)))
            self._backdrops.append(backdrop)
        stays = [stay for stay in self._stays if stay.scene == scene]
        longest = max(spans, key=lambda span: sum(len(span.within(stay)) for stay in stays))
        return spans, self._normaliser.restore_plate(self._backdrops[longest.place].plate())

    def _learn_part(self, part: Iterable[Frame], whole: Backdrop) -> Backdrop:
        """Learn a part alone, but without whoever the whole clip shows to be resting in it."""
        frames, grid = _load(take_sample(part, self._held)), whole.canvas.grid
        backdrop, _ = self._learn(grid, frames, [])
        image = backdrop.model.subspace.usual()
        fit = whole.model.fit(image)
        found = whole.model.mask(image, fit, 1.0)
        resting = mark_regions(image, fit.seen(), found, lambda score: score < -CLEAR_OUTLINE)
        if resting is None:
            return backdrop
        resting = cv2.dilate(resting, square(2 * MARGIN))
        behind = whole.canvas.paint(fit.background, fit.motion, grid.layout.dtype)
        return self._learn(grid, frames, [_paste(grid, backdrop.plate(), behind, resting)])[0]

    def _learn(
        self, grid: Grid, frames: Sequence[Pixels], empty: Sequence[Pixels]
    ) -> tuple[Backdrop, Lesson]:
        backdrop, lesson = learn_backdrop(grid, frames, self._options.solver, empty)
        self._summary.add(lesson.parts, rank=lesson.model.subspace.rank)
        return backdrop, lesson


def _paste(grid: Grid, plate: Pixels, patch: Pixels, region: Pixels) -> Pixels:
    return np.where(spread(grid, region), patch, plate)


def _load(sample: Sequence[Frame]) -> list[Pixels]:
    return parallel_map(lambda frame: frame.pixels, sample)
