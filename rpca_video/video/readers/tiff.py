"""TIFF stacks, however they were written: at once, page by page, or by ImageJ."""

from __future__ import annotations

import logging
import math
import struct
import threading
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from rpca_video.clip import Pixels
from rpca_video.errors import InputError
from rpca_video.video.readers.arrays import raw_stack
from rpca_video.video.readers.orientation import Orientation
from rpca_video.video.readers.stack import Stack, UnreadableFrameError
from rpca_video.video.readers.tiff_metadata import declared_count, declared_series, frame_rate

# tifffile raises ValueErrors and its codecs RuntimeErrors; the rest come from senseless tags.
_FAULTS = (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error)

# Without a handler, logging prints tifffile's complaints. What matters in them becomes `damage`.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_stack(path: Path) -> bool:
    """Tell whether a file is a TIFF of more than one frame."""
    with suppress(OSError, *_FAULTS), _open(path) as tiff:
        return tiff.pages.is_multipage or declared_count(tiff) > 1
    return False


def tiff_stack(path: Path) -> Stack:
    try:
        tiff = _open(path)
        try:
            stack = _stack(path, tiff)
        except BaseException:
            tiff.close()
            raise
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(f"{path}: not a readable TIFF file; copy or export it again") from error
    weakref.finalize(stack.read, tiff.close)
    return stack


def _open(path: Path) -> TiffFile:
    """Open this file alone: microscope metadata may name others, which tifffile would open."""
    return TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False)


def _stack(path: Path, tiff: TiffFile) -> Stack:
    first = tiff.pages.first
    declared = declared_count(tiff)
    if declared > 1 and first.is_final and len(tiff.pages) < declared:
        # ImageJ indexes only the first frame of a large stack, and a cut takes the index away.
        dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
        stack = raw_stack(path, first.dataoffsets[0], declared, first.shape, dtype)
    else:
        stack = _paged_stack(tiff)
    _refuse_several_clips(path, tiff, stack)
    orientation = Orientation.from_tag(first.tags.valueof("Orientation"))
    width, height = orientation.size(first.imagewidth, first.imagelength)
    shape = _as_shown(np.zeros((1,) * first.ndim, stack.dtype), first).shape
    channels = (first.samplesperpixel,) if "S" in first.axes else shape[2:]
    return replace(
        stack,
        shape=(height, width, *channels),
        read=lambda index: orientation.view(_as_shown(stack.read(index), first)),
        frame_rate=frame_rate(tiff),
    )


def _paged_stack(tiff: TiffFile) -> Stack:
    """Return the pages that are like the first and lie wholly inside the file."""
    first, file = tiff.pages.first, tiff.filehandle
    numbers, others, cut = [], 0, _index_is_cut(tiff)
    for number in range(len(tiff.pages)):
        try:
            page = tiff.pages.get(number)
            end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
        except _FAULTS:
            end = file.size + 1
        if end > file.size:
            cut = True
        elif (page.shape, page.dtype) == (first.shape, first.dtype):
            numbers.append(number)
        elif not page.aspage().is_reduced:
            others += 1
    lock = threading.Lock()

    def read(index: int) -> Pixels:
        try:
            with lock:
                return tiff.pages.get(numbers[index]).asarray(maxworkers=1).reshape(first.shape)
        except (OSError, *_FAULTS) as error:
            raise UnreadableFrameError(f"page {numbers[index] + 1}") from error

    return Stack(
        len(numbers),
        first.shape,
        np.dtype(first.dtype),
        read,
        damage="it is cut short" if cut else None,
        note=f"left out {others} pages of another size or type" if others else None,
    )


def _index_is_cut(tiff: TiffFile) -> bool:
    """Each page points to the next, and the last page of a whole file points to 0."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)


def _refuse_several_clips(path: Path, tiff: TiffFile, stack: Stack) -> None:
    """Channels, planes or stage positions would pass for one clip that flickers or jumps."""
    if stack.damage and ".ome." in path.name.lower() and not tiff.is_ome:
        raise InputError(
            f"{path}: is cut short of the metadata that tells its channels apart; copy it again, "
            "or take .ome out of its name if it has one channel, plane and position"
        )
    series = declared_series(tiff)
    goes_on = stack.count > math.prod(series[0]) and (tiff.is_ome or tiff.is_shaped)
    # Series of one frame each are a clip that was written page by page.
    if any(series) and (goes_on or (stack.damage and len(series) > 1)):
        raise InputError(
            f"{path}: has several series, such as stage positions; "
            "save one of them as a stack of its own"
        )
    lengths = series[0]
    # Grouping pages that were written one by one is slow and tells nothing.
    if not stack.damage and not (tiff.is_shaped and declared_count(tiff) == 1):
        sizes = zip(tiff.series[0].shape, tiff.series[0].axes, strict=True)
        lengths = [size for size, axis in sizes if size > 1 and axis not in "YXS"]
    if len(lengths) > 1:
        raise InputError(
            f"{path}: has several channels or planes ({'×'.join(map(str, lengths))} images); "
            "save one of them as a stack of its own"
        )


def _as_shown(pixels: Pixels, first: TiffPage) -> Pixels:
    """Put channels last and undo a palette, unless it is only ImageJ's way to show numbers."""
    if first.axes == "SYX":
        return np.moveaxis(pixels, 0, -1)
    if first.is_imagej:
        return pixels
    if first.photometric == PHOTOMETRIC.PALETTE and first.colormap is not None:
        shown: Pixels = (first.colormap.T >> 8).astype(pixels.dtype)[pixels]
        return shown
    inverted = first.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu"
    return ~pixels if inverted else pixels
