"""Video files, decoded by PyAV."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from rpca_video.clip import Pixels
from rpca_video.errors import InputError
from rpca_video.video.levels import SAMPLED_FRAMES, judge_levels
from rpca_video.video.readers.container import main_stream, open_container
from rpca_video.video.readers.reader import (
    NOMINAL_RATE,
    SIZE_LIMIT,
    Picture,
    Reader,
    Request,
    check_size,
)
from rpca_video.video.readers.timeline import Timeline
from rpca_video.video.readers.truncation import is_truncated
from rpca_video.video.readers.unpacking import Unpacker

_INDEXED = "mov", "matroska"  # Where a seek lands on a key frame and keeps the timestamps.
_SEEK_MARGIN = 1  # Seconds. Indexes go by decoding time, which runs ahead of display time.
_FASTEST_RATE = 1000  # Per second. A guess this high is the container's tick, not a frame rate.
_UNDECODABLE = "parts of it cannot be decoded"


class MovieReader(Reader):
    def __init__(self, path: Path, request: Request) -> None:
        super().__init__()
        self._path = path
        with open_container(path) as container:
            stream = main_stream(path, container)
            if stream.width and stream.height:
                check_size(path, stream.width, stream.height)
            self._demuxer = container.format.name.partition(",")[0]
            self._tick = _fraction(stream.time_base) or 1 / NOMINAL_RATE
            self.frame_rate = _frame_rate(stream)
            self.expected_frames = _expected_frames(container, stream, self.frame_rate)
            self.variable_rate = _fraction(stream.average_rate) not in (None, self.frame_rate)
            aspect = _fraction(stream.sample_aspect_ratio) or Fraction(1)
            stream.codec_context.thread_count = 1  # Threads would decode frames ahead.
            with closing(self._decode(container, stream)) as frames:
                first = next(frames, None)
        if first is None:
            raise InputError(
                f"{path}: no frame of it can be decoded ({SIZE_LIMIT}); "
                "check that it plays, and copy or export it again"
            )
        self._origin = self._stamp(first)
        self._first_size = first.width, first.height
        self._unpack = Unpacker(path, first, aspect, request)
        self.has_clock = True
        self.time_base = 1 / self.frame_rate if self._origin is None else self._tick
        self.colour = self._unpack.colour
        self.bit_depth = self._unpack.bit_depth
        self.layout = self._unpack.layout
        self.stored_dtype = self.layout.dtype
        self.levels_judged = self.bit_depth == 16  # The usual home of 10 to 14 sensor bits.
        if self.levels_judged:
            self.layout = replace(self.layout, white=judge_levels(self._sample())[1])

    def pictures(self, start: Fraction) -> Generator[Picture]:
        period = 1 / self.frame_rate
        timeline = Timeline(self._origin or Fraction(0), period)
        due: Fraction | None = None
        with open_container(self._path) as container:
            stream = main_stream(self._path, container)
            if start > _SEEK_MARGIN and self._demuxer in _INDEXED and self._origin is not None:
                target = self._origin + start - _SEEK_MARGIN
                with suppress(av.FFmpegError):  # Reading from the top gives the same frames.
                    container.seek(int(target / self._tick), stream=stream)
            for frame in self._decode(container, stream):
                if (frame.width, frame.height) != self._first_size:
                    self.notes.add("its frame size changes; all frames are scaled like the first")
                time = timeline.place(None if self._origin is None else self._stamp(frame))
                timed = self._origin is not None and frame.duration and self._demuxer != "avi"
                duration = frame.duration * self._tick if timed else period
                if due is not None and abs(time - due) > period / 2:
                    self.variable_rate = True
                due = time + period
                yield Picture(time, duration, partial(self._unpack, frame))
        if is_truncated(self._path, self._demuxer):
            self.damage = "it is cut short"

    def _stamp(self, frame: av.VideoFrame) -> Fraction | None:
        # AVI stores no display times, and FFmpeg's guesses at them come out of order.
        stamp = frame.dts if self._demuxer == "avi" else frame.best_effort_timestamp
        return None if stamp is None else stamp * self._tick

    def _decode(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Generator[av.VideoFrame]:
        """Yield every frame that can be decoded, and note any that cannot."""
        for packet in self._packets(container, stream):
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
                self.damage = self.damage or _UNDECODABLE
                continue
            if any(frame.is_corrupt for frame in frames):
                self.damage = self.damage or _UNDECODABLE
            yield from frames

    def _packets(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Iterator[av.Packet[av.VideoStream] | None]:
        """Yield the stream's packets, then the None that drains the decoder."""
        try:
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    self.damage = self.damage or _UNDECODABLE
                    # Here it means half a packet, whose error would end the draining early.
                    if self._demuxer != "mpegts":
                        continue
                if packet.size:
                    yield packet
        except av.FFmpegError:
            self.damage = self.damage or "it cannot be read to its end"
        yield None

    def _sample(self) -> Iterator[Pixels]:
        """Yield frames from all over the clip, or from its start if it has no index."""
        seekable = self._demuxer in (*_INDEXED, "avi")
        length = (self.expected_frames or 0) / self.frame_rate if seekable else 0
        with open_container(self._path) as container:
            stream = main_stream(self._path, container)
            yield from map(self._unpack, islice(self._decode(container, stream), SAMPLED_FRAMES))
            for step in range(1, SAMPLED_FRAMES if length else 0):
                target = (self._origin or 0) + length * Fraction(step, SAMPLED_FRAMES)
                with suppress(av.FFmpegError):
                    container.seek(int(target / self._tick), stream=stream)
                    yield from map(self._unpack, islice(self._decode(container, stream), 1))


def _fraction(ratio: Fraction | None) -> Fraction | None:
    """PyAV 19 has a ratio type of its own, which is false when FFmpeg knows no value."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def _frame_rate(stream: av.VideoStream) -> Fraction:
    guessed, average = _fraction(stream.guessed_rate), _fraction(stream.average_rate)
    return guessed if guessed and guessed < _FASTEST_RATE else average or guessed or NOMINAL_RATE


def _expected_frames(
    container: InputContainer, stream: av.VideoStream, rate: Fraction
) -> int | None:
    return stream.frames or round((container.duration or 0) / av.time_base * rate) or None
