"""Brings measurements in any units to the range that the background model is made for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rpca_video.compute.sampling import evenly_spaced
from rpca_video.compute.signal_range import measure_signal_range
from rpca_video.frames import Clip, ClipView, Frame, Layout, Mask, Pixels

RANGE_FRAMES = 16  # Enough to get past a fade, and to see most of what moves.
# A range no longer holds if this share of a frame is clipped; a lamp does not do that.
OUTGROWN_SHARE = 0.25
PROBES_PER_SIDE = 32  # That share is taken on a grid of this many rows and columns.


class RangeNormaliser:
    """Puts black and white at the ends of the signal, and keeps extreme values from the model.

    It changes nothing where the format states black and white, or where `frames` hold one value.
    """

    def __init__(self, layout: Layout, frames: Sequence[Pixels]) -> None:
        chosen = [frames[i] for i in evenly_spaced(len(frames), RANGE_FRAMES)]
        self._signal = signal = measure_signal_range(chosen) if layout.measured else None
        self.layout = replace(layout, black=signal.low, white=signal.high) if signal else layout
        self._stand_in = next((each for each in chosen if not self.is_blank(each)), chosen[0])

    def is_blank(self, pixels: Pixels) -> bool:
        return self._signal is not None and self._signal.is_blank(pixels)

    def is_outgrown_by(self, pixels: Pixels) -> bool:
        if self._signal is None:
            return self.layout.measured
        low, high = self._signal.limits
        height, width = pixels.shape[:2]
        probes = pixels[:: 1 + height // PROBES_PER_SIDE, :: 1 + width // PROBES_PER_SIDE]
        beyond = np.count_nonzero((probes < low) | (probes > high)) / probes.size
        return bool(beyond > OUTGROWN_SHARE + len(self._signal.places) / pixels.size)

    def explains(self, pixels: Pixels) -> bool:
        """Tell whether a frame could be of the same scene. With no range known, any could."""
        return self._signal is None or not (self.is_blank(pixels) or self.is_outgrown_by(pixels))

    def observe(self, pixels: Pixels) -> None:
        """Let a later frame show that what looked like a stuck pixel was an object."""
        self._signal = self._signal and self._signal.after(pixels)

    def normalise(self, pixels: Pixels) -> Pixels:
        """Return a frame for the model. A blank one would teach it nothing true."""
        if self._signal is None:
            return pixels
        return self._signal.clip(self._stand_in if self.is_blank(pixels) else pixels)

    def normalise_frame(self, frame: Frame) -> Frame:
        return Frame(frame.index, frame.time, partial(self._load, frame))

    def normalise_clip(self, clip: Clip) -> Clip:
        def frames() -> Iterator[Frame]:
            return map(self.normalise_frame, clip.frames())

        return ClipView(clip, frames, self.layout)

    def restore_plate(self, plate: Pixels) -> Pixels:
        return plate if self._signal is None else self._signal.restore(plate)

    def restore(self, pixels: Pixels, background: Pixels, mask: Mask) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask, given those of its normalised copy."""
        if self.is_blank(pixels):
            return pixels.astype(background.dtype), np.zeros_like(mask)
        return self.restore_plate(background), mask

    def _load(self, frame: Frame) -> Pixels:
        return self.normalise(frame.pixels)
