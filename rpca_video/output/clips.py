"""The footage of a file's events: its own packets where a container takes them, else its frames."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from rpca_video.errors import writing_to
from rpca_video.objects.events import Event
from rpca_video.options import OutputOptions, ReadOptions
from rpca_video.video import Source, Writer, open_source, open_writer
from rpca_video.video.readers.container import (
    as_fraction,
    demuxer_name,
    main_stream,
    open_container,
    stamp_of,
)
from rpca_video.video.readers.decoder import Decoder
from rpca_video.video.readers.packets import clocked, is_video_file
from rpca_video.video.readers.skipping import STAMPED
from rpca_video.video.writers.clips import ClipWriter, PacketBuffer, suffix_for

ROUNDING = Fraction(1, 10_000)  # Seconds. An event's times are rounded by less.


def clip_name(event: int) -> str:
    return f"event-{event:04}"


class Span(NamedTuple):
    """A clip's name without a suffix, and its times in the input."""

    name: str
    start: Fraction
    stop: Fraction

    @classmethod
    def of(cls, event: Event, padding: float) -> Span:
        start, stop = Fraction(event.start - padding), Fraction(event.end + padding)
        return cls(clip_name(event.event), start - ROUNDING, stop - ROUNDING)


class FileClips:
    """Cuts clips into a folder. They have the input's size and colours, whatever was separated."""

    def __init__(
        self, folder: Path, path: Path, reading: ReadOptions, options: OutputOptions
    ) -> None:
        self.finished: dict[str, Path] = {}
        self.warnings: list[str] = []
        self._folder, self._path, self._reading, self._options = folder, path, reading, options
        with writing_to(folder):
            folder.mkdir()

    def cut(self, spans: Sequence[Span]) -> None:
        """Write spans that are in the order of their starts, and may overlap."""
        if spans:
            fps, planar = self._reading.fps, self._options.format == "mp4"
            source = open_source(self._path, fps=fps, channel=self._reading.channel, planar=planar)
            # At another frame rate, the packets' times are not those of the events.
            if fps or not (is_video_file(self._path) and self._copy(source, deque(spans))):
                self._encode(source, deque(spans))

    def _copy(self, source: Source, spans: deque[Span]) -> bool:
        """Return False, having written nothing, if the packets cannot be copied."""
        first = Decoder(self._path, 1).first_frame()
        with open_container(self._path) as container, ExitStack() as files:
            stream, demuxer = main_stream(self._path, container), demuxer_name(container)
            tick = as_fraction(stream.time_base)
            origin = first and tick and stamp_of(first, demuxer, tick)
            stamped = demuxer in STAMPED or not stream.codec_context.has_b_frames
            suffix = suffix_for([stream], self._options.format)
            if origin is None or not (stamped and suffix):
                return False
            sound = source.soundtrack if self._options.has_sound("clips") else None
            buffer, writers = PacketBuffer(), dict[Span, ClipWriter]()
            with suppress(av.InvalidDataError):  # The separation has reported the damage.
                for timed in clocked(
                    container.demux(stream), demuxer, origin, 1 / source.frame_rate
                ):
                    buffer.add(0, timed)
                    for writer in writers.values():
                        writer.add(0, timed)
                    while spans and timed.time >= spans[0].start:
                        name, start, _ = span = spans.popleft()
                        path, packets = self._folder / (name + suffix), buffer.since(start)
                        writer = ClipWriter(path, [stream], start, packets, soundtrack=sound)
                        files.callback(writer.abandon)
                        writers[span] = writer
                    for span in [span for span in writers if writers[span].write_until(span.stop)]:
                        self._finish(span, writers.pop(span))
                    if not (spans or writers):
                        break
                    buffer.forget(spans[0].start if spans else timed.time)
            for span, writer in writers.items():
                self._finish(span, writer)
        return True

    def _encode(self, source: Source, spans: deque[Span]) -> None:
        options, writers = self._options, dict[Span, Writer]()
        format = "mkv" if options.format == "png" else options.format  # One file for each clip.
        with closing(source.frames()) as frames, ExitStack() as files:
            for frame in frames:
                for span in [span for span in writers if frame.time >= span.stop]:
                    self._finish(span, writers.pop(span))
                while spans and frame.time >= spans[0].start:
                    span, sound = spans.popleft(), options.has_sound("clips")
                    writer = open_writer(
                        self._folder, span.name, format, source, source.layout, sound=sound
                    )
                    writers[span] = files.enter_context(writer)
                if not (spans or writers):
                    break
                for writer in writers.values():
                    writer.write(frame.pixels, frame.time)
            for span, writer in writers.items():
                self._finish(span, writer)

    def _finish(self, span: Span, writer: ClipWriter | Writer) -> None:
        writer.close()
        self.finished[span.name] = writer.path
        self.warnings += writer.warnings
