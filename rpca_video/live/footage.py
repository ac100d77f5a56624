"""A live source's packets on the stream's clock, for its clips.

They are the sender's own where a file can hold them. Other video, such as a webcam's, is encoded
all the time, since seconds of raw frames would not fit in memory.
"""

from __future__ import annotations

import io
from collections import deque
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from rpca_video.video.readers.container import SMALLEST_STEP
from rpca_video.video.readers.packets import ClockedPacket, shifted
from rpca_video.video.writers.clips import suffix_for
from rpca_video.video.writers.movie import LIVE_H264_OPTIONS

KEY_FRAMES = 15  # Frames between them. A clip starts at one, so up to this much early.


class Piece(NamedTuple):
    streams: list[Any]  # Video first. Each connection has its own.
    track: int
    timed: ClockedPacket


class Footage:
    """The source's thread fills `pieces`, and another takes them out."""

    def __init__(self, *, sound: bool) -> None:
        self.pieces: deque[Piece] = deque()
        self.sound = sound

    def connect(self, container: InputContainer, video: av.VideoStream, *, stamped: bool) -> None:
        """Begin a connection. Packets that are not `stamped` have made-up times."""
        self._copies = stamped and bool(suffix_for([video]))
        self._given: list[Any] = [video]
        for each in container.streams.audio if self.sound and stamped else ():
            # H.264 goes with any sound that can be copied at all.
            if suffix_for([*self._given[not self._copies :], each]) and each.codec_context.rate:
                self._given.append(each)
        self._tracks = {stream.index: track for track, stream in enumerate(self._given)}
        self._unplaced: list[tuple[int, av.Packet[Any]]] = []
        self._streams: list[Any] = []

    def offer(self, packet: av.Packet[Any]) -> None:
        track = self._tracks.get(packet.stream_index)
        if track is not None and packet.size and (track or self._copies):
            self._unplaced.append((track, packet))

    def place(
        self, frame: av.VideoFrame, stamp: Fraction | None, time: Fraction, period: Fraction
    ) -> None:
        """Hand on the packets so far, now that a frame has tied the sender's clock to ours."""
        if not self._streams:
            self._copies &= stamp is not None
            self._streams = self._describe(frame, 1 / period)
        packets, self._unplaced = self._unplaced if stamp is not None else [], []
        found = [(track, shifted(each, time - (stamp or 0), period)) for track, each in packets]
        if not self._copies:
            found += [(0, shifted(each, Fraction(0), period)) for each in self._encode(frame, time)]
        self.pieces.extend(Piece(self._streams, track, timed) for track, timed in found if timed)

    def _describe(self, frame: av.VideoFrame, rate: Fraction) -> list[Any]:
        """Return streams like the connection's, which outlive it."""
        holder = av.open(io.BytesIO(), "w", "nut")
        video: Any
        if self._copies:
            video = holder.add_stream_from_template(self._given[0], opaque=True)
            if video.codec_context.name in ("h264", "hevc") and not video.codec_context.extradata:
                # The stream was joined between key frames, which hold its parameters.
                keys = (each for track, each in self._unplaced if each.is_keyframe and not track)
                video.codec_context.extradata = bytes(next(keys, b""))
            size = frame.width, frame.height
        else:
            video = holder.add_stream("libx264", rate, LIVE_H264_OPTIONS | {"g": str(KEY_FRAMES)})
            video.codec_context.time_base, video.codec_context.thread_count = SMALLEST_STEP, 1
            size = frame.width + frame.width % 2, frame.height + frame.height % 2
        video.codec_context.width, video.codec_context.height = size
        sounds = [holder.add_stream_from_template(each, opaque=True) for each in self._given[1:]]
        holder.start_encoding()
        return [video, *sounds]

    def _encode(self, frame: av.VideoFrame, time: Fraction) -> list[av.Packet[Any]]:
        """The frame is copied, as the separation has yet to read it."""
        codec = self._streams[0].codec_context
        planes = frame.reformat(codec.width, codec.height, "yuv420p", dst_color_range="MPEG")
        copy = av.VideoFrame.from_ndarray(planes.to_ndarray(), "yuv420p")
        copy.pts, copy.time_base = round(time / SMALLEST_STEP), SMALLEST_STEP
        return list(self._streams[0].encode(copy))
