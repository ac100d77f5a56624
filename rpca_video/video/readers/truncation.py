"""Whether a file is shorter than its own structure says. FFmpeg often just stops, silently."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_HEAD_BYTES = 1024  # The segment follows a header of some 50 bytes.
_UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # Written to a pipe.
TRANSPORT_PACKET_BYTES = 188, 192, 204
_GIF_TRAILER = b";"
_UNWRITTEN = bytes(4096)  # One disk block.
_NEVER_PADDED = "matroska", "avi", "mpegts"  # An MP4 may end in a box of zeros.
# How MP4 and QuickTime, Matroska and AVI begin, by offset; and space that was only reserved.
_SIGNATURES = {
    0: (b"\x1a\x45\xdf\xa3", bytes(_HEAD_BYTES)),
    4: (b"ftyp", b"moov", b"mdat", b"wide", b"free"),
    8: (b"AVI ",),
}


def begins_like_a_video(path: Path) -> bool:
    """Tell an unfinished file from one of another format: FFmpeg has one error for both."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return any(head.startswith(marks, offset) for offset, marks in _SIGNATURES.items())


def is_truncated(path: Path, demuxer: str) -> bool:
    check = _CHECKS.get(demuxer)
    if check is None:
        return False
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return check(file, size) or (demuxer in _NEVER_PADDED and _ends_unwritten(file, size))


def _ends_unwritten(file: BinaryIO, size: int) -> bool:
    """A copy or recording that reserved its space, and then stopped, ends in zeros."""
    file.seek(max(0, size - len(_UNWRITTEN)))
    return file.read() == _UNWRITTEN


def _mp4(file: BinaryIO, size: int) -> bool:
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


def _matroska(file: BinaryIO, size: int) -> bool:
    before, _, after = file.read(_HEAD_BYTES).partition(_MATROSKA_SEGMENT)
    if not after:
        return False
    width = 9 - after[0].bit_length()  # Leading zeros give the width of the number.
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(after[:width]) & unknown
    return length != unknown and len(before) + len(_MATROSKA_SEGMENT) + width + length > size


def _avi(file: BinaryIO, size: int) -> bool:
    while (head := file.read(8)).startswith(b"RIFF"):  # A large file has several.
        length = int.from_bytes(head[4:], "little")
        if length != _UNKNOWN_RIFF_SIZE and file.tell() + length > size:
            return True
        file.seek(length + length % 2, os.SEEK_CUR)
    return False


def _transport_stream(file: BinaryIO, size: int) -> bool:
    return all(size % packet for packet in TRANSPORT_PACKET_BYTES)


def _gif(file: BinaryIO, size: int) -> bool:
    file.seek(size - 1)
    return file.read() != _GIF_TRAILER


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _mp4,
    "matroska": _matroska,
    "avi": _avi,
    "mpegts": _transport_stream,
    "gif": _gif,
}
