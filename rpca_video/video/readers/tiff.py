"""TIFF stacks, however they were written: at once, page by page, or by ImageJ."""

from __future__ import annotations

import json
import logging
import math
import struct
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from rpca_video.errors import InputError, RpcaVideoError
from rpca_video.frames import Pixels
from rpca_video.video.calibration import Calibration
from rpca_video.video.geometry import Orientation
from rpca_video.video.readers.reader import choose_channel
from rpca_video.video.readers.stack import Stack, UnreadableFrameError, raw_stack

# tifffile raises ValueErrors and its codecs RuntimeErrors; the rest come from senseless tags.
_FAULTS = (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error)

# Without a handler, logging prints tifffile's complaints. What matters in them becomes `damage`.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_stack(path: Path) -> bool:
    """Tell whether a file is a TIFF of more than one frame."""
    with suppress(OSError, *_FAULTS), _open(path) as tiff:
        return tiff.pages.is_multipage or _declared_count(tiff) > 1
    return False


def tiff_channels(path: Path) -> list[int]:
    """Return the numbers, from 1, of the channels that take turns in a file; else none."""
    with suppress(OSError, *_FAULTS), _open(path) as tiff:
        if any(len(lengths) > 1 for lengths in _declared_series(tiff)):
            return list(_channel_pages(tiff, _all_pages(tiff)))
    return []


def tiff_stack(path: Path, channel: int | None = None) -> Stack:
    """Open a stack, or one of its `tiff_channels`."""
    try:
        tiff = _open(path)
        try:
            stack = _stack(path, tiff, channel)
        except BaseException:
            tiff.close()
            raise
    except RpcaVideoError:
        raise
    except _FAULTS as error:
        raise InputError(f"{path}: not a readable TIFF file; copy or export it again") from error
    weakref.finalize(stack.read, tiff.close)
    return stack


def _open(path: Path) -> TiffFile:
    """Open this file alone: microscope metadata may name others, which tifffile would open."""
    return TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False)


def _stack(path: Path, tiff: TiffFile, channel: int | None) -> Stack:
    first, stack = tiff.pages.first, _all_pages(tiff)
    channels = _channel_pages(tiff, stack)
    _refuse_several_clips(path, tiff, stack, has_channels=bool(channels))
    pages = choose_channel(path, channels or {1: range(stack.count)}, channel)
    orientation = Orientation.from_tag(first.tags.valueof("Orientation"))
    width, height = orientation.size(first.imagewidth, first.imagelength)
    shape = _as_shown(np.zeros((1,) * first.ndim, stack.dtype), first).shape
    samples = (first.samplesperpixel,) if "S" in first.axes else shape[2:]
    calibration = _calibration(tiff)
    return replace(
        stack,
        count=len(pages),
        shape=(height, width, *samples),
        read=lambda index: orientation.view(_as_shown(stack.read(pages[index]), first)),
        calibration=calibration.transposed() if orientation.transpose else calibration,
    )


def _all_pages(tiff: TiffFile) -> Stack:
    first, declared = tiff.pages.first, _declared_count(tiff)
    if declared > 1 and first.is_final and len(tiff.pages) < declared:
        # ImageJ indexes only the first frame of a large stack, and a cut takes the index away.
        dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
        path = Path(tiff.filehandle.path)
        return raw_stack(path, first.dataoffsets[0], declared, first.shape, dtype)
    return _paged_stack(tiff)


def _channel_pages(tiff: TiffFile, stack: Stack) -> dict[int, Sequence[int]]:
    """Return each channel's pages, if the file has an axis of channels and one other.

    Channels alone are taken for frames: that is how tifffile labels a plain stack for ImageJ.
    """
    if len(_declared_series(tiff)[0]) != 2:
        return {}
    if tiff.is_imagej and not tiff.is_ome:  # They always take turns, also in a file that is cut.
        count = int((tiff.imagej_metadata or {}).get("channels", 1))
        return {each + 1: range(each, stack.count, count) for each in range(count) if count > 1}
    if stack.damage or stack.note or "C" not in (series := tiff.series[0]).axes[:2]:
        return {}
    # OME may store its pages in any order, and leave some of them to other files.
    stored = [-1 if page is None else page.index for page in series] if tiff.is_ome else None
    pages = np.reshape(stored or np.arange(math.prod(series.shape[:2])), series.shape[:2])
    rows = enumerate(pages if series.axes[0] == "C" else pages.T, 1)
    return {number: row[row >= 0].tolist() for number, row in rows if row.max() >= 0}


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


