"""Video files, with each frame at its exact time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av

from rpca_video.clip import Pixels
from rpca_video.compute.threads import thread_count
from rpca_video.video.colour import Colour, range_tag
from rpca_video.video.readers.container import file_url
from rpca_video.video.source import Source
from rpca_video.video.writers.writer import Sink

_MOST_ENCODER_THREADS = 8  # Each holds frames of its own, and several encoders run at once.
# Ticks per second. Fewer could not keep close frames apart; with more, MP4's 32-bit frame
# durations would end before a pause of half an hour does.
_FEWEST_TICKS, _MOST_TICKS = 1000, 1_200_000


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

        quicktime = {"movflags": "+faststart", "movie_timescale": str(self._ticks)}
        options = {} if path.suffix == ".mkv" else quicktime
        self._container = av.open(file_url(path), "w", container_options=options)
        stream = self._container.add_stream(encoding.codec, source.frame_rate, encoding.options)
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        context = stream.codec_context
        context.width, context.height = encoding.width, encoding.height
        context.pix_fmt = encoding.pixel_format
        context.time_base = stream.time_base = Fraction(1, self._ticks)
        context.thread_type = "AUTO"
        context.thread_count = min(thread_count(), _MOST_ENCODER_THREADS)
        self._tag(context)

    def put(self, pixels: Pixels, time: Fraction) -> None:
        if self._held is None and self._source.variable_rate:
            # With reordered frames at uneven times, an MP4 states a wrong duration.
            self._stream.codec_context.max_b_frames = 0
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
            self._container.mux(packet)


def _whole(text: str | None) -> int | None:
    return None if text is None else int(text)
