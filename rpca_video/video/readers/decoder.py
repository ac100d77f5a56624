"""Every frame of a video that can be decoded, in display order."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from rpca_video.compute.threads import thread_count
from rpca_video.video.readers.container import demuxer_name, main_stream, open_container
from rpca_video.video.readers.damage import loss_check

_END_SLACK = 0.5  # Seconds, beyond one frame, by which muxers may overstate a duration.
_SAMPLED_PACKETS = 100  # Enough for their mean size to include a key frame's share.
_SIZE_SPREAD = 2  # How many times that mean may be the whole file's, before the frames are counted.


class _ThreadedDecodingError(Exception):
    """After an error, a threaded decoder loses good frames that were under way."""


class Decoder:
    def __init__(self, path: Path, threads: int) -> None:
        self.met_damage = False
        self._path = path
        self._threads = threads

    def frames(self, near: int | None = None) -> Generator[av.VideoFrame]:
        """Yield frames from the start, or from the key frame before the timestamp `near`."""
        given = 0
        try:
            with closing(self._decode(near, min(self._threads, thread_count()))) as frames:
                for frame in frames:
                    given += 1
                    yield frame
        except _ThreadedDecodingError:
            self._threads = 1
            with closing(self._decode(near, 1)) as frames:
                yield from islice(frames, given, None)

    def first_frame(self, near: int | None = None) -> av.VideoFrame | None:
        with closing(self._decode(near, 1)) as frames:  # Threads would decode frames ahead.
            return next(frames, None)

    def check_count(self, guess: int) -> int:
        """Return a guess at the number of frames, or count them if the file is too small for it.

        Duration times rate is far too high where there are pauses, or pieces hours apart.
        """
        count, size, file_size = 0, 0, self._path.stat().st_size
        with open_container(self._path) as container, suppress(av.FFmpegError):
            for packet in container.demux(main_stream(self._path, container)):
                count, size = count + bool(packet.size), size + packet.size
                if count == _SAMPLED_PACKETS and guess * size < _SIZE_SPREAD * count * file_size:
                    return guess
        return count

    def count_packets(self, start: int, stop: int) -> int:
        """Count the packets that are shown from one timestamp up to another, decoding none."""
        count = 0
        with open_container(self._path) as container, suppress(av.FFmpegError):
            for packet in container.demux(main_stream(self._path, container)):
                if packet.dts is not None and packet.dts > stop:  # None is shown before its dts.
                    break
                if packet.size and packet.pts is not None and not packet.is_discard:
                    count += start <= packet.pts < stop
        return count

    def _decode(self, near: int | None, threads: int) -> Generator[av.VideoFrame]:
        with open_container(self._path) as container:
            stream = main_stream(self._path, container)
            codec = stream.codec_context
            codec.thread_type, codec.thread_count = "AUTO", threads
            if near is not None:
                with suppress(av.FFmpegError):  # Reading from the start gives those frames too.
                    container.seek(near, stream=stream)
            latest_in = latest_out = 0
            for packet in self._packets(container, stream, from_start=near is None):
                try:
                    frames = codec.decode(packet)
                except av.FFmpegError as error:
                    if isinstance(error, MemoryError):
                        raise
                    if threads > 1:
                        raise _ThreadedDecodingError from error
                    if isinstance(error, BlockingIOError):  # It would refuse all further packets.
                        codec.flush_buffers()
                    self.met_damage = True
                    continue
                if packet is not None and not packet.is_discard:
                    latest_in = max(latest_in, packet.pts or 0)
                for frame in frames:
                    latest_out = max(latest_out, frame.pts or 0)
                    self.met_damage |= frame.is_corrupt
                    yield frame
            if threads > 1 and latest_out < latest_in:  # PyAV hides an error during draining.
                raise _ThreadedDecodingError

    def _packets(
        self, container: InputContainer, stream: av.VideoStream, *, from_start: bool
    ) -> Iterator[av.Packet[Any] | None]:
        """Yield the stream's packets, then the None that drains the decoder."""
        count, reached = 0, 0.0
        with self._path.open("rb") as file:
            check = loss_check(file, demuxer_name(container), stream.id, from_start=from_start)
            try:
                for packet in container.demux():
                    if packet.pts is not None:
                        end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                        reached = max(reached, end)
                    if packet.size and packet.stream_index == stream.index:
                        self.met_damage |= check.finds_loss(packet)
                        count += 1
                        yield packet
            except av.FFmpegError:
                self.met_damage = True
            self.met_damage |= check.finds_loss_at_end()
        # These two skip damage silently, but they state how much there should be.
        if from_start and demuxer_name(container) == "avi":
            self.met_damage |= count < sum(entry.size > 0 for entry in stream.index_entries)
        elif from_start and demuxer_name(container) == "matroska":
            slack = _END_SLACK + 1 / float(stream.guessed_rate or 1)
            self.met_damage |= reached + slack < (container.duration or 0) / av.time_base
        yield None
