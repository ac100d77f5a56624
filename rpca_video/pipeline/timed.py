"""Telling a method's time from the decoder's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from rpca_video.clip import Clip, ClipView, Frame, Pixels
from rpca_video.pipeline.incomplete import IncompleteClip
from rpca_video.report.usage import Stopwatch
from rpca_video.video import Source


def timed(source: Source | IncompleteClip, stopwatch: Stopwatch) -> Clip:
    """Return a clip whose decoding is booked as reading, wherever a method asks for it."""

    def load(frame: Frame) -> Pixels:
        with stopwatch.stage("read"):
            return frame.pixels

    def frames() -> Iterator[Frame]:
        with closing(source.frames()) as untimed:
            while True:
                with stopwatch.stage("read"):
                    frame = next(untimed, None)
                if frame is None:
                    return
                missing = partial(getattr, frame, "missing")
                yield Frame(frame.index, frame.time, partial(load, frame), missing)

    return ClipView(source, frames)
