"""The default method: learn the background from a sample, then fit it to every frame.

The clip is read once for the sample and once for the fit. A long clip is also sampled part by
part, just ahead of the fit, so that the model follows slow change.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise

import cv2
import numpy as np

from rpca_video.clip import Frame, Pixels
from rpca_video.compute.memory import available_memory
from rpca_video.compute.threads import map_ahead, parallel_map
from rpca_video.options import SeparationOptions
from rpca_video.separation import doubts
from rpca_video.separation.lasting import find_fixtures
from rpca_video.separation.model.backdrop import Backdrop, Wishes, grid_for, learn_backdrop
from rpca_video.separation.model.canvas import spread
from rpca_video.separation.model.grid import square
from rpca_video.separation.model.learning import Lesson
from rpca_video.separation.model.occlusion import CLEAR_SEAM, MIN_DIFFERENCE, Choice
from rpca_video.separation.model.visibility import MARGIN
from rpca_video.separation.sampling import empty_frames, frames_held, take_sample
from rpca_video.separation.step import Step, Summary, Task

PART_FRAMES = 6000  # A few minutes of video, in which the sun's shadows hardly move.
BATCH_PIXELS = 500_000  # Small frames go to a core several at a time, to spread the handover.
MAX_BATCH = 16


def separate_offline(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    """Yield the clip's steps in memory that does not grow with its length."""
    wishes = Wishes(options.sensitivity, task.ignore, task.unrounded)
    layout = task.clip.layout
    batch = int(np.clip(BATCH_PIXELS // (layout.width * layout.height), 1, MAX_BATCH))

    def separate(backdrop: Backdrop, batch: Sequence[Frame]) -> list[Step]:
        return [Step(frame, *backdrop.separate(frame.pixels, wishes)) for frame in batch]

    frames, covered, count = task.clip.frames(), 0.0, 0
    for length, backdrop in _Planner(task, options, summary).parts():
        for steps in map_ahead(
            partial(separate, backdrop), _batches(islice(frames, length), batch)
        ):
            for step in steps:
                covered, count = covered + float(step.mask[::16, ::16].mean()), count + 1
                yield step
    if covered > doubts.MAX_FOREGROUND * count:
        summary.warn(doubts.CROWDED)


class _Planner:
    """Decides which backdrop serves which frames."""

    def __init__(self, task: Task, options: SeparationOptions, summary: Summary) -> None:
        self._task, self._solver, self._summary = task, options.solver, summary
        self._held = frames_held(task.clip.layout, options.max_memory or available_memory() // 2)
        self._empty = empty_frames(task.empty_scene)

    def parts(self) -> Iterator[tuple[int | None, Backdrop]]:
        """Yield each part's length, None for all the rest, and its backdrop."""
        spans = self._survey()
        total = spans[-1][0]
        ahead = self._task.clip.frames()
        start = 0
        for stop, whole in spans:
            count = math.ceil((stop - start) / PART_FRAMES)
            for first, end in pairwise(np.linspace(start, stop, count + 1).astype(int)):
                backdrop = whole
                if total > PART_FRAMES:
                    backdrop = self._learn_part(islice(ahead, end - first), whole)
                yield None if end == total else int(end - first), backdrop
            start = stop

    def _survey(self) -> list[tuple[int, Backdrop]]:
        """Return the frames at which the furniture changes, each with the backdrop before it."""
        sample = take_sample(self._watched(self._task.clip.frames()), self._held)
        frames, total = _load(sample), sample[-1].index + 1
        self._grid = grid_for(self._task.clip.layout, frames)
        bare, lesson = self._learn(frames, self._empty)
        fixtures = [] if self._empty else find_fixtures(sample, bare, lesson)
        changes = {int(min(at, total)) for thing in fixtures for at in (thing.start, thing.stop)}
        spans = []
        for start, stop in pairwise(sorted(changes | {0, total})):
            present = [thing for thing in fixtures if thing.start <= start < thing.stop]
            backdrop = bare
            if present:
                scene = bare.plate()
                for thing in present:
                    scene = self._paste(
                        scene, bare.at_usual_light(thing.frame.pixels), thing.region
                    )
                backdrop, _ = self._learn(frames, [scene])
            spans.append((stop, backdrop))
        longest = np.diff([0, *(stop for stop, _ in spans)]).argmax()
        self._summary.plate = spans[longest][1].plate()
        return spans

    def _learn_part(self, part: Iterable[Frame], whole: Backdrop) -> Backdrop:
        """Learn a part alone, but without whoever the whole clip shows to be resting in it."""
        frames = _load(take_sample(part, self._held))
        backdrop, _ = self._learn(frames, [])
        image = backdrop.model.subspace.usual()
        fit = whole.model.fit(image)
        outlined = Choice(fit.seen(), np.full(image.shape[1:], MIN_DIFFERENCE, np.uint8)).seams(
            image
        )
        resting = whole.model.mask(image, fit, 1.0) & (outlined < -CLEAR_SEAM)
        if not resting.any():
            return backdrop
        resting = cv2.dilate(resting, square(2 * MARGIN))
        behind = whole.canvas.paint(fit.background, fit.motion, self._grid.layout.dtype)
        return self._learn(frames, [self._paste(backdrop.plate(), behind, resting)])[0]

    def _learn(self, frames: Sequence[Pixels], empty: Sequence[Pixels]) -> tuple[Backdrop, Lesson]:
        backdrop, lesson = learn_backdrop(self._grid, frames, self._solver, empty)
        self._summary.add(lesson.parts, rank=lesson.model.subspace.rank)
        if doubts.camera_moves(lesson):
            self._summary.warn(doubts.CAMERA_MOVES)
        return backdrop, lesson

    def _paste(self, scene: Pixels, patch: Pixels, region: Pixels) -> Pixels:
        return np.where(spread(self._grid, region), patch, scene)

    def _watched(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._task.progress("sampling", frame.index + 1, self._task.clip.expected_frames)
            yield frame


def _load(sample: Sequence[Frame]) -> list[Pixels]:
    return parallel_map(lambda frame: frame.pixels, sample)


def _batches(frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
    while batch := list(islice(frames, size)):
        yield batch
