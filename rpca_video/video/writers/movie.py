"""Video files, with each frame at its exact time."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.codec.context import Flags

from rpca_video.clip import Pixels
from rpca_video.compute.threads import codec_threads
from rpca_video.video.colour import Colour, range_tag
from rpca_video.video.fields import FieldMarker, FieldOrder
from rpca_video.video.readers.container import file_url
from rpca_video.video.source import Source
from rpca_video.video.writers.writer import Sink

# Ticks per second. Fewer could not keep close frames apart; with more, MP4's 32-bit frame
# durations would end before a pause of half an hour does.
_FEWEST_TICKS, _MOST_TICKS = 1000, 1_200_000
_LONGEST_QUICKTIME_FRAME = 2**31 - 2  # Ticks.
# A live file is a chain of one-second pieces, each handed to the system as soon as it is whole,
# so it plays without an ending. An MP4's closing index would only grow in memory.
_LIVE_QUICKTIME = {
    "movflags": "+empty_moov+frag_keyframe+default_base_moof+skip_trailer",
    "frag_duration": "1000000",
    "flush_packets": "1",
}
_LIVE_MATROSKA = {"cluster_time_limit": "1000", "flush_packets": "1"}


@dataclass(frozen=True)
class Encoding:
    codec: str
    pixel_format: str
    width: int
    height: int
    colour: Colour
    full_range: bool
    options: dict[str, str] = field(default_factory=dict)
    field_order: FieldOrder | None = None


class MovieSink(Sink):
    def __init__(
        self,
        path: Path,
        encoding: Encoding,
        source: Source,
        prepare: Callable[[Pixels], av.VideoFrame],
    ) -> None:
        crf = encoding.options.get("crf")
        super().__init__(path, encoding.codec, encoding.options.get("preset"), _whole(crf))
        self._source = source
        self._prepare = prepare
        self._encoding = encoding
        self._ticks = _ticks_per_second(source, quicktime=path.suffix != ".mkv")
        self._longest = math.inf if path.suffix == ".mkv" else _LONGEST_QUICKTIME_FRAME
        self._left_out = 0  # Ticks, of pauses that the file cannot hold.
        self._mark = None if encoding.field_order is None else FieldMarker(encoding.field_order)
        self._held: av.VideoFrame | None = None  # Its duration ends with the next frame.
        self._held_at = -1
        self._durations: dict[int | None, int] = {}
        self._playable_bytes = 0  # Of a live file: up to the end of its last whole piece.
        self._torn = False

        scales = dict.fromkeys(("movie_timescale", "video_track_timescale"), str(self._ticks))
        quicktime = {"movflags": "+faststart", **scales}
        options = {} if path.suffix == ".mkv" else quicktime
        if source.live:
            options |= _LIVE_MATROSKA if path.suffix == ".mkv" else _LIVE_QUICKTIME
        self._container = av.open(file_url(path), "w", container_options=options)
        stream = self._container.add_stream(encoding.codec, source.frame_rate, encoding.options)
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        context = stream.codec_context
        context.width, context.height = encoding.width, encoding.height
        context.pix_fmt = encoding.pixel_format
        context.time_base = stream.time_base = Fraction(1, self._ticks)
        context.thread_type = "AUTO"
        # Live, an encoder that takes every core for a moment makes the next frame late.
        threads = codec_threads(encoding.width, encoding.height)
        context.thread_count = max(1, threads // 2) if source.live else threads
        self._tag(context)
        if encoding.field_order is not None:
            context.field_order = encoding.field_order
            context.flags |= Flags.interlaced_dct

    def put(self, pixels: Pixels, time: Fraction) -> None:
        frame = self._prepare(pixels)
        frame = self._mark(frame) if self._mark else frame
        self._tag(frame)
        step = max(round(time * self._ticks) - self._left_out - self._held_at, 1)
        tick = self._held_at + self._fitted(step)
        frame.pts, frame.time_base = tick, Fraction(1, self._ticks)
        self._encode_held(tick - self._held_at)
        self._held, self._held_at = frame, tick

    def close(self, *, complete: bool) -> None:
        if complete:
            duration = round(self._source.last_frame_duration * self._ticks)
            self._encode_held(self._fitted(max(1, duration)))
            self._encode(None)
        with self._whole_pieces():
            self._container.close()

    def _fitted(self, duration: int) -> int:
        """Return as much of a frame's duration as the file can hold."""
        fitted = int(min(duration, self._longest))
        if fitted < duration and not self._left_out:
            hours = fitted / self._ticks / 3600
            self.warnings.append(
                f"{self.path.name} cannot hold a pause of over {hours:.1f} hours, so such pauses "
                "are shortened; frames.csv has the true times"
            )
        self._left_out += duration - fitted
        return fitted

    def _tag(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        colour = self._encoding.colour
        target.colorspace = colour.matrix
        target.color_primaries = colour.primaries
        target.color_trc = colour.transfer
        target.color_range = range_tag(self._encoding.full_range)

    def _encode_held(self, duration: int) -> None:
        if self._held is not None:
            self._durations[self._held_at] = duration
            self._encode(self._held)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)  # Encoders drop it.
            with self._whole_pieces():
                self._container.mux(packet)

    @contextmanager
    def _whole_pieces(self) -> Iterator[None]:
        """Cut a live file back if a write fails: players stumble over half a piece."""
        try:
            yield
        except OSError:
            self._torn = True
            raise
        finally:
            with suppress(FileNotFoundError):  # It is made with its first packet.
                if self._source.live and self._torn:
                    os.truncate(self.path, self._playable_bytes)
                elif self._source.live:
                    self._playable_bytes = self.path.stat().st_size


def _ticks_per_second(source: Source, *, quicktime: bool) -> int:
    """Return the source's own clock, or a coarser one if its pauses would not fit otherwise."""
    ticks = min(source.time_base.denominator, _MOST_TICKS)
    ticks *= math.ceil(_FEWEST_TICKS / ticks)
    while quicktime and ticks > 1 and ticks * source.longest_pause > _LONGEST_QUICKTIME_FRAME:
        ticks = max(1, ticks // 10)
    return ticks


def _whole(text: str | None) -> int | None:
    return None if text is None else int(text)
