"""Reading a video without decoding all of it. Every frame is counted and timed by its packet.

A frame that is not decoded shows the latest picture before it. Two kinds are left out: B-frames
that no other frame refers to, and all those between the last that is needed and a key frame.
"""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any

import av

from rpca_video.compute.threads import codec_threads
from rpca_video.frames import Pixels
from rpca_video.video.readers.container import (
    DECODER_OPTIONS,
    INDEXED,
    Timeline,
    demuxer_name,
    main_stream,
    open_container,
)
from rpca_video.video.readers.damage import is_truncated
from rpca_video.video.readers.decoder import Decoder
from rpca_video.video.readers.movie import FRAME_PER_PACKET, SIZE_CHANGES, MovieReader
from rpca_video.video.readers.packets import ClockedPacket, clocked
from rpca_video.video.readers.reader import Request, TimedFrame

# From a frame's time to the seconds by which its picture may be out of date. With 0 it is decoded.
Tolerance = Callable[[float], float]
Picture = Callable[[], av.VideoFrame]

STAMPED = (*INDEXED, "mpegts", "flv")  # Their packets have display times.
MOST_HELD = 1000  # Packets that wait to see whether a key frame makes them needless.


class SkippingReader(MovieReader):
    """A reading follows the `tolerance` that is set when it begins. With None it skips nothing."""

    def __init__(self, path: Path, request: Request) -> None:
        super().__init__(path, request)
        self.tolerance: Tolerance | None = None
        with open_container(path) as container:
            codec = main_stream(path, container).codec_context.codec
        first = self._decoder.first_frame()
        countable = codec.canonical_name in FRAME_PER_PACKET or codec.intra_only
        stamped = self._demuxer in STAMPED or (self._demuxer == "avi" and codec.intra_only)
        self._skips = countable and stamped and first is not None and not first.interlaced_frame

    def pictures(self, start: Fraction) -> Generator[TimedFrame]:
        if self.tolerance is None or self._origin is None or not self._skips:
            yield from super().pictures(start)
            return
        period, latest = 1 / self.frame_rate, None
        timeline = Timeline(Fraction(0), period)
        decoder = _SkippingDecoder(self._path, codec_threads(*self._first_size), self.tolerance)
        for timed, picture in decoder.pictures(self._seek_point(start), self._origin, period):
            if picture is not latest:
                latest, load = picture, cache(partial(self._load, picture))
            yield TimedFrame(timeline.place(timed.time), timed.duration, load)
        self._decoder.met_damage |= decoder.met_damage
        self._note_damage()
        if is_truncated(self._path, self._demuxer):
            self.damage = "it is cut short"

    def _load(self, picture: Picture) -> Pixels:
        frame = picture()
        if (frame.width, frame.height) != self._first_size:
            self.notes.add(SIZE_CHANGES)
        return self._unpack(frame)


class _SkippingDecoder(Decoder):
    """Serves one reading."""

    def __init__(self, path: Path, threads: int, tolerance: Tolerance) -> None:
        super().__init__(path, threads)
        self._tolerance = tolerance
        self._held: deque[ClockedPacket] = deque()  # Not yet given to the codec.
        self._unshown: list[tuple[Fraction, int, ClockedPacket]] = []  # A heap.
        self._reached = -math.inf  # The latest time that the codec has been given,
        self._stride = math.inf  # and how far that is beyond the one before.
        self._busy = False  # The codec may hold frames.
        self._decoded: av.VideoFrame | None = None
        self._picture: Picture | None = None

    def pictures(
        self, near: int | None, origin: Fraction, period: Fraction
    ) -> Iterator[tuple[ClockedPacket, Picture]]:
        """Yield each frame's packet in display order, with the picture that stands for it."""
        with open_container(self._path) as container:
            stream = main_stream(self._path, container)
            self._codec = codec = stream.codec_context
            codec.thread_type, codec.thread_count = "AUTO", self._threads
            self._setup = codec.name, codec.extradata, codec.width, codec.height, codec.color_range
            if near is not None:
                with suppress(av.FFmpegError):  # Reading from the start gives those frames too.
                    container.seek(near, stream=stream)
            packets = self._packets(container, stream, from_start=near is None)
            yield from self._select(clocked(packets, demuxer_name(container), origin, period))

    def _select(self, packets: Iterable[ClockedPacket]) -> Iterator[tuple[ClockedPacket, Picture]]:
        held, tolerance = self._held, 0.0
        for number, timed in enumerate(packets):
            time = float(timed.time)
            if timed.packet.is_keyframe and held:
                yield from self._catch_up(time, tolerance)
                if held:
                    yield from self._pass_over()
            held.append(timed)
            if time >= 0 and not timed.packet.is_discard:
                heapq.heappush(self._unshown, (timed.time, number, timed))
            tolerance = self._tolerance(time) if self._decoded else 0
            yield from self._catch_up(time, tolerance)
        yield from self._catch_up(math.inf, 0 if tolerance < math.inf else tolerance)
        yield from self._pass_over()

    def _catch_up(self, time: float, tolerance: float) -> Iterator[tuple[ClockedPacket, Picture]]:
        """Decode until the pictures are within `tolerance` of `time`."""
        held = self._held
        while held and (not tolerance or time - self._reached > tolerance or len(held) > MOST_HELD):
            timed = held.popleft()
            shown = float(timed.time)
            between = shown < self._reached and self._stride <= self._tolerance(shown)
            self._codec.skip_frame = "NONREF" if between else "DEFAULT"
            if shown > self._reached:
                self._reached, self._stride = shown, shown - self._reached
            self._busy = True
            yield from self._give(timed.packet)

    def _pass_over(self) -> Iterator[tuple[ClockedPacket, Picture]]:
        """Drop the packets that are held. The codec must go on from a key frame."""
        self._held.clear()
        if self._busy:
            yield from self._give(None)
            self._codec.flush_buffers()
            self._busy = False
        yield from self._show(len(self._unshown))

    def _give(self, packet: av.Packet[Any] | None) -> Iterator[tuple[ClockedPacket, Picture]]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            if isinstance(error, BlockingIOError):  # It would refuse all further packets.
                self._codec.flush_buffers()
            self.met_damage, frames = True, []
        for frame in frames:
            self.met_damage |= frame.is_corrupt
            own = next((each for each in self._unshown if each[2].packet.pts == frame.pts), None)
            if own is not None:
                while self._unshown[0] is not own:
                    yield from self._show(1)
                self._decoded, self._picture = frame, partial(_itself, frame)
                yield heapq.heappop(self._unshown)[2], self._picture

    def _show(self, count: int) -> Iterator[tuple[ClockedPacket, Picture]]:
        """Yield the next frames, which were not decoded."""
        for _ in range(count):
            *_, timed = heapq.heappop(self._unshown)
            if self._decoded and timed.packet.is_keyframe:
                self._picture = partial(self._decode_alone, timed.packet, self._decoded)
            if self._picture:
                yield timed, self._picture

    def _decode_alone(self, key: av.Packet[Any], otherwise: av.VideoFrame) -> av.VideoFrame:
        """Decode a key frame on any thread, and at any time."""
        codec: Any = av.CodecContext.create(self._setup[0], "r")
        codec.extradata, codec.width, codec.height, codec.color_range = self._setup[1:]
        codec.options, codec.thread_count = dict(DECODER_OPTIONS), 1
        with suppress(av.FFmpegError):
            return next(iter(codec.decode(key) + codec.decode(None)), otherwise)
        return otherwise


def _itself(frame: av.VideoFrame) -> av.VideoFrame:
    return frame
