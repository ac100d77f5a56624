"""Clips made of an input's own packets, without decoding them.

A clip's packets must begin at a key frame. An MP4 hides those before the clip's start behind an
edit list. In Matroska, and in the fragments of a live file, the clip starts at the key frame.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from rpca_video.errors import writing_to
from rpca_video.video.readers.container import SMALLEST_STEP, as_fraction, file_url
from rpca_video.video.readers.packets import ClockedPacket
from rpca_video.video.readers.sound import Soundtrack
from rpca_video.video.writers.sound import _COPIED_TO_MATROSKA, _COPIED_TO_MP4, SoundWriter

_IN_MP4 = ("h264", "hevc", "av1", "vp9", "mpeg4", *_COPIED_TO_MP4)
_IN_MATROSKA = (
    *_IN_MP4,
    *("vp8", "mjpeg", "ffv1", "prores", "mpeg2video"),
    *(*_COPIED_TO_MATROSKA, "pcm_s16le", "pcm_s16be"),
)
_IN_QUICKTIME = (
    "h264",
    "hevc",
    "mjpeg",
    "aac",
    "pcm_alaw",
    "pcm_mulaw",
)  # G.711 is what cameras send.
_CODECS = {".mp4": _IN_MP4, ".mkv": _IN_MATROSKA, ".mov": _IN_QUICKTIME}
_VIDEO_TICK = Fraction(1, 90000)  # Seconds. Whole for every usual frame rate.
# A live MP4 is written in fragments, so that it plays without an ending. With an empty index in
# front, FFmpeg would not convert the AAC of a transport stream.
_FRAGMENTED = {
    "movflags": "+frag_keyframe+default_base_moof",
    "frag_duration": "1000000",
}
_LIVE = {".mp4": _FRAGMENTED, ".mov": _FRAGMENTED, ".mkv": {"cluster_time_limit": "1000"}}

TrackPacket = tuple[int, ClockedPacket]  # With its stream's place among a clip's. The video is 0.


def suffix_for(streams: Sequence[av.stream.Stream], format: str = "mp4") -> str | None:
    """Return that of a file that can hold the streams' packets, if any can."""
    codecs = {stream.codec_context and _codec(stream) for stream in streams}
    suffixes = [suffix for suffix in _CODECS if codecs <= set(_CODECS[suffix])]
    return ".mkv" if format != "mp4" and ".mkv" in suffixes else next(iter(suffixes), None)


def _codec(stream: Any) -> str:
    return str(stream.codec_context.codec.canonical_name)


class PacketBuffer:
    """The latest packets, from a key frame on."""

    def __init__(self) -> None:
        self._groups: deque[list[TrackPacket]] = deque()

    def add(self, track: int, timed: ClockedPacket) -> None:
        if track == 0 and timed.packet.is_keyframe:
            self._groups.append([])
        if self._groups:
            self._groups[-1].append((track, timed))

    def forget(self, time: float | Fraction) -> None:
        """Keep only what is needed to show the frames from this time on."""
        while len(self._groups) > 1 and self._groups[1][0][1].time <= time:
            self._groups.popleft()

    def since(self, time: Fraction) -> list[TrackPacket]:
        groups, time = list(self._groups), time + SMALLEST_STEP  # It may have been rounded down.
        first = max((i for i, group in enumerate(groups) if group[0][1].time <= time), default=0)
        return [each for group in groups[first:] for each in group]


class ClipWriter:
    """Packets wait in it until `write_until` lets them into the file."""

    def __init__(
        self,
        path: Path,
        streams: Sequence[av.stream.Stream],
        start: Fraction,
        packets: Iterable[TrackPacket],
        *,
        soundtrack: Soundtrack | None = None,
        live: bool = False,
    ) -> None:
        """Sound is among the `streams`, whose packets are given, or is read from `soundtrack`."""
        self.path, self._start, self._waiting = path, start, deque(packets)
        self._zero: Fraction | None = None  # The time at which the file begins.
        self._hides = path.suffix == ".mp4" and not live
        self._end = start  # Of the frames so far.
        self._last_ticks = [-math.inf] * len(streams)
        options = (
            _LIVE[path.suffix] | {"flush_packets": "1"} if live else {"movflags": "+faststart"}
        )
        with writing_to(path):
            usable = options if live or path.suffix == ".mp4" else {}
            self._container = av.open(file_url(path), "w", container_options=usable)
            self._streams = list(map(self._add_stream, streams))
            self._sound = soundtrack and SoundWriter(soundtrack, self._container)
        self.warnings = self._sound.warnings if self._sound else []

    def add(self, track: int, timed: ClockedPacket) -> None:
        self._waiting.append((track, timed))

    def write_until(self, stop: Fraction) -> bool:
        """Write the frames that are shown before `stop`, and tell whether all of them have come."""
        with writing_to(self.path):
            while self._waiting:
                track, timed = self._waiting[0]
                if track == 0 and timed.decoded >= stop:
                    return True
                self._write(*self._waiting.popleft())
        return False

    def close(self) -> None:
        with writing_to(self.path):
            if self._sound and self._zero is not None:
                self._sound.write(self._zero, self._end, last=True)
            self._container.close()
        self.abandon()

    def abandon(self) -> None:
        if self._sound:
            self._sound.close()
        with suppress(OSError, av.FFmpegError):  # The first failure is the one to report.
            self._container.close()

    def _add_stream(self, template: Any) -> Any:
        stream = self._container.add_stream_from_template(template, opaque=True)
        is_video = template.type == "video"
        stream.time_base = _VIDEO_TICK if is_video else Fraction(1, template.codec_context.rate)
        if self.path.suffix != ".mkv" and _codec(template) == "hevc":
            stream.codec_context.codec_tag = "hvc1"  # Apple's players refuse the muxer's own tag.
        return stream, as_fraction(stream.time_base)

    def _write(self, track: int, timed: ClockedPacket) -> None:
        packet, time, decoded, duration = timed
        if self._zero is None:
            if track or not packet.is_keyframe:
                return
            self._key = time
            self._zero = max(self._start, time) if self._hides else time
        if time < (self._zero if track else self._key):  # Such a frame needs earlier ones.
            return
        stream, tick = self._streams[track]
        # Some containers give no decoding time to the first frames, and clocks jitter.
        ticks = max(round((decoded - self._zero) / tick), self._last_ticks[track] + 1)
        self._last_ticks[track] = ticks
        packet.stream, packet.time_base = stream, tick
        packet.dts, packet.pts = int(ticks), int(max(round((time - self._zero) / tick), ticks))
        packet.duration = round(duration / tick)
        self._container.mux(packet)
        if track == 0:
            self._end = max(self._end, time + duration)
            if self._sound:
                self._sound.write(self._zero, min(decoded, self._end))
