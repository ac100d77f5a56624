"""One connection to a camera, URL or pipe, and its frames for as long as it lasts."""

from __future__ import annotations

import math
import time
from collections.abc import Generator, Iterator
from fractions import Fraction
from typing import Any

import av

from rpca_video.compute.threads import thread_count
from rpca_video.errors import InputError
from rpca_video.live import cameras
from rpca_video.live.address import Address
from rpca_video.live.footage import Footage
from rpca_video.live.opening import PLAYLIST_STALL_SECONDS, SILENT, Opener, reason
from rpca_video.options import StreamOptions
from rpca_video.video.readers.container import (
    IMPLAUSIBLE_RATE,
    JOINABLE,
    as_fraction,
    demuxer_name,
    frame_rate_of,
    main_stream,
    stamp_of,
)
from rpca_video.video.readers.reader import NOMINAL_RATE

STALL_SECONDS = 5.0  # Without a frame, after which a connection counts as lost.
KEY_FRAME_SECONDS = 30.0  # The same before the first frame: key frames can be this far apart.
MIN_EMPTY_READS = 10  # Without a frame, before a stall: a decoder may buffer almost this many.
MOST_DECODER_THREADS = 4  # Each delays the picture by a frame.
POLL_SECONDS = 0.002  # AVFoundation says "try again" where other drivers wait for the frame.
UNSTAMPED = ("mpjpeg", "mjpeg", "jpeg_pipe")  # FFmpeg makes up 25 frames/s for these.
UNDECODABLE = "it sends no video that can be decoded"


class Connection:
    def __init__(
        self, address: Address, options: StreamOptions, footage: Footage | None = None
    ) -> None:
        self.failure: str | None = None  # Why the frames ended, unless the source ended them.
        self.met_damage = False
        self._address, self._footage = address, footage
        self._opener = Opener(
            address, options, STALL_SECONDS, sound=bool(footage and footage.sound)
        )
        self._container = self._opener.open()
        try:
            self._stream = main_stream(address.name, self._container)
            cameras.check_granted(address, dict(options.camera), self._stream)
        except InputError:
            self._container.close()
            raise
        rate = frame_rate_of(self._stream)
        self.frame_rate = rate if rate < IMPLAUSIBLE_RATE else NOMINAL_RATE
        self.aspect = as_fraction(self._stream.sample_aspect_ratio) or Fraction(1)
        self._tick = as_fraction(self._stream.time_base) or 1 / self.frame_rate
        self._demuxer = demuxer_name(self._container)
        self._by_arrival = address.kind == "network" and self._demuxer in UNSTAMPED
        self.joinable = self._demuxer in JOINABLE
        self.finite = address.target.startswith("http") and self._has_length()
        # Seconds for which the sender is known to be silent while all is well.
        self.usual_silence = PLAYLIST_STALL_SECONDS / 2 if self._demuxer == "hls" else 0.0
        if footage:
            footage.connect(self._container, self._stream, stamped=not self._by_arrival)

    def frames(self) -> Generator[tuple[av.VideoFrame, Fraction | None]]:
        """Yield frames with the sender's time for each, and close the connection after them."""
        codec = self._stream.codec_context
        codec.thread_type = "AUTO"
        codec.thread_count = min(max(1, thread_count() // 2), MOST_DECODER_THREADS)
        with self._container:
            started, empty_reads, deadline = False, 0, math.inf
            first_wait = STALL_SECONDS if codec.codec.intra_only else KEY_FRAME_SECONDS
            for packet in self._packets():
                if not empty_reads:
                    deadline = time.monotonic() + (STALL_SECONDS if started else first_wait)
                empty_reads += 1
                try:
                    frames = codec.decode(packet) if packet is not None else []
                except av.FFmpegError:
                    self.met_damage |= started  # Joining between two key frames is no damage.
                    frames = []
                for frame in frames:
                    started, empty_reads = True, 0
                    yield frame, self._stamp(frame)
                stalled = empty_reads > MIN_EMPTY_READS and time.monotonic() > deadline
                if stalled and not self.finite:
                    self.failure = UNDECODABLE
                    return
            self.met_damage |= self._opener.missed_segments
            try:
                held_back = codec.decode(None)
            except av.FFmpegError:
                self.met_damage, held_back = True, []
            yield from ((frame, self._stamp(frame)) for frame in held_back)

    def no_video(self) -> InputError:
        return self._opener.no_video()

    def _has_length(self) -> bool:
        """Only a finished file knows its length, in bytes, frames or seconds."""
        # The duration of a live MP4 is that of its first fragment.
        timed = self._container.duration and self._demuxer != "mov"
        # An MJPEG camera may claim any number of bytes, for clients that want one.
        sized = self._container.size and self._demuxer != "mpjpeg"
        return bool(sized or self._stream.frames or timed)

    def _stamp(self, frame: av.VideoFrame) -> Fraction | None:
        if self._by_arrival:
            return Fraction(time.monotonic())
        return stamp_of(frame, self._demuxer, self._tick)

    def _packets(self) -> Iterator[av.Packet[Any] | None]:
        """Yield the video's packets, and None for each read that brought something else."""
        # A camera's sound can outlive its video. A pipe's video may pause for as long as it likes.
        is_pipe = self._address.kind == "pipe"
        timeout = self._container.read_timeout or math.inf
        while True:
            try:
                asked = time.monotonic()
                for packet in self._container.demux():
                    # A read that times out gives what the demuxer held back, and no error yet.
                    if time.monotonic() - asked >= timeout:
                        self.failure = SILENT
                    if self._footage:
                        self._footage.offer(packet)
                    if packet.stream is self._stream or not is_pipe:
                        yield packet if packet.size and packet.stream is self._stream else None
                    if self.failure:
                        return
                    asked = time.monotonic()
                return
            except av.error.BlockingIOError:
                time.sleep(POLL_SECONDS)
                yield None
            except av.FFmpegError as error:
                self.failure = reason(error)
                return
