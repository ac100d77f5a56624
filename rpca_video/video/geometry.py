"""How stored rows map to the displayed picture: orientation and field order."""

from __future__ import annotations

from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
import cv2
import numpy as np

from rpca_video.frames import Pixels


class Orientation(NamedTuple):
    """The steps from a stored picture to the displayed one, in order."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        """Read the display matrix itself: `frame.rotation` hides a mirror image."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    @classmethod
    def from_tag(cls, tag: object) -> Orientation:
        """Read the Orientation tag of TIFF and EXIF. Any value but 2 to 8 means upright."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def view(self, image: Pixels) -> Pixels:
        """Return the displayed picture without copying it, whatever its type."""
        image = image.swapaxes(0, 1) if self.transpose else image
        return image[:: -1 if self.flip else 1, :: -1 if self.mirror else 1]

    def apply(self, image: Pixels) -> Pixels:
        """Like a copy of `view`, but quick enough for video; only for OpenCV's types."""
        if self.transpose:
            image = cv2.transpose(image)
        if self.mirror or self.flip:
            image = cv2.flip(image, -1 if self.mirror and self.flip else int(self.mirror))
        return image


class FieldOrder(IntEnum):
    """Which rows were taken first. The values are those of FFmpeg's AVFieldOrder."""

    TOP_FIRST = 2
    BOTTOM_FIRST = 3

    @classmethod
    def of(cls, frame: av.VideoFrame) -> FieldOrder | None:
        """Return None for a progressive frame."""
        if not frame.interlaced_frame:
            return None
        graph = _one_filter(frame, "select", "eq(interlace_type,TOPFIRST)")
        graph.vpush(frame)
        try:
            graph.vpull()
        except BlockingIOError:  # It was not selected.
            return cls.BOTTOM_FIRST
        return cls.TOP_FIRST

    def swapped(self) -> FieldOrder:
        return FieldOrder.BOTTOM_FIRST if self is FieldOrder.TOP_FIRST else FieldOrder.TOP_FIRST


class FieldMarker:
    """Flags frames of one size and format as interlaced, without copying their pixels."""

    def __init__(self, order: FieldOrder) -> None:
        self._mode = "tff" if order is FieldOrder.TOP_FIRST else "bff"
        self._graph: av.filter.Graph | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self._graph is None:
            self._graph = _one_filter(frame, "setfield", self._mode)
        self._graph.vpush(frame)
        return self._graph.vpull()


def _one_filter(frame: av.VideoFrame, name: str, arguments: str) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    return graph
