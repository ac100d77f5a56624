"""Video files: what their headers say, and their frames on a sound clock."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import av

from rpca_video.clip import Pixels
from rpca_video.compute.threads import codec_threads
from rpca_video.errors import InputError
from rpca_video.video.levels import SAMPLED_FRAMES, with_judged_levels
from rpca_video.video.readers.container import (
    as_fraction,
    demuxer_name,
    frame_rate_of,
    main_stream,
    open_container,
    stamp_of,
)
from rpca_video.video.readers.decoder import Decoder
from rpca_video.video.readers.reader import (
    NOMINAL_RATE,
    SIZE_LIMIT,
    Picture,
    Reader,
    Request,
    check_size,
)
from rpca_video.video.readers.timeline import JOINABLE, Timeline
from rpca_video.video.readers.truncation import is_truncated
from rpca_video.video.readers.unpacking import SIZE_CHANGES, Unpacker

_INDEXED = "mov", "matroska"  # Where a seek lands on a key frame and keeps the timestamps.
_SEEK_MARGIN = 1  # Seconds. Indexes go by decoding time, which runs ahead of display time.
# Skipped frames are counted by their packets. That is exact for progressive video in these codecs,
# and in intra-only ones. Others have packets that show nothing, or one for each field.
_FRAME_PER_PACKET = "h264", "hevc", "vp9", "av1", "ffv1"


class MovieReader(Reader):
    has_clock = True

    def __init__(self, path: Path, request: Request) -> None:
        super().__init__()
        self._path = path
        with open_container(path) as container:
            stream = main_stream(path, container)
            stated_size = stream.codec_context.width, stream.codec_context.height
            if all(stated_size):
                check_size(path, *stated_size)
            self._demuxer = demuxer_name(container)
            self._tick = as_fraction(stream.time_base) or 1 / NOMINAL_RATE
            self.frame_rate = frame_rate_of(stream)
            self._seconds = Fraction(container.duration or 0, av.time_base)
            stated_count = stream.frames
            codec = stream.codec_context.codec
            aspect = as_fraction(stream.sample_aspect_ratio) or Fraction(1)
        self._decoder = Decoder(path, codec_threads(*stated_size))
        guess = round(self._seconds * self.frame_rate)
        self.expected_frames = stated_count or (guess and self._decoder.check_count(guess)) or None
        first = self._decoder.first_frame()
        if first is None:
            raise InputError(
                f"{path}: its frames are damaged or too large ({SIZE_LIMIT}); "
                "check that it plays, and copy or export it again"
            )
        self._origin = stamp_of(first, self._demuxer, self._tick)
        self._first_size = first.width, first.height
        self._unpack = Unpacker(path, first, aspect, request)
        self.time_base = 1 / self.frame_rate if self._origin is None else self._tick
        countable = codec.canonical_name in _FRAME_PER_PACKET and not first.interlaced_frame
        self._seekable = (countable or codec.intra_only) and self._demuxer in _INDEXED
        # An MP4's pauses fit an MP4 as they are, and the length of joined pieces means nothing.
        if self._demuxer not in ("mov", *JOINABLE):
            self.longest_pause = self._seconds
        self.colour = self._unpack.colour
        self.field_order = self._unpack.field_order
        self.bit_depth = self._unpack.bit_depth
        self.layout = self._unpack.layout
        self.stored_dtype = self.layout.dtype
        if self.bit_depth == 16:  # The usual home of 10 to 14 sensor bits.
            self.layout = with_judged_levels(self.layout, self._sample(), counts=True)

    def pictures(self, start: Fraction) -> Generator[Picture]:
        period = 1 / self.frame_rate
        stamped = self._origin is not None
        joinable = self._demuxer in JOINABLE
        timeline = Timeline(self._origin or Fraction(0), period, joinable=joinable)
        with closing(self._decoder.frames(self._seek_point(start))) as frames:
            for frame in frames:
                if (frame.width, frame.height) != self._first_size:
                    self.notes.add(SIZE_CHANGES)
                time = timeline.place(
                    stamp_of(frame, self._demuxer, self._tick) if stamped else None
                )
                timed = stamped and frame.duration > 0 and self._demuxer != "avi"
                duration = frame.duration * self._tick if timed else period
                self._note_damage()
                yield Picture(time, duration, partial(self._unpack, frame))
        self._note_damage()
        if is_truncated(self._path, self._demuxer):
            self.damage = "it is cut short"

    def count_before(self, time: Fraction) -> int:
        if time == 0:
            return 0
        return self._decoder.count_packets(self._in_ticks(Fraction(0)), self._in_ticks(time))

    def _seek_point(self, start: Fraction) -> int | None:
        """Return a timestamp from which decoding meets every frame from `start` on, if any."""
        if not self._seekable or self._origin is None or start <= _SEEK_MARGIN:
            return None
        near = self._in_ticks(start - _SEEK_MARGIN)
        landing = self._decoder.first_frame(near)
        stamp = None if landing is None else stamp_of(landing, self._demuxer, self._tick)
        # Where frames are far apart, no margin covers their reordering.
        return near if stamp is not None and 0 < stamp - self._origin <= start else None

    def _note_damage(self) -> None:
        if self._decoder.met_damage and not self.damage:
            self.damage = "parts of it are lost or cannot be decoded"

    def _in_ticks(self, time: Fraction) -> int:
        return int(((self._origin or 0) + time) / self._tick)

    def _sample(self) -> Iterator[Pixels]:
        """Yield the first frames, as a short clip has one key frame, then key frames all over."""
        with closing(self._decoder.frames()) as frames:
            yield from map(self._unpack, islice(frames, SAMPLED_FRAMES))
        for step in range(1, SAMPLED_FRAMES):
            near = self._in_ticks(self._seconds * step / SAMPLED_FRAMES)
            if frame := self._decoder.first_frame(near):
                yield self._unpack(frame)
