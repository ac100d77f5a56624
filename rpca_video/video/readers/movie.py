"""Video files: their frames on a monotonic clock, unpacked into one pixel layout."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.video.plane import VideoPlane

from rpca_video.compute.threads import codec_threads
from rpca_video.errors import InputError
from rpca_video.frames import UINT8, UINT16, Layout, Pixels
from rpca_video.video.colour import FULL_LEVELS, LIMITED_LEVELS, Colour, is_full_range, reformat
from rpca_video.video.geometry import FieldOrder, Orientation
from rpca_video.video.levels import SAMPLED_FRAMES, with_estimated_levels
from rpca_video.video.readers.container import (
    INDEXED,
    JOINABLE,
    Timeline,
    as_fraction,
    demuxer_name,
    frame_rate_of,
    main_stream,
    open_container,
    stamp_of,
)
from rpca_video.video.readers.damage import is_truncated
from rpca_video.video.readers.decoder import Decoder
from rpca_video.video.readers.reader import (
    NOMINAL_RATE,
    SIZE_LIMIT,
    Reader,
    Request,
    TimedFrame,
    check_size,
)
from rpca_video.video.readers.sound import Soundtrack

SIZE_CHANGES = "the frame size changes; all frames are scaled like the first"

_SEEK_MARGIN = 1  # Seconds. Indexes go by decoding time, which runs ahead of display time.
# Skipped frames are counted by their packets. That is exact for progressive video in these codecs,
# and in intra-only ones. Others have packets that show nothing, or one for each field.
FRAME_PER_PACKET = "h264", "hevc", "vp9", "av1", "ffv1"

_PLANAR_FORMATS = "yuv420p", "yuvj420p"
_DEEP_BITS = 9, 10, 12, 14, 16  # The depths for which FFmpeg has gray and planar RGB formats.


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
            stated_count, has_sound = stream.frames, bool(container.streams.audio)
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
        if has_sound:
            self.soundtrack = Soundtrack(path, self._origin or Fraction(0))
        self._first_size = first.width, first.height
        self._unpack = Unpacker(path, first, aspect, request)
        self.time_base = 1 / self.frame_rate if self._origin is None else self._tick
        countable = codec.canonical_name in FRAME_PER_PACKET and not first.interlaced_frame
        self._seekable = (countable or codec.intra_only) and self._demuxer in INDEXED
        # An MP4's pauses fit an MP4 as they are, and the length of joined pieces means nothing.
        if self._demuxer not in ("mov", *JOINABLE):
            self.longest_pause = self._seconds
        self.colour = self._unpack.colour
        self.field_order = self._unpack.field_order
        self.bit_depth = self._unpack.bit_depth
        self.layout = self._unpack.layout
        self.stored_dtype = self.layout.dtype
        if self.bit_depth == 16:  # The usual home of 10 to 14 sensor bits.
            self.layout = with_estimated_levels(self.layout, self._sample(), counts=True)

    def pictures(self, start: Fraction) -> Generator[TimedFrame]:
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
                yield self._unpack.timed(frame, time, duration)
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


class Unpacker:
    """Brings every frame of a video into the one layout that its first frame suggests."""

    def __init__(
        self, name: object, first: av.VideoFrame, aspect: Fraction, request: Request
    ) -> None:
        self.colour = Colour.of(first)
        self._orientation = Orientation.of(first)
        shown = self._orientation.size(round(first.width * aspect), first.height)
        width, height = request.size(name, *shown)
        self._size = self._orientation.size(width, height)
        self.field_order = self._field_order(first)

        stored = first.format
        components = [part for part in stored.components if not part.is_alpha]
        bits = sum(part.bits for part in components) if stored.is_bayer else components[0].bits
        self.bit_depth = max(bits, 8)
        monochrome = len(components) == 1 and not stored.has_palette
        gray = request.gray or monochrome
        even = width % 2 == height % 2 == 0
        if request.planar and not gray and even and stored.name in _PLANAR_FORMATS:
            self._format = stored.name
            levels = FULL_LEVELS if is_full_range(first) else LIMITED_LEVELS
            self.layout = Layout("yuv420", width, height, UINT8, *levels)
        elif bits <= 8:
            self._format = "gray" if gray else "rgb24"
            self.layout = Layout("gray" if gray else "rgb", width, height, UINT8)
        else:
            bits = next((depth for depth in _DEEP_BITS if depth >= bits), _DEEP_BITS[-1])
            self._format = f"{'gray' if gray else 'gbrp'}{bits}le"
            # Deep colour video is graded for a screen; deep gray comes from an instrument.
            white, measured = 2**bits - 1, monochrome or bits == 16
            self.layout = Layout(
                "gray" if gray else "rgb", width, height, UINT16, 0, white, measured
            )

    def timed(self, frame: av.VideoFrame, time: Fraction, duration: Fraction) -> TimedFrame:
        return TimedFrame(time, duration, partial(self, frame), partial(self._rgb, frame))

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        full_range = self.layout.black == 0
        found = frame.format.name, (frame.width, frame.height), is_full_range(frame)
        if found != (self._format, self._size, full_range):
            frame = reformat(
                frame, self._format, self.colour, full_range=full_range, size=self._size
            )
        if self.layout.kind != "yuv420":
            return self._upright(frame)
        pixels = np.empty(self.layout.shape, UINT8)
        for target, plane in zip(self.layout.planes(pixels), frame.planes, strict=True):
            target[:] = self._orientation.apply(_view(plane))
        return pixels

    def _rgb(self, frame: av.VideoFrame) -> Pixels:
        return self._upright(reformat(frame, "rgb24", self.colour, size=self._size))

    def _upright(self, frame: av.VideoFrame) -> Pixels:
        return np.ascontiguousarray(self._orientation.apply(frame.to_ndarray()))

    def _field_order(self, first: av.VideoFrame) -> FieldOrder | None:
        """Return the order as delivered. Only rows that stay whole still belong to one field."""
        order = FieldOrder.of(first)
        if order is None or self._orientation.transpose or self._size[1] != first.height:
            return None
        return order.swapped() if self._orientation.flip and first.height % 2 == 0 else order


def _view(plane: VideoPlane) -> Pixels:
    rows = np.frombuffer(memoryview(plane), UINT8).reshape(plane.height, -1)[:, : plane.width]
    return rows if plane.line_size > 0 else rows[::-1]
