"""A clip's frames by number."""

from __future__ import annotations

from rpca_video.clip import Pixels
from rpca_video.options import ReadOptions
from rpca_video.references.matching import ClipSize, Span
from rpca_video.video import Source


class Reel:
    """Quick for a caller that moves forward; going back reads from the start again."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.count = count_frames(source)
        self._frames = source.frames()
        self._frame = next(self._frames)

    def read(self, number: int) -> Pixels:
        """Return a frame, counting from 1."""
        if self._frame.index >= number:
            self._frames = self.source.frames()
            self._frame = next(self._frames)
        while self._frame.index + 1 < number:
            self._frame = next(self._frames)
        return self._frame.pixels


def span_of(source: Source, clip_size: ClipSize, reading: ReadOptions) -> Span:
    """Return which frames of its input a source holds."""
    first = source.first_number
    return Span(clip_size.clip, range(first, first + count_frames(source)), reading.whole)


def count_frames(source: Source) -> int:
    """Headers only hint at the count, so this decodes the clip."""
    return sum(1 for _ in source.frames())
