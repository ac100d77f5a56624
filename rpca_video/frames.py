"""Frames, their pixel layout, and clips: the types that readers, methods and writers share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Any, Literal, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Mask = NDArray[np.bool_]
Progress = Callable[[str, int, int | None], None]  # Told the stage, and done out of total.

# The types that samples can have.
UINT8, UINT16, FLOAT32 = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32)
OPENCV_DEPTHS = {UINT8: cv2.CV_8U, UINT16: cv2.CV_16U, FLOAT32: cv2.CV_32F}

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # Of red, green and blue (BT.601).
PEDESTAL = 8.0  # Levels added before dividing one brightness by another, so black stays finite.


@dataclass(frozen=True)
class Layout:
    """How the samples of a frame lie in its C-contiguous, native-endian array.

    "gray" is (height, width) and "rgb" is (height, width, 3). "yuv420" is a decoder's own
    8-bit planes, Y then Cb then Cr, packed as (height * 3 / 2, width); its sizes are even.
    """

    kind: Literal["gray", "rgb", "yuv420"]
    width: int
    height: int
    dtype: np.dtype[Any]
    black: float = 0.0  # The sample values shown as black and white: 16 and 235 for
    white: float = 255.0  # limited-range YUV, 0 and 4095 for 12 bits stored in 16.
    # The samples are measurements in unknown units, and black and white only serve to show them.
    measured: bool = field(default=False, compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        if self.kind == "rgb":
            return self.height, self.width, 3
        return self.height * 3 // 2 if self.kind == "yuv420" else self.height, self.width

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def level(self) -> float:
        """One of 255 steps from black to white, in sample values."""
        return (self.white - self.black) / 255

    def planes(self, pixels: Pixels) -> tuple[Pixels, ...]:
        """Return views of a frame's images: Y, Cb and Cr for "yuv420", else the frame itself."""
        if self.kind != "yuv420":
            return (pixels,)
        chroma = pixels[self.height :].reshape(2, self.height // 2, self.width // 2)
        return pixels[: self.height], chroma[0], chroma[1]


class Frame:
    """One frame of a clip. Its pixels are made on first use, so skipping a frame is cheap."""

    def __init__(
        self,
        index: int,
        time: Fraction,
        load: Callable[[], Pixels],
        find_missing: Callable[[], Mask | None] = lambda: None,
    ) -> None:
        self.index = index
        self.time = time  # Seconds since the clip's first frame.
        self._pixels: Pixels | Callable[[], Pixels] = load
        self._missing: Mask | Callable[[], Mask | None] | None = find_missing

    @property  # Python 3.11's cached_property would let only one frame load at a time.
    def pixels(self) -> Pixels:
        """The samples, in the clip's layout. Never written to: they may be the caller's."""
        pixels = self._pixels
        if callable(pixels):
            self._pixels = pixels = pixels()  # Lets go of the decoder's buffer.
        return pixels

    @property
    def missing(self) -> Mask | None:
        """(height, width), true where not observed; `pixels` holds 0 there. None if whole."""
        missing = self._missing
        if callable(missing):
            self._missing = missing = missing()
        return missing

    def at(self, index: int) -> Frame:
        """Return the same frame under another index."""
        return Frame(index, self.time, lambda: self.pixels, lambda: self.missing)


class Clip(Protocol):
    """Frames that can be read any number of times, also by several readers at once."""

    @property
    def layout(self) -> Layout: ...

    @property
    def expected_frames(self) -> int | None:
        """A hint for progress and planning; only reading tells the true count."""

    def frames(self) -> Iterator[Frame]: ...


class ClipView:
    """A clip whose frames come from `frames`, with the length hint and the layout of `clip`."""

    def __init__(
        self, clip: Clip, frames: Callable[[], Iterator[Frame]], layout: Layout | None = None
    ) -> None:
        self._clip, self._frames, self._layout = clip, frames, layout

    @property
    def layout(self) -> Layout:
        return self._layout or self._clip.layout

    @property
    def expected_frames(self) -> int | None:
        return self._clip.expected_frames

    def frames(self) -> Iterator[Frame]:
        return self._frames()


def luma(pixels: Pixels, layout: Layout) -> Pixels:
    """Return a frame's brightness, (height, width), in its own units."""
    return pixels @ LUMA_WEIGHTS if layout.kind == "rgb" else layout.planes(pixels)[0]


def to_layout_type(values: Pixels, layout: Layout) -> Pixels:
    """Return real values in the layout's data type, rounded and clipped if that is an integer."""
    if layout.dtype.kind == "f":
        return values.astype(layout.dtype)
    if values.dtype == layout.dtype:
        return values
    rows, depth = values.reshape(len(values), -1), OPENCV_DEPTHS[layout.dtype]
    return np.asarray(cv2.addWeighted(rows, 1, rows, 0, 0, dtype=depth)).reshape(values.shape)


@cache
def storage_limits(dtype: np.dtype[np.generic]) -> Pixels:
    """Return the least and the greatest value of a frame's data type."""
    top = np.inf if dtype.kind == "f" else 256**dtype.itemsize - 1
    return np.array([-top if dtype.kind == "f" else 0, top], np.float32)


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass
