"""Restoring the frames of an incomplete clip, for the offline, online and matrix methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from rpca_video.compute.limits import reuse_freed_memory
from rpca_video.compute.threads import map_ahead
from rpca_video.frames import FLOAT32, ClipView, Frame, Layout, Mask, Pixels, to_layout_type
from rpca_video.missing import weights
from rpca_video.missing.inpainting import Guide, first_guess, inpaint
from rpca_video.missing.interpolation import fill_holes
from rpca_video.missing.lost_frames import bridge_lost_frames, is_lost
from rpca_video.missing.plates import RunningPlate, median_plate
from rpca_video.solvers import Decomposition
from rpca_video.steps import Step, Task

Neighbourhood = tuple[Step | None, Step, Step | None]

Separate = Callable[[Task], Iterator[Step]]
# Decomposes a (frames, height, width) stack, given where it is missing.
Solve = Callable[[Pixels, Mask | None], Decomposition]

ROUNDS = 2  # The second weighs the guides by a better guess. A third gains next to nothing.


def restore_offline(
    task: Task, separate: Separate, sample: Callable[[Iterable[Frame]], list[Frame]]
) -> Iterator[Step]:
    """Yield an incomplete clip's steps, filled from a plate and again from their backgrounds.

    `sample` picks the frames that the plate is made from.
    """
    layout = task.clip.layout

    def separate_roughly(shown: Task) -> Iterator[Step]:
        plate = median_plate(sample(shown.clip.frames()), layout)

        def fill(frame: Frame) -> Pixels:  # From no other frame, so that any can be had alone.
            if frame.missing is None:
                return frame.pixels
            guess = first_guess(frame.pixels, frame.missing, plate, layout)
            guides = [Guide(plate, weights.BACKGROUND)]
            return inpaint(guess, frame.missing, guides, layout, layout.dtype, rough=True)

        return _separate_filled(shown, separate, fill)

    steps = bridge_lost_frames(task, separate_roughly)
    return map_ahead(partial(_refine, task), _neighbourhoods(steps))


def _neighbourhoods(steps: Iterable[Step]) -> Iterator[Neighbourhood]:
    before = step = None
    for after in chain(steps, [None]):
        if step is not None:
            yield before, step, after
        before, step = step, after


def _refine(task: Task, neighbourhood: Neighbourhood) -> Step:
    before, step, after = neighbourhood
    if step.frame.missing is None or is_lost(step.frame):
        return step
    guides = [Guide(step.background, weights.BACKGROUND)] + [
        Guide(each.picture, weights.NEIGHBOUR, each.frame.missing)
        for each in (before, after)
        if each is not None and not is_lost(each.frame)
    ]
    layout = task.clip.layout
    dtype = FLOAT32 if task.unrounded else layout.dtype
    return replace(step, restored=inpaint(step.picture, step.frame.missing, guides, layout, dtype))


class _FilledFrame(Frame):
    """It is filled only if the method loads it."""

    def __init__(self, observed: Frame, fill: Callable[[Frame], Pixels]) -> None:
        super().__init__(observed.index, observed.time, partial(fill, observed))
        self.observed = observed


def _separate_filled(
    task: Task, separate: Separate, fill: Callable[[Frame], Pixels]
) -> Iterator[Step]:
    """Give the method whole frames, and yield its steps with those as restored."""
    reuse_freed_memory()  # Filling makes many large, short-lived arrays.

    def frames() -> Iterator[Frame]:
        return (_FilledFrame(frame, fill) for frame in task.clip.frames())

    for step in separate(replace(task, clip=ClipView(task.clip, frames), incomplete=False)):
        assert isinstance(step.frame, _FilledFrame)
        yield replace(step, frame=step.frame.observed, restored=step.frame.pixels)


class OnlineRestorer:
    """Fills frames in their order. Until one has missing pixels, it only remembers the last."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._plate: RunningPlate | None = None
        self._last: Guide | None = None

    def restore(self, pixels: Pixels, missing: Mask | None) -> Pixels:
        """Return the whole frame: `pixels` itself if nothing is missing."""
        if missing is not None:
            if self._plate is None:
                self._plate = RunningPlate(self._layout)
                if self._last:
                    self._plate.add(self._last.pixels, None)
            pixels = self._fill(pixels, missing, self._plate)
        if self._plate:
            self._plate.add(pixels, missing)
        self._last = Guide(pixels, weights.NEIGHBOUR, missing)
        return pixels if missing is None else to_layout_type(pixels, self._layout)

    def _fill(self, pixels: Pixels, missing: Mask, plate: RunningPlate) -> Pixels:
        guides = []
        if self._last:
            guides = [Guide(plate.pixels, weights.BACKGROUND, plate.unseen), self._last]
        restored = first_guess(pixels, missing, plate.pixels, self._layout)
        for _ in range(ROUNDS):
            restored = inpaint(restored, missing, guides, self._layout)
        return restored


def completion_bytes(layout: Layout) -> int:
    """Return the memory needed for each pixel of each frame, beyond that of a complete clip."""
    masks, results = 3, 2 * 4  # Ours, the frame's and the solver's; two float32 stacks.
    return masks + results * (3 if layout.kind == "rgb" else 1)


def complete_frames(frames: Sequence[Frame], layout: Layout, solve: Solve) -> tuple[Pixels, Pixels]:
    """Return the backgrounds and the completed frames, both float32 (frames, *layout.shape)."""
    missing = np.zeros((len(frames), layout.height, layout.width), bool)
    for gaps, frame in zip(missing, frames, strict=True):
        if frame.missing is not None:
            gaps[...] = frame.missing
    restored = np.array([frame.pixels for frame in frames], np.float32)
    backgrounds = np.empty_like(restored)
    channels = (
        np.moveaxis(each.reshape(*missing.shape, -1), -1, 0) for each in (backgrounds, restored)
    )
    for background, channel in zip(*channels, strict=True):
        parts = solve(channel, missing)
        background[...] = parts.low_rank.T.reshape(missing.shape)
        channel[...] = parts.restored.T.reshape(missing.shape)
        del parts  # Before the next channel's are made.

    # A matrix has no notion of neighbours, so these pixels came out black.
    unseen = np.asarray(missing.all(axis=0))
    if unseen.any():
        for image in (*backgrounds, *restored):
            image[...] = fill_holes(image, unseen)
    return backgrounds, restored
