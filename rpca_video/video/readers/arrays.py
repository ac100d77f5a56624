"""Arrays as stacks. Lazy ones, such as h5py's, Zarr's and memory maps, are read piece by piece."""

from __future__ import annotations

import math
import mmap
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from rpca_video.errors import InputError
from rpca_video.frames import Pixels
from rpca_video.video.readers.stack import Stack

# A chunk that spans many frames is decompressed whole for any of them, so they are read together.
_BLOCK_BYTES = 64 * 2**20
_KEPT_BLOCKS = 2  # Threads that are a few frames apart may be in different blocks.


def array_stack(given: Any) -> Stack:
    """Wrap an array, or anything with a NumPy `dtype`, a `shape` and slices of its first axis."""
    array = given if _is_lazy(given) else _in_memory(given)
    count, shape = array.shape[0], tuple(array.shape[1:])
    if isinstance(array, np.memmap):
        return Stack(count, shape, array.dtype, lambda index: _read_mapped(array, index))
    if isinstance(array, np.ndarray):
        return Stack(count, shape, array.dtype, array.__getitem__)

    chunk = int(np.max((getattr(array, "chunks", None) or [1])[0]))  # Dask lists every chunk.
    blocks_in_chunk = math.ceil(chunk * math.prod(shape) * array.dtype.itemsize / _BLOCK_BYTES)
    length, lock = math.ceil(chunk / max(1, blocks_in_chunk)) or 1, threading.Lock()
    block = lru_cache(_KEPT_BLOCKS)(lambda first: np.asarray(array[first : first + length]))

    def read(index: int) -> Pixels:
        with lock:  # A copy, or a frame that is kept would keep its whole block.
            return np.array(block(index - index % length)[index % length])

    return Stack(count, shape, array.dtype, read)


def _is_lazy(array: Any) -> bool:
    if isinstance(array, np.ndarray):
        return isinstance(array, np.memmap) and array.ndim > 0
    has_type = isinstance(getattr(array, "dtype", None), np.dtype)
    return has_type and hasattr(array, "__getitem__") and len(getattr(array, "shape", ())) > 2


def _in_memory(given: Any) -> Pixels:
    if isinstance(given, Iterator):
        raise InputError(
            "the frames are an iterator, which can be read only once; pass np.stack(list(frames)), "
            "or give them one by one to rv.OnlineSeparator"
        )
    if hasattr(given, "toarray"):
        raise InputError(
            "a sparse matrix is no clip; pass matrix.toarray().reshape(frames, height, width), "
            "or give it to rv.decompose"
        )
    try:
        return np.atleast_1d(np.asarray(given))
    except ValueError as error:
        raise InputError("the frames differ in size; give frames of one shape") from error


def _read_mapped(array: np.memmap[Any, Any], index: int) -> Pixels:
    """Give the pages back, or they would pile up in the process's resident memory."""
    frame = np.array(array[index])
    mapping: object = array
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    # That would undo the changes to a private map. Interleaved frames need all pages again at once.
    worth_it = array.mode != "c" and abs(array.strides[0]) >= frame.nbytes
    if worth_it and isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)
    return frame