def _refuse_several_clips(path: Path, tiff: TiffFile, stack: Stack, *, has_channels: bool) -> None:
    """Planes or stage positions would pass for one clip that flickers or jumps."""
    if stack.damage and ".ome." in path.name.lower() and not tiff.is_ome:
        raise InputError(
            f"{path}: is cut short of the metadata that tells its channels apart; copy it again, "
            "or take .ome out of its name if it has one channel, plane and position"
        )
    series = _declared_series(tiff)
    goes_on = stack.count > math.prod(series[0]) and (tiff.is_ome or tiff.is_shaped)
    # Series of one frame each are a clip that was written page by page.
    if any(series) and (goes_on or (stack.damage and len(series) > 1)):
        raise InputError(
            f"{path}: has several series, such as stage positions; "
            "save one of them as a stack of its own"
        )
    lengths = series[0]
    # Grouping pages that were written one by one is slow and tells nothing.
    if not stack.damage and not (tiff.is_shaped and _declared_count(tiff) == 1):
        sizes = zip(tiff.series[0].shape, tiff.series[0].axes, strict=True)
        lengths = [size for size, axis in sizes if size > 1 and axis not in "YXS"]
    if len(lengths) > 1 + has_channels:
        raise InputError(
            f"{path}: has several channels or planes ({'×'.join(map(str, lengths))} images); "
            "project the planes, or save one of them as a stack of its own"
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


def _declared_count(tiff: TiffFile) -> int:
    """Return the number of frames that ImageJ or tifffile promises on the first page."""
    if shape := _shaped(tiff):
        return int(math.prod(shape) // tiff.pages.first.size)
    return int((tiff.imagej_metadata or {}).get("images", 1))


def _declared_series(tiff: TiffFile) -> list[list[int]]:
    """Return, for each series that the first page describes, the lengths of its axes of pages.

    Axes of length 1 are left out. Unlike `tiff.series`, this holds for a file that is cut short.
    """
    first = tiff.pages.first
    if images := _ome_pixels(tiff):
        series = [
            [int(image.get("SizeT", 1)), int(image.get("SizeZ", 1)), _ome_channels(image)]
            for image in images
        ]
    elif shape := _shaped(tiff):
        long_axes = [length for length in shape if length > 1]
        series = [long_axes[: len(long_axes) - sum(length > 1 for length in first.shape)]]
    else:
        imagej = tiff.imagej_metadata or {}
        series = [[int(imagej.get(axis, 1)) for axis in ("frames", "slices", "channels")]]
    return [[length for length in lengths if length > 1] for lengths in series]


def _calibration(tiff: TiffFile) -> Calibration:
    """Micro-Manager writes both kinds of metadata, and either may have what the other lacks."""
    tags = tiff.pages.first.tags
    across, down = (tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution"))
    per_unit = across[0] / (across[1] or 1), down[0] / (down[1] or 1)
    imagej = Calibration.from_imagej(tiff.imagej_metadata or {}, per_unit)
    ome = Calibration.from_ome(next((image.attrib for image in _ome_pixels(tiff)), {}))
    return Calibration(imagej.pixel or ome.pixel, imagej.interval or ome.interval)


def _shaped(tiff: TiffFile) -> list[int]:
    description = tiff.pages.first.shaped_description or ""
    return list(json.loads(description)["shape"]) if description.startswith("{") else []


def _ome_pixels(tiff: TiffFile) -> list[ElementTree.Element]:
    try:
        return ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")
    except ElementTree.ParseError:
        return []


def _ome_channels(image: ElementTree.Element) -> int:
    """OME counts the three samples of an RGB page as three channels."""
    channel = image.find("{*}Channel")
    samples = 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    return int(image.get("SizeC", 1)) // samples
