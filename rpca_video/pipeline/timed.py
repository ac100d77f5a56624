"""Telling a method's time from the decoder's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from rpca_video.clip import Frame, Layout, Pixels
from rpca_video.pipeline.incomplete import IncompleteClip
from rpca_video.report.usage import Stopwatch
from rpca_video.video import Source


@dataclass(frozen=True)
class TimedClip:
    """A source whose decoding is booked as reading, wherever a method asks for it."""

    source: Source | IncompleteClip
    stopwatch: Stopwatch

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def expected_frames(self) -> int | None:
        return self.source.expected_frames

    def frames(self) -> Iterator[Frame]:
        with closing(self.source.frames()) as frames:
            while True:
                with self.stopwatch.stage("read"):
                    frame = next(frames, None)
                if frame is None:
                    return
                missing = partial(getattr, frame, "missing")
                yield Frame(frame.index, frame.time, partial(self._load, frame), missing)

    def _load(self, frame: Frame) -> Pixels:
        with self.stopwatch.stage("read"):
            return frame.pixels
