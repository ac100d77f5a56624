"""From a decoded frame to pixels as displayed."""

from __future__ import annotations

from fractions import Fraction

import av
import numpy as np
from av.video.plane import VideoPlane

from rpca_video.clip import UINT8, UINT16, Layout, Pixels
from rpca_video.video.colour import FULL_LEVELS, LIMITED_LEVELS, Colour, is_full_range, reformat
from rpca_video.video.fields import FieldOrder
from rpca_video.video.readers.orientation import Orientation
from rpca_video.video.readers.reader import Request

SIZE_CHANGES = "the frame size changes; all frames are scaled like the first"
_PLANAR_FORMATS = "yuv420p", "yuvj420p"
_DEEP_BITS = 9, 10, 12, 14, 16  # The depths for which FFmpeg has gray and planar RGB formats.


class Unpacker:
    """Brings every frame of a video into the one layout that its first frame suggests."""

    def __init__(
        self, name: object, first: av.VideoFrame, aspect: Fraction, request: Request
    ) -> None:
        self.colour = Colour.of(first)
        self._orientation = Orientation.of(first)
        shown = self._orientation.size(round(first.width * aspect), first.height)
        width, height = request.size(name, *shown)
        self._size = self._orientation.size(width, height)
        self.field_order = self._field_order(first)

        stored = first.format
        components = [part for part in stored.components if not part.is_alpha]
        bits = sum(part.bits for part in components) if stored.is_bayer else components[0].bits
        self.bit_depth = max(bits, 8)
        monochrome = len(components) == 1 and not stored.has_palette
        gray = request.gray or monochrome
        even = width % 2 == height % 2 == 0
        if request.planar and not gray and even and stored.name in _PLANAR_FORMATS:
            self._format = stored.name
            levels = FULL_LEVELS if is_full_range(first) else LIMITED_LEVELS
            self.layout = Layout("yuv420", width, height, UINT8, *levels)
        elif bits <= 8:
            self._format = "gray" if gray else "rgb24"
            self.layout = Layout("gray" if gray else "rgb", width, height, UINT8)
        else:
            bits = next((depth for depth in _DEEP_BITS if depth >= bits), _DEEP_BITS[-1])
            self._format = f"{'gray' if gray else 'gbrp'}{bits}le"
            # Deep colour video is graded for a screen; deep gray comes from an instrument.
            white, measured = 2**bits - 1, monochrome or bits == 16
            self.layout = Layout(
                "gray" if gray else "rgb", width, height, UINT16, 0, white, measured
            )

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        full_range = self.layout.black == 0
        found = frame.format.name, (frame.width, frame.height), is_full_range(frame)
        if found != (self._format, self._size, full_range):
            frame = reformat(
                frame, self._format, self.colour, full_range=full_range, size=self._size
            )
        if self.layout.kind != "yuv420":
            return np.ascontiguousarray(self._orientation.apply(frame.to_ndarray()))
        pixels = np.empty(self.layout.shape, UINT8)
        for target, plane in zip(self.layout.planes(pixels), frame.planes, strict=True):
            target[:] = self._orientation.apply(_view(plane))
        return pixels

    def _field_order(self, first: av.VideoFrame) -> FieldOrder | None:
        """Return the order as delivered. Only rows that stay whole still belong to one field."""
        order = FieldOrder.of(first)
        if order is None or self._orientation.transpose or self._size[1] != first.height:
            return None
        return order.swapped() if self._orientation.flip and first.height % 2 == 0 else order


def _view(plane: VideoPlane) -> Pixels:
    rows = np.frombuffer(memoryview(plane), UINT8).reshape(plane.height, -1)[:, : plane.width]
    return rows if plane.line_size > 0 else rows[::-1]
