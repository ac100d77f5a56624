"""Packets with their times on the clock of a video's frames, found without decoding them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av

from rpca_video.video.paths import VIDEO_SUFFIXES
from rpca_video.video.readers.container import JOINABLE, Timeline, as_fraction


class ClockedPacket(NamedTuple):
    """Times are seconds since the video's first frame."""

    packet: av.Packet[Any]
    time: Fraction  # When it is shown.
    decoded: Fraction  # No packet after it is shown before this.
    duration: Fraction


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def clocked(
    packets: Iterable[av.Packet[Any] | None], demuxer: str, origin: Fraction, period: Fraction
) -> Iterator[ClockedPacket]:
    """`origin` is the first frame's timestamp in seconds. Restarts of the clock are closed up."""
    timeline, shift = Timeline(origin, period, joinable=demuxer in JOINABLE), -origin
    for packet in packets:
        if packet is not None and packet.size and (tick := as_fraction(packet.time_base)):
            if packet.dts is not None:
                shift = timeline.place(packet.dts * tick) - packet.dts * tick
            if timed := shifted(packet, shift, period):
                yield timed


def shifted(packet: av.Packet[Any], shift: Fraction, period: Fraction) -> ClockedPacket | None:
    """Add `shift` seconds to a packet's timestamps. Return None if it has none."""
    stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
    if not (stamps and (tick := as_fraction(packet.time_base))):
        return None
    duration = (packet.duration or 0) * tick or period
    return ClockedPacket(packet, stamps[0] * tick + shift, stamps[-1] * tick + shift, duration)
