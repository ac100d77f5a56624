"""Which pixels of a clip were observed, from NaN, a chosen value, masks or --drop.

Missing pixels are set to 0 here, so no later stage sees what was stored in them.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat

import cv2
import numpy as np

from rpca_video.errors import InputError
from rpca_video.frames import Frame, Layout, Mask, Pixels, to_layout_type
from rpca_video.missing.interpolation import shrink_observed
from rpca_video.missing.masks import MaskLoader, MaskLoaders
from rpca_video.options import DEFAULT_SEED, MissingOptions
from rpca_video.references.matching import Size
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
    masks: MaskLoaders | None
    options: MissingOptions

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def expected_frames(self) -> int | None:
        return self.source.expected_frames

    def frames(self) -> Generator[Frame]:
        masks = repeat(None) if self.masks is None else self.masks()
        # The scaled frames are never loaded, but their source learns its length from the reading.
        with closing(self.unscaled.frames()) as frames, closing(self.source.frames()) as scaled:
            for frame in frames:
                if self.source is not self.unscaled:
                    next(scaled)
                yield Frame(frame.index, frame.time, *self._loaders(frame, next(masks)))
            if self.source is not self.unscaled:
                next(scaled, None)

    def _loaders(
        self, frame: Frame, load_mask: MaskLoader | None
    ) -> tuple[Callable[[], Pixels], Callable[[], Mask | None]]:
        """Where values cannot mark a pixel, a frame's mask is found without unpacking it."""
        marks = self.source.layout.dtype.kind == "f" or self.options.missing_value is not None
        if marks or self.source is not self.unscaled:
            lazy = _LazyObservation(partial(self._observe, frame, load_mask))
            return lazy.pixels, lazy.missing
        index = frame.index
        mask = cache(lambda: self._hidden(index, load_mask and load_mask()))
        return lambda: _blanked(frame.pixels, mask()), lambda: mask() if mask().any() else None

    def _hidden(self, index: int, masked: Mask | None) -> Mask:
        """Return what --drop hides of a frame, and what a mask of the scaled size does."""
        shape = self.layout.height, self.layout.width
        missing = np.zeros(shape, bool)
        if self.options.drop:
            random = np.random.default_rng([self.options.seed or DEFAULT_SEED, index])
            missing = random.random(shape, np.float32) < self.options.drop
        return missing if masked is None else missing | masked

    def _observe(self, frame: Frame, load_mask: MaskLoader | None) -> Observation:
        with np.errstate(over="ignore"):  # What overflows float32 is missing, or refused below.
            pixels = frame.pixels
        missing = find_stored(pixels, self.options.missing_value)
        masked = None if load_mask is None else load_mask()
        if masked is not None and masked.shape == missing.shape:
            missing, masked = missing | masked, None
        pixels = _blanked(pixels, missing)
        if pixels.dtype.kind == "f" and np.isinf(pixels).any():
            raise InputError(
                f"{self.name}: frame {frame.index + 1} has infinite values; "
                "replace them with numbers, or with NaN if they are missing"
            )
        if self.source is not self.unscaled:
            averages, missing = shrink_observed(pixels, missing, Size.of(self.layout))
            pixels = to_layout_type(averages, self.layout)
        missing = missing | self._hidden(frame.index, masked)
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


class _LazyObservation:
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
