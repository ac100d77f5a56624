"""The three kinds of video we write: H.264 to watch, FFV1 to keep, ProRes to edit."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from rpca_video.clip import UINT8, UINT16, Layout, Pixels
from rpca_video.errors import OutputError
from rpca_video.video.colour import LIMITED_LEVELS, RGB_MATRIX, Colour, reformat
from rpca_video.video.convert import convert
from rpca_video.video.fields import FieldOrder
from rpca_video.video.readers.reader import MAX_SIDE
from rpca_video.video.source import Source
from rpca_video.video.writers.movie import Encoding, MovieSink

# No B-frames: on a still view they cost a quarter of the time and save next to nothing, and at
# uneven frame times they make an MP4 state a wrong duration.
_H264_OPTIONS = {"preset": "veryfast", "crf": "20", "bf": "0"}
# The only preset at which two cores encode two 1080p videos at 30 frames/s and still separate
# them. It holds no frames back, and a key frame every 60 makes a recording quick to seek in.
_LIVE_H264_OPTIONS = _H264_OPTIONS | {"preset": "ultrafast", "tune": "zerolatency", "g": "60"}


def h264_sink(path: Path, source: Source, layout: Layout) -> MovieSink:
    extra_columns, extra_rows = layout.width % 2, layout.height % 2
    width, height = layout.width + extra_columns, layout.height + extra_rows
    if max(width, height) > MAX_SIDE:
        raise OutputError(f"{path}: {width}×{height} is too large for H.264; use format mkv")
    even = replace(layout, width=width, height=height)
    packed = Layout("yuv420", width, height, UINT8, *LIMITED_LEVELS)
    target = layout if layout.kind == "yuv420" else packed
    colour = _colour(source, layout)

    def prepare(pixels: Pixels) -> av.VideoFrame:
        if even != layout:
            padding = [(0, extra_rows), (0, extra_columns), (0, 0)]
            pixels = np.pad(pixels, padding[: pixels.ndim], mode="edge")
        return _wrap(convert(pixels, even, target, colour), "yuv420p")

    options = _LIVE_H264_OPTIONS if source.live else _H264_OPTIONS
    # Each field needs whole rows of chroma.
    fields = source.field_order if height % 4 == 0 else None
    if fields is FieldOrder.BOTTOM_FIRST:  # Or the stream's header would contradict its frames.
        options = options | {"x264-params": "bff=1"}
    full_range = target.black == 0
    encoding = Encoding("libx264", "yuv420p", width, height, colour, full_range, options, fields)
    sink = MovieSink(path, encoding, source, prepare)
    if even != layout:
        sink.warnings.append(
            f"H.264 needs even sizes: {layout.width}×{layout.height} is padded to {width}×{height}"
        )
    if fields != source.field_order:
        sink.warnings.append(
            f"H.264 cannot flag {height} rows as interlaced; `--format mkv` keeps the field order"
        )
    return sink


def ffv1_sink(path: Path, source: Source, layout: Layout, target: Layout) -> MovieSink:
    """`target` is the integer layout to store."""
    colour = _colour(source, layout)
    bits = min(source.bit_depth, 16) if layout.dtype == UINT16 else 16
    if target.dtype == UINT16:
        given = stored = f"{'gray' if target.kind == 'gray' else 'gbrp'}{bits}le"
    else:
        given = {"gray": "gray", "rgb": "rgb24", "yuv420": "yuv420p"}[target.kind]
        stored = "bgr0" if target.kind == "rgb" else given

    def prepare(pixels: Pixels) -> av.VideoFrame:
        pixels = convert(pixels, layout, target, colour)
        if target.dtype == UINT16:  # The encoder would wrap a larger value around.
            pixels = np.minimum(pixels, 2**bits - 1)
        frame = _wrap(pixels, given)
        return frame if given == stored else frame.reformat(format=stored, threads=1)

    tags = replace(colour, matrix=RGB_MATRIX) if target.kind == "rgb" else colour
    size, full_range = (layout.width, layout.height), target.black == 0
    encoding = Encoding("ffv1", stored, *size, tags, full_range, field_order=source.field_order)
    return MovieSink(path, encoding, source, prepare)


def prores_sink(path: Path, source: Source) -> MovieSink:
    """ProRes 4444 from RGBA frames of 8 or 16 bits."""
    stored = "yuva444p10le"

    def prepare(rgba: Pixels) -> av.VideoFrame:
        frame = _wrap(rgba, "rgba" if rgba.dtype == UINT8 else "rgba64le")
        return reformat(frame, stored, source.colour, full_range=False)

    width, height = source.layout.width, source.layout.height
    options = {"profile": "4"}  # 4444, the first with alpha.
    codec = "prores_ks" if width % 2 else "prores_aw"  # The faster one refuses odd widths.
    encoding = Encoding(
        codec, stored, width, height, source.colour, False, options, source.field_order
    )
    return MovieSink(path, encoding, source, prepare)


def _colour(source: Source, layout: Layout) -> Colour:
    """A mask is no picture of the scene: with HDR tags its white would be blinding."""
    is_mask = layout.kind == "gray" and layout.dtype == UINT8 and layout != source.layout
    return Colour() if is_mask else source.colour


def _wrap(pixels: Pixels, pixel_format: str) -> av.VideoFrame:
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), pixel_format)
