"""From an output's name and format to its writer, and what each format can hold."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from rpca_video.compute.threads import batch_size
from rpca_video.errors import writing_to
from rpca_video.frames import UINT8, UINT16, Layout, Pixels
from rpca_video.video.colour import convert, rgb8, unpacked
from rpca_video.video.levels import WHITE_16, ContrastStretch
from rpca_video.video.source import Source
from rpca_video.video.writers.files import NpySink, PngSink, Prepare, TiffSink, write_png
from rpca_video.video.writers.movie import MovieSink, ffv1_sink, h264_sink, prores_sink
from rpca_video.video.writers.writer import ArrayWriter, FileSink, Writer

_SUFFIXES = {"mp4": ".mp4", "mkv": ".mkv", "png": "", "tiff": ".tiff"}


def open_writer(
    folder: Path,
    name: str,
    format: str,
    source: Source,
    layout: Layout,
    *,
    sound: bool = False,
    still: bool = False,
) -> Writer:
    """Open `name` in `folder` for frames in `layout`, with the source's clock and colours.

    A video begins with the first frame written. With `sound` it carries what the source has
    from that frame's time to the end of the last frame. An MP4 that is mostly `still` is encoded
    with less effort, which it does not need.
    """
    path = folder / (name + _SUFFIXES[format])
    sink: FileSink
    with writing_to(path):
        if format == "mp4":
            sink = h264_sink(path, source, layout, still=still)
        elif format == "mkv":
            target = _full_scale(layout) if layout.dtype.kind == "f" else layout
            sink = ffv1_sink(path, source, layout, target)
        elif format == "png":
            sink = PngSink(path, _converter(source, layout, _png_layout(source, layout)))
        else:
            sink = _tiff_sink(path, source, layout)
        if sound and isinstance(sink, MovieSink) and (soundtrack := source.soundtrack):
            sink.add_sound(soundtrack)
    if layout.dtype.kind == "f" and format in ("mkv", "png"):
        sink.warnings.append(
            f"{format} cannot hold {source.stored_dtype.name}: {layout.black:g} to "
            f"{layout.white:g} is stored as 0 to 65535; `separate --format tiff` keeps the values"
        )
    return Writer(sink, 1 if source.live else batch_size(layout.width, layout.height))


def open_cutout_writer(folder: Path, format: str, source: Source) -> Writer:
    """Open RGBA images for "png" and "tiff", else a ProRes 4444 movie named cutout.mov.

    It takes (channels + 1, height, width) in the source's type: gray, RGB or, for the movie
    only, Y, Cb and Cr; and then alpha, up to the type's greatest value or to 1.
    """
    layout = source.layout
    target = replace(_full_scale(layout), kind="rgb")
    opaque = 1.0 if layout.dtype.kind == "f" else np.iinfo(layout.dtype).max
    alpha = replace(layout, kind="gray", black=0.0, white=opaque)

    def rgba(planes: Pixels) -> Pixels:
        colour = convert(cv2.merge(list(planes[:-1])), layout, target, source.colour)
        opacity = convert(planes[-1], alpha, replace(target, kind="gray"), source.colour)
        return np.asarray(cv2.merge([colour, opacity]))

    path = folder / ("cutout" + (_SUFFIXES[format] if format in ("png", "tiff") else ".mov"))
    with writing_to(path):
        if format == "png":
            return Writer(PngSink(path, rgba))
        if format == "tiff":
            return Writer(TiffSink(path, rgba, source.calibration))
        return Writer(prores_sink(path, source, rgba))


def open_numbers_writer(folder: Path, name: str, source: Source) -> Writer:
    """Open a TIFF stack that stores frames as they are given, with the source's calibration."""
    path = folder / (name + _SUFFIXES["tiff"])
    with writing_to(path):
        return Writer(TiffSink(path, np.asarray, source.calibration))


def open_array_writer(path: Path, frame_shape: tuple[int, ...]) -> ArrayWriter:
    """Open a float32 .npy file that grows frame by frame."""
    with writing_to(path):
        return ArrayWriter(NpySink(path, frame_shape))


def write_still(path: Path, pixels: Pixels, source: Source) -> None:
    """Write one frame in the source's layout as a PNG to be looked at, of 16 bits if it is deep.

    Measurements are stretched for that, so a TIFF of the same name keeps their values.
    """
    layout = source.layout
    stretch = (
        ContrastStretch(layout.black, layout.white, layout.dtype)
        if source.levels_estimated
        else None
    )
    with writing_to(path):
        write_png(path, convert(pixels, layout, _full_scale(layout), source.colour), stretch)
        if stretch:
            with Writer(
                _tiff_sink(path.with_suffix(".tiff"), source, layout, still=True)
            ) as writer:
                writer.write(pixels, Fraction(0))


def to_rgb8(pixels: Pixels, source: Source) -> Pixels:
    """Return a frame in the source's layout as (height, width, 3) uint8, to be looked at."""
    return convert(pixels, source.layout, rgb8(source.layout), source.colour)


def _converter(source: Source, layout: Layout, target: Layout) -> Prepare:
    return partial(convert, layout=layout, target=target, colour=source.colour)


def _full_scale(layout: Layout) -> Layout:
    """Return the gray or RGB integers whose whole range spans the layout's black to white."""
    if layout.dtype == UINT8:
        return unpacked(layout)
    return replace(layout, dtype=UINT16, black=0.0, white=WHITE_16)


def _png_layout(source: Source, layout: Layout) -> Layout:
    """Stored 16-bit numbers are measurements and stay; a 10-bit video should look right."""
    return layout if layout.dtype == UINT16 and source.bit_depth == 16 else _full_scale(layout)


def _tiff_sink(path: Path, source: Source, layout: Layout, *, still: bool = False) -> TiffSink:
    calibration = replace(source.calibration, interval=None) if still else source.calibration
    return TiffSink(path, partial(_for_tiff, source=source, layout=layout), calibration)


def _for_tiff(pixels: Pixels, source: Source, layout: Layout) -> Pixels:
    if layout.dtype.kind == "f" and source.stored_dtype.kind in "iu":
        # Signed and wide integers travel as float32. Float64 holds their limits more closely.
        limits = np.iinfo(source.stored_dtype)
        whole = np.rint(np.nan_to_num(pixels).astype(np.float64))
        return whole.clip(limits.min, limits.max).astype(source.stored_dtype)
    return convert(pixels, layout, unpacked(layout), source.colour)
