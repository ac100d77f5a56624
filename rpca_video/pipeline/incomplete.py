"""A source as it was observed. Nothing that is stored at a missing pixel gets past it."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import cv2
import numpy as np

from rpca_video.clip import Frame, Layout, Mask, Pixels
from rpca_video.errors import InputError
from rpca_video.options import DEFAULT_SEED, MissingOptions
from rpca_video.references.marks import Mark, Marks
from rpca_video.references.matching import Size
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.filling import shrink_observed
from rpca_video.video import Source

Observation = tuple[Pixels, Mask]  # A frame's pixels, and where they are missing.


@dataclass(frozen=True)
class IncompleteClip:
    """Frames with 0 at their missing pixels.

    `unscaled` is `source` before --scale, which would mix missing pixels into observed ones.
    """

    name: object
    source: Source
    unscaled: Source
    marks: Marks | None
    options: MissingOptions

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def expected_frames(self) -> int | None:
        return self.source.expected_frames

    def frames(self) -> Generator[Frame]:
        marks = repeat(None) if self.marks is None else self.marks()
        # The scaled frames are never loaded, but their source learns its length from the reading.
        with closing(self.unscaled.frames()) as frames, closing(self.source.frames()) as scaled:
            for frame in frames:
                if self.source is not self.unscaled:
                    next(scaled)
                once = _Once(partial(self._observe, frame, next(marks)))
                yield Frame(frame.index, frame.time, once.pixels, once.missing)
            if self.source is not self.unscaled:
                next(scaled, None)

    def _observe(self, frame: Frame, mark: Mark | None) -> Observation:
        with np.errstate(over="ignore"):  # What overflows float32 is missing, or refused below.
            pixels = frame.pixels
        missing = find_stored(pixels, self.options.missing_value)
        marked = None if mark is None else mark()
        if marked is not None and marked.shape == missing.shape:
            missing, marked = missing | marked, None
        pixels = _blanked(pixels, missing)
        if pixels.dtype.kind == "f" and np.isinf(pixels).any():
            raise InputError(
                f"{self.name}: frame {frame.index + 1} has infinite values; "
                "replace them with numbers, or with NaN if they are missing"
            )
        if self.source is not self.unscaled:
            averages, missing = shrink_observed(pixels, missing, Size.of(self.layout))
            pixels = to_layout_type(averages, self.layout)
        if self.options.drop:
            seed = self.options.seed or DEFAULT_SEED
            draws = np.random.default_rng([seed, frame.index]).random(missing.shape, np.float32)
            missing = missing | (draws < self.options.drop)
        if marked is not None:  # It has the scaled size.
            missing = missing | marked
        return _blanked(pixels, missing), missing


def find_stored(pixels: Pixels, missing_value: float | None = None) -> Mask:
    """Return where the values say that they are missing: NaN, or the chosen one."""
    channels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    missing = np.zeros(pixels.shape[:2], bool)
    if pixels.dtype.kind == "f":
        for channel in channels:
            missing |= np.isnan(channel)
    if missing_value is not None:
        missing |= np.all([channel == missing_value for channel in channels], axis=0)
    return missing


class _Once:
    """One observation for both of a frame's properties. It then lets go of the stored frame."""

    def __init__(self, observe: Callable[[], Observation]) -> None:
        self._state: Callable[[], Observation] | Observation = observe

    def pixels(self) -> Pixels:
        return self._observation()[0]

    def missing(self) -> Mask | None:
        missing = self._observation()[1]
        return missing if missing.any() else None

    def _observation(self) -> Observation:
        state = self._state
        self._state = state = state() if callable(state) else state
        return state


def _blanked(pixels: Pixels, missing: Mask) -> Pixels:
    blank = np.zeros_like(pixels)
    return np.asarray(cv2.copyTo(pixels, (~missing).view(np.uint8), blank))
