"""A video's sound tracks, as packets on the clock of its frames."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from rpca_video.video.readers.container import (
    INDEXED,
    JOINABLE,
    Timeline,
    as_fraction,
    demuxer_name,
    open_container,
)

_SEEK_MARGIN = 2  # Seconds. Sound is stored a little before or after the frames that it goes with.
_USUAL_PACKET = Fraction(1, 50)  # Seconds, for packets that do not state their duration.


class Soundtrack(NamedTuple):
    """Where a clip's sound is. Both times are in seconds."""

    path: Path
    origin: Fraction  # The timestamp of the file's first frame.
    start: Fraction = Fraction(0)  # From that frame to the first of the clip.


class TimedPacket(NamedTuple):
    time: Fraction  # Seconds since the clip's first frame.
    duration: Fraction
    packet: av.Packet[Any]


class SoundReader:
    """Reads one track, by its place among the file's sound tracks."""

    def __init__(self, soundtrack: Soundtrack, track: int) -> None:
        self._soundtrack = soundtrack
        self._container = open_container(soundtrack.path)
        self.stream = self._container.streams.audio[track]

    def packets(self, start: Fraction) -> Iterator[TimedPacket]:
        """Yield packets from some time before `start` to the end, or to where the file breaks."""
        _, origin, lead_in = self._soundtrack
        demuxer, timeline = demuxer_name(self._container), None
        if demuxer in INDEXED and lead_in + start > _SEEK_MARGIN:
            with suppress(av.FFmpegError):  # Reading from the start gives those packets too.
                self._container.seek(int((origin + lead_in + start - _SEEK_MARGIN) * av.time_base))
        with suppress(av.FFmpegError):  # The video's reader reports the damage.
            for packet in self._container.demux(self.stream):
                if packet.size and (tick := as_fraction(packet.time_base)):
                    duration = (packet.duration or 0) * tick or _USUAL_PACKET
                    timeline = timeline or Timeline(origin, duration, joinable=demuxer in JOINABLE)
                    time = timeline.place(None if packet.pts is None else packet.pts * tick)
                    yield TimedPacket(time - lead_in, duration, packet)

    def close(self) -> None:
        self._container.close()


def count_tracks(soundtrack: Soundtrack) -> int:
    with open_container(soundtrack.path) as container:
        return len(container.streams.audio)
