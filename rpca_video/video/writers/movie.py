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

from rpca_video.clip import Pixels
from rpca_video.compute.threads import codec_threads
from rpca_video.video.colour import Colour, range_tag
from rpca_video.video.readers.container import file_url
from rpca_video.video.source import Source
from rpca_video.video.writers.writer import Sink

# Ticks per second. Fewer could not keep close frames apart; with more, MP4's 32-bit frame
# durations would end before a pause of half an hour does.
_FEWEST_TICKS, _MOST_TICKS = 1000, 1_200_000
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
        ticks = min(source.time_base.denominator, _MOST_TICKS)
        self._ticks = ticks * math.ceil(_FEWEST_TICKS / ticks)
        self._held: av.VideoFrame | None = None  # Its duration ends with the next frame.
        self._held_at = -1
        self._durations: dict[int | None, int] = {}
        self._playable_bytes = 0  # Of a live file: up to the end of its last whole piece.
        self._torn = False

        quicktime = {"movflags": "+faststart", "movie_timescale": str(self._ticks)}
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

    def put(self, pixels: Pixels, time: Fraction) -> None:
        frame = self._prepare(pixels)
        self._tag(frame)
        tick = max(round(time * self._ticks), self._held_at + 1)
        frame.pts, frame.time_base = tick, Fraction(1, self._ticks)
        self._encode_held(tick - self._held_at)
        self._held, self._held_at = frame, tick

    def close(self, *, complete: bool) -> None:
        if complete:
            self._encode_held(max(1, round(self._source.last_frame_duration * self._ticks)))
            self._encode(None)
        with self._whole_pieces():
            self._container.close()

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


def _whole(text: str | None) -> int | None:
    return None if text is None else int(text)
