"""Signs that a video file is cut short, or has lost frames inside.

A gap in time proves nothing, as variable-rate video has many. The bytes around it do.
"""

from __future__ import annotations

import os
import struct
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np

from rpca_video.video.readers.container import is_leap

# Matroska: element IDs and sizes.
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_HEAD_BYTES = 1024  # The segment follows a header of some 50 bytes.
_BLOCKS = 0xA1, 0xA3
_HOLDS_BLOCKS = 0x18538067, 0x1F43B675, 0xA0  # Segment, Cluster, BlockGroup.
_LONGEST_ID, _LONGEST_SIZE = 4, 8  # Bytes.
_BLOCK_HEADER_BYTES = 4  # Track, time and flags.

# MPEG transport streams.
_TRANSPORT_PACKET_BYTES = 188, 192, 204
_SYNC_BYTE = 0x47
_NULL_PID = 0x1FFF
_FLAG_LEAD = 2  # Frames. FFmpeg's parser puts the corrupt flag up to this far before the break.
_GAP = 1.5  # Times the step before it: a step with room for a lost frame.
_CONTEXT_PACKETS = 512  # Either side of a gap, to meet the sound's and the tables' counters.

# The ends of other files.
_UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # Written to a pipe.
_GIF_TRAILER = b";"
_UNWRITTEN = bytes(4096)  # One disk block.
_NEVER_PADDED = "matroska", "avi", "mpegts"  # An MP4 may end in a box of zeros.


class LossCheck:
    """Takes a video stream's packets in order. Most demuxers flag a damaged one themselves."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def finds_loss(self, packet: av.Packet[Any]) -> bool:
        return packet.is_corrupt

    def finds_loss_at_end(self) -> bool:
        return False


def loss_check(file: BinaryIO, demuxer: str, stream_id: int, *, from_start: bool) -> LossCheck:
    if demuxer == "matroska":
        return _MatroskaCheck(file, from_start)
    return _TransportCheck(file, stream_id) if demuxer == "mpegts" else LossCheck(file)


class _MatroskaCheck(LossCheck):
    """In a whole file, elements lie end to end from each of a track's blocks to its next."""

    def __init__(self, file: BinaryIO, from_start: bool) -> None:
        super().__init__(file)
        self._from_start = from_start
        self._previous: int | None = None  # Where the last block's content begins.

    def finds_loss(self, packet: av.Packet[Any]) -> bool:
        previous, position = self._previous, packet.pos
        self._previous = position
        if packet.is_corrupt or position is None or position == previous:  # Laced in one block.
            return packet.is_corrupt
        if previous is None:
            return self._from_start and not self._leads_to(position, 0)
        return not any(self._leads_to(position, end) for end in self._block_ends(previous))

    def _block_ends(self, content: int) -> list[int]:
        """Read a block's size backwards from its content; more than one width may fit.

        The packet's size will not do, as a track may be stored compressed.
        """
        self._file.seek(content - _LONGEST_SIZE - 1)
        head = self._file.read(_LONGEST_SIZE + 1)
        return [
            content + int.from_bytes(head[-width:]) - (1 << 7 * width)
            for width in range(1, _LONGEST_SIZE + 1)
            if head[-width - 1] in _BLOCKS and _width(head[-width]) == width
        ]

    def _leads_to(self, target: int, position: int) -> bool:
        """Tell whether the track's first block from `position` on has its content at `target`."""
        self._file.seek(target)
        track = self._file.read(1)
        while position < target:
            self._file.seek(position)
            head = self._file.read(_LONGEST_ID + _LONGEST_SIZE + 1).ljust(_LONGEST_ID + 1, b"\0")
            id_width = _width(head[0])
            if id_width > _LONGEST_ID or (width := _width(head[id_width])) > _LONGEST_SIZE:
                return False
            element, content = int.from_bytes(head[:id_width]), id_width + width
            size = int.from_bytes(head[id_width:content]) % (1 << 7 * width)
            position += content
            is_frame = element in _BLOCKS and size > _BLOCK_HEADER_BYTES
            if is_frame and head[content : content + 1] == track:
                return position == target
            if element not in _HOLDS_BLOCKS:
                position += size
        return False


def _width(first_byte: int) -> int:
    """Leading zeros give the width of a Matroska number."""
    return 9 - first_byte.bit_length()


class _Break(NamedTuple):
    """A jump in one PID's continuity counter, between the packets at two file positions."""

    before: int
    after: int
    counter: int  # After the jump.
    is_video: bool


