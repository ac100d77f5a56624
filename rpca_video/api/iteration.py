"""`rv.iterate`: the frames of `rv.separate`, one at a time."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rpca_video.api.keywords import called_with, clip_keywords
from rpca_video.frames import Mask, Pixels
from rpca_video.options import OutputOptions, Settings
from rpca_video.pipeline.inputs import Inputs, OpenedClip, open_inputs
from rpca_video.pipeline.run import Run
from rpca_video.pipeline.usage import Usage
from rpca_video.steps import Object


@dataclass(frozen=True, eq=False)
class SeparatedFrame:
    """One frame of a clip. Its arrays are the caller's own.

    Attributes:
        number, time: the frame's number from 1 and its time in seconds, in the whole input.
        frame: the input, (height, width[, 3]), with any missing pixels filled.
        background: float32, in the input's units.
        mask: boolean (height, width); true where something moves.
        objects: its rows of objects.csv, as named tuples.
    """

    number: int
    time: float
    frame: Pixels = field(repr=False)
    background: NDArray[np.float32] = field(repr=False)
    mask: Mask = field(repr=False)
    objects: list[Object]

    @cached_property
    def foreground(self) -> NDArray[np.float32]:
        """The frame minus the background, signed and not masked. Worked out on first use."""
        difference: Pixels = np.subtract(self.frame, self.background, dtype=np.float32)
        return difference


class SeparatedFrames(Iterator[SeparatedFrame]):
    """An iterator that, after its last frame, has the `plate` and the `report` of `rv.separate`."""

    def __init__(self, clip: OpenedClip, settings: Settings) -> None:
        self._results: dict[str, Any] = {}
        # It holds no reference to `self`, so leaving a loop early ends the work at once.
        self._frames = _frames(clip, settings, self._results)

    def __next__(self) -> SeparatedFrame:
        return next(self._frames)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the frames that are still to come."""
        self._frames.close()

    @property
    def plate(self) -> Pixels | None:
        return self._results.get("plate")

    @property
    def report(self) -> dict[str, Any] | None:
        return self._results.get("report")


def _frames(
    clip: OpenedClip, settings: Settings, results: dict[str, Any]
) -> Generator[SeparatedFrame]:
    with Usage() as usage:
        run = Run(clip, settings, usage)
        run.check_method_memory()
        with closing(run.steps(wait=True)) as steps:
            for step, _ in steps:
                moment = clip.origin.moment(step.frame)
                yield SeparatedFrame(
                    moment.frame,
                    moment.start,
                    step.picture.copy(),
                    step.background.astype(np.float32),
                    step.mask.copy(),
                    list(step.objects),
                )
        results.update(plate=run.summary().plate.copy(), report=run.report().as_json())


def _iterate(inputs: Inputs, settings: Settings) -> SeparatedFrames:
    """Separate a clip as `rv.separate` does, with its keywords, and yield each `SeparatedFrame`.

    Memory does not grow with the clip's length, except for the matrix methods. The default method
    first reads the clip once to learn its background, so the first frame takes longest.
    """
    settings = replace(settings, output=OutputOptions(write=("arrays", "objects")))
    return SeparatedFrames(open_inputs(inputs, settings), settings)


iterate = called_with(clip_keywords, _iterate)
