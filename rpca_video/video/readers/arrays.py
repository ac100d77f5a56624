"""Uncompressed frames: an array in memory, a .npy file, or a run of bytes in any file."""

from __future__ import annotations

import math
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from rpca_video.clip import Pixels
from rpca_video.errors import InputError
from rpca_video.video.readers.stack import Stack, UnreadableFrameError


def array_stack(array: Pixels) -> Stack:
    return Stack(len(array), array.shape[1:], array.dtype, array.__getitem__)


def raw_stack(
    path: Path, offset: int, count: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Stack:
    """Return the frames that lie back to back in a file, as many of them as are there.

    They are read, not mapped: mapped pages would pile up in the process's resident memory.
    """
    samples = math.prod(shape)
    frame_bytes = max(1, samples * dtype.itemsize)
    present = min(count, max(0, path.stat().st_size - offset) // frame_bytes)

    def read(index: int) -> Pixels:
        try:
            flat = np.fromfile(path, dtype, samples, offset=offset + index * frame_bytes)
            return flat.reshape(shape)
        except (OSError, ValueError) as error:
            raise UnreadableFrameError(f"frame {index + 1}") from error

    damage = f"it is cut short of its {count} frames" if present < count else None
    return Stack(present, shape, dtype, read, damage=damage)


def npy_stack(path: Path) -> Stack:
    """Open a .npy file. A 2-D array is one still."""
    try:
        with path.open("rb") as file:
            first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            shape, fortran_order, dtype = read_header(file)
            offset = file.tell()
        count, *frame_shape = shape if len(shape) > 2 else (1, *shape)
        if fortran_order:  # Each frame is spread over the whole file.
            array = np.load(path, mmap_mode="r")
            return array_stack(array if array.ndim > 2 else array[None])
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"{path}: not a whole NumPy array; save it with numpy.save") from error
    return raw_stack(path, offset, count, tuple(frame_shape), dtype)