class _TransportCheck(LossCheck):
    """Counters jump where packets were lost, but also where two whole recordings were joined.

    FFmpeg flags both, and only for the video's own counter, which misses one loss in 16.
    """

    def __init__(self, file: BinaryIO, video_pid: int) -> None:
        super().__init__(file)
        self._video_pid = video_pid
        self._positions: deque[int] = deque(maxlen=_FLAG_LEAD + 1)  # Of the latest frames.
        self._time: float | None = None
        self._step: float | None = None
        self._flag_age: int | None = None  # Frames since a corrupt flag that no join explains.

    def finds_loss(self, packet: av.Packet[Any]) -> bool:
        gap, leap = self._advance(packet)
        lost, position = False, packet.pos
        if position is not None and self._positions and (gap or self._flag_age is not None):
            breaks = self._breaks(position)
            across = [b for b in breaks or [] if b.before < position and b.after > self._last]
            whole_before = breaks is not None and not any(
                b.is_video and self._positions[0] < b.after < position for b in breaks
            )
            # A short gap is a loss, unless a new recording starts its counters after it.
            new_piece = not gap or leap or all(b.counter == 0 for b in across)
            if across and whole_before and packet.is_keyframe and new_piece:
                self._flag_age = None
            else:
                lost = gap and (breaks is None or bool(across))
        if position is not None:
            self._positions.append(position)
        if self._flag_age is not None:
            self._flag_age += 1
        elif packet.is_corrupt:
            self._flag_age = 0
        return lost or (self._flag_age or 0) >= _FLAG_LEAD

    def finds_loss_at_end(self) -> bool:
        return self._flag_age is not None

    @property
    def _last(self) -> int:
        return self._positions[-1]

    def _advance(self, packet: av.Packet[Any]) -> tuple[bool, bool]:
        """Tell whether the packet comes after a gap in time, and whether after a leap."""
        earlier, usual = self._time, self._step
        self._time = None if packet.dts is None else packet.dts * float(packet.time_base)
        if self._time is None or earlier is None or self._time <= earlier:
            return False, False
        self._step = step = self._time - earlier
        return (False, False) if usual is None else (step > _GAP * usual, is_leap(step, usual))

    def _breaks(self, position: int) -> list[_Break] | None:
        """Return the jumps near a frame, or None if what leads up to it is not whole packets."""
        for size in _TRANSPORT_PACKET_BYTES:
            before = min(
                position // size, (position - self._positions[0]) // size + _CONTEXT_PACKETS
            )
            start = position - before * size
            self._file.seek(start)
            data = np.frombuffer(self._file.read((before + _CONTEXT_PACKETS) * size), np.uint8)
            # FFmpeg's positions take a longer packet's extra bytes to come first.
            rows = data[: len(data) // size * size].reshape(-1, size)
            heads = rows[:, size - _TRANSPORT_PACKET_BYTES[0] :][:, :6].astype(int)
            places = start + size * np.arange(len(heads))
            synced = heads[:, 0] == _SYNC_BYTE
            if synced[(places >= self._last) & (places <= position + size)].all():
                break
        else:
            return None
        pids, counters = (heads[:, 1] & 0x1F) << 8 | heads[:, 2], heads[:, 3] & 0x0F
        counted = np.flatnonzero(synced & (heads[:, 3] & 0x10 > 0) & (pids != _NULL_PID))
        counted = counted[np.argsort(pids[counted], kind="stable")]
        old, new = counted[:-1], counted[1:]
        announced = (heads[:, 3] & 0x20 > 0) & (heads[:, 4] > 0) & (heads[:, 5] & 0x80 > 0)
        jumps = (pids[old] == pids[new]) & ((counters[new] - counters[old]) % 16 != 1)
        jumps &= ~announced[new]
        return [
            _Break(places[a], places[b], counters[b], pids[b] == self._video_pid)
            for a, b in zip(old[jumps], new[jumps], strict=True)
        ]


def is_truncated(path: Path, demuxer: str) -> bool:
    check = _TRUNCATION_CHECKS.get(demuxer)
    if check is None:
        return False
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return check(file, size) or (demuxer in _NEVER_PADDED and _ends_unwritten(file, size))


def _ends_unwritten(file: BinaryIO, size: int) -> bool:
    """A copy or recording that reserved its space, and then stopped, ends in zeros."""
    file.seek(max(0, size - len(_UNWRITTEN)))
    return file.read() == _UNWRITTEN


def _mp4_is_truncated(file: BinaryIO, size: int) -> bool:
    position = 0
    while len(head := file.read(16)) == 16:
        length, kind, long_length = struct.unpack(">I4sQ", head)
        length = long_length if length == 1 else length
        if length < 8:  # The box runs to the end of the file, wherever that is.
            break
        position += length
        if position > size:  # Some cameras append data that is no box at all.
            return kind in (b"mdat", b"moof")
        file.seek(position)
    return False


def _matroska_is_truncated(file: BinaryIO, size: int) -> bool:
    before, _, after = file.read(_HEAD_BYTES).partition(_MATROSKA_SEGMENT)
    if not after:
        return False
    width = _width(after[0])
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(after[:width]) & unknown
    return length != unknown and len(before) + len(_MATROSKA_SEGMENT) + width + length > size


def _avi_is_truncated(file: BinaryIO, size: int) -> bool:
    while (head := file.read(8)).startswith(b"RIFF"):  # A large file has several.
        length = int.from_bytes(head[4:], "little")
        if length != _UNKNOWN_RIFF_SIZE and file.tell() + length > size:
            return True
        file.seek(length + length % 2, os.SEEK_CUR)
    return False


def _transport_stream_is_truncated(file: BinaryIO, size: int) -> bool:
    return all(size % packet for packet in _TRANSPORT_PACKET_BYTES)


def _gif_is_truncated(file: BinaryIO, size: int) -> bool:
    file.seek(size - 1)
    return file.read() != _GIF_TRAILER


_TRUNCATION_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _mp4_is_truncated,
    "matroska": _matroska_is_truncated,
    "avi": _avi_is_truncated,
    "mpegts": _transport_stream_is_truncated,
    "gif": _gif_is_truncated,
}
