"""Inputs whose frames can be read in any order: arrays, TIFF stacks and frame folders."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np
from numpy.lib import format as npy

from rpca_video.compute.sampling import evenly_spaced
from rpca_video.errors import InputError
from rpca_video.frames import FLOAT32, UINT8, UINT16, Layout, Pixels
from rpca_video.video.calibration import Calibration
from rpca_video.video.colour import convert
from rpca_video.video.levels import SAMPLED_FRAMES, with_estimated_levels
from rpca_video.video.readers.reader import (
    NOMINAL_RATE,
    Reader,
    Request,
    TimedFrame,
    as_rate,
    check_size,
)

_MOST_CHANNELS = 4  # RGB and alpha.
_FEWEST_VALUES = 100  # That rounding may leave of a frame's values; 8-bit video has about 200.
_STRIDE = 3  # Pixels between those whose values are counted.
_DELIVERED_AS: dict[str, np.dtype[Any]] = {"b1": UINT8, "u1": UINT8, "u2": UINT16}


class UnreadableFrameError(Exception):
    """One frame of a stack is damaged; the others may be fine."""


@dataclass(frozen=True)
class Stack:
    """Frames of one shape, (height, width) or (height, width, channels), read by index."""

    count: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int], Pixels]
    calibration: Calibration = field(default_factory=Calibration)
    damage: str | None = None
    note: str | None = None


class StackReader(Reader):
    def __init__(self, name: object, stack: Stack, request: Request) -> None:
        super().__init__()
        _check(name, stack)
        self._name = name
        self._stack = stack
        self._unreadable: set[int] = set()
        self.damage = stack.damage
        self.notes.update(filter(None, [stack.note]))
        self.expected_frames = stack.count
        interval = stack.calibration.interval
        self.has_clock = interval is not None
        self.frame_rate = as_rate(1 / interval.seconds) if interval else NOMINAL_RATE
        self.time_base = 1 / self.frame_rate
        self.stored_dtype = stack.dtype.newbyteorder("=")
        self.bit_depth = 8 * stack.dtype.itemsize

        height, width, channels = (*stack.shape, 1)[:3]
        size = request.size(name, width, height)
        self.calibration = stack.calibration.binned(width / size[0], height / size[1])
        dtype = _DELIVERED_AS.get(stack.dtype.str[1:], FLOAT32)
        self._sized = Layout("rgb" if channels >= 3 else "gray", *size, dtype)
        if dtype != UINT8:
            sample = [self._read(index) for index in evenly_spaced(stack.count, SAMPLED_FRAMES)]
            with np.errstate(over="ignore"):  # What overflows is refused unless it is missing.
                held = [frame.astype(dtype, copy=False) for frame in sample]
            _check_precision(name, sample[len(sample) // 2], held[len(held) // 2])
            self._sized = with_estimated_levels(self._sized, held, counts=stack.dtype.kind != "f")
        self.layout = replace(self._sized, kind="gray") if request.gray else self._sized

    def pictures(self, start: Fraction) -> Generator[TimedFrame]:
        for index in range(math.floor(start * self.frame_rate), self._stack.count):
            yield TimedFrame(index * self.time_base, self.time_base, partial(self._load, index))

    def _load(self, index: int) -> Pixels:
        stored = self._read(index)
        if stored.dtype.kind == "b":
            stored = stored * np.uint8(255)
        pixels = np.ascontiguousarray(stored, self._sized.dtype)
        if pixels.shape != self._sized.shape:
            width, height = self._sized.width, self._sized.height
            method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR
            pixels = cv2.resize(pixels, (width, height), interpolation=method)
        return convert(pixels, self._sized, self.layout, self.colour)

    def _read(self, index: int) -> Pixels:
        """Return a frame without its alpha.

        A damaged frame shows only when its pixels are asked for, after it has been counted,
        so the nearest good one stands in for it.
        """
        for candidate in chain(range(index, -1, -1), range(index + 1, self._stack.count)):
            if candidate in self._unreadable:
                continue
            try:
                pixels = self._stack.read(candidate)
            except UnreadableFrameError as error:
                self._unreadable.add(candidate)
                more = len(self._unreadable) - 1
                which = f"{error} and {more} more" if more else error
                self.damage = f"{which} could not be decoded, so a neighbour is repeated"
                continue
            if pixels.ndim == 2:
                return pixels
            return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        raise InputError(f"{self._name}: no frame of it can be decoded; copy or export it again")


def _check_precision(name: object, stored: Pixels, held: Pixels) -> None:
    """Refuse values that vary so little, for their size, that float32 would flatten the picture."""
    if stored.dtype.itemsize < held.dtype.itemsize or stored.dtype == held.dtype:
        return
    finite = np.isfinite(held[::_STRIDE, ::_STRIDE])
    before, after = (np.unique(each[::_STRIDE, ::_STRIDE][finite]) for each in (stored, held))
    if len(after) < min(len(before) / 2, _FEWEST_VALUES):
        raise InputError(
            f"{name}: its values differ too little from {np.median(before):.10g} to be held as "
            "float32; subtract that first"
        )


def _check(name: object, stack: Stack) -> None:
    if stack.dtype.kind not in "buif":
        raise InputError(f"{name}: holds {stack.dtype} values; give integers or real numbers")
    if len(stack.shape) not in (2, 3) or not 1 <= (*stack.shape, 1)[2] <= _MOST_CHANNELS:
        raise InputError(
            f"{name}: has shape {(stack.count, *stack.shape)}; "
            "give (frames, height, width) or (frames, height, width, 3)"
        )
    check_size(name, stack.shape[1], stack.shape[0])
    if stack.count == 0:
        raise InputError(f"{name}: holds no complete frame; give a clip with frames in it")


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
            array = np.load(path, mmap_mode="r").reshape(count, *frame_shape, order="F")
            return Stack(count, tuple(frame_shape), dtype, array.__getitem__)
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"{path}: not a whole NumPy array; save it with numpy.save") from error
    return raw_stack(path, offset, count, tuple(frame_shape), dtype)
