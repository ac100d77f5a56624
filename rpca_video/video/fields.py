"""The field order of interlaced frames. PyAV reaches that flag only through FFmpeg's filters."""

from __future__ import annotations

from enum import IntEnum
from fractions import Fraction

import av
import av.filter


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
