"""Colour tags, and the conversions between YUV and RGB that depend on them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from rpca_video.compute.threads import picture_threads
from rpca_video.frames import OPENCV_DEPTHS, UINT8, Layout, Pixels

LIMITED_LEVELS = 16.0, 235.0
FULL_LEVELS = 0.0, 255.0
NEUTRAL_CHROMA = 128
LIMITED_CHROMA_SPAN = 224

# Code points of ITU-T H.273, which FFmpeg uses too.
RGB_MATRIX = 0
UNSPECIFIED = 2
_BT709_MATRIX = _BT709_PRIMARIES = 1
_BT601_MATRIX = 6
_SRGB_TRANSFER = 13
_MATRICES = {
    _BT709_MATRIX: Colorspace.ITU709,
    4: Colorspace.FCC,
    5: Colorspace.ITU601,
    _BT601_MATRIX: Colorspace.ITU601,
    7: Colorspace.SMPTE240M,
    9: Colorspace.BT2020,
}
# The shares of red and blue in luma.
_LUMA_SHARES = {
    Colorspace.ITU709: (0.2126, 0.0722),
    Colorspace.FCC: (0.3, 0.11),
    Colorspace.ITU601: (0.299, 0.114),
    Colorspace.SMPTE240M: (0.212, 0.087),
    Colorspace.BT2020: (0.2627, 0.0593),
}
# Players take untagged video for HD, and so for BT.709, beyond either of these. It is mpv's rule.
_WIDEST_SD, _TALLEST_SD = 1279, 576
# The scaler's default rounding darkens every conversion by about one level.
_ACCURATE = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP


@dataclass(frozen=True)
class Colour:
    """How a clip's samples stand for colours. The defaults describe sRGB pictures.

    They get the BT.601 matrix in a video because programs that ignore tags assume it.
    """

    matrix: int = _BT601_MATRIX
    primaries: int = _BT709_PRIMARIES
    transfer: int = _SRGB_TRANSFER

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Colour:
        """The matrix is always stated, so that outputs of another size keep their colours.

        JPEG is BT.601 at any size, and its decoder says so.
        """
        matrix = frame.colorspace
        if matrix == UNSPECIFIED and (frame.width > _WIDEST_SD or frame.height > _TALLEST_SD):
            matrix = _BT709_MATRIX
        if matrix not in _MATRICES or frame.format.is_rgb or frame.format.has_palette:
            matrix = _BT601_MATRIX
        return cls(matrix, frame.color_primaries, frame.color_trc)


def is_full_range(frame: av.VideoFrame) -> bool:
    if frame.format.name.startswith(("yuv", "nv", "uyvy", "yuyv", "p0", "p2")):
        return frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
    return True


def range_tag(full: bool) -> ColorRange:
    return ColorRange.JPEG if full else ColorRange.MPEG


def reformat(
    frame: av.VideoFrame,
    pixel_format: str,
    colour: Colour,
    *,
    full_range: bool = True,
    size: tuple[int, int] | None = None,
) -> av.VideoFrame:
    """Return the frame in another pixel format, range and (width, height)."""
    width, height = size or (frame.width, frame.height)
    method = Interpolation.AREA if width < frame.width else Interpolation.BICUBIC
    if (width, height) == (frame.width, frame.height):  # Only the colour planes are resampled.
        method = Interpolation.BILINEAR
    return frame.reformat(
        width,
        height,
        pixel_format,
        src_colorspace=_MATRICES[colour.matrix],
        dst_colorspace=_MATRICES[colour.matrix],
        src_color_range=range_tag(is_full_range(frame)),
        dst_color_range=range_tag(full_range),
        interpolation=method | _ACCURATE,
        threads=picture_threads(),
    )


def yuv_to_rgb(pixels: Pixels, layout: Layout, colour: Colour) -> Pixels:
    """Turn a "yuv420" frame into RGB from 0 to 255: unrounded if it is float32, else 8-bit."""
    if pixels.dtype.kind == "f":
        return _unrounded_rgb(pixels, layout, colour)
    frame = av.VideoFrame.from_ndarray(pixels, "yuv420p")
    frame.color_range = range_tag(layout.black == 0)
    return np.ascontiguousarray(reformat(frame, "rgb24", colour).to_ndarray())


def _unrounded_rgb(pixels: Pixels, layout: Layout, colour: Colour) -> Pixels:
    """FFmpeg has no YUV format of floats."""
    red, blue = _LUMA_SHARES[_MATRICES[colour.matrix]]
    shares = np.array([red, 1 - red - blue, blue])
    differences = (np.eye(3)[[2, 0]] - shares) / [[2 - 2 * blue], [2 - 2 * red]]
    span = LIMITED_CHROMA_SPAN if layout.black else 255
    to_rgb = np.linalg.inv(np.vstack([shares * layout.level, differences * span / 255]))
    offset = -to_rgb @ [layout.black, NEUTRAL_CHROMA, NEUTRAL_CHROMA]
    luma, *chroma = layout.planes(pixels)
    planes = cv2.merge([luma, *(cv2.resize(plane, luma.shape[::-1]) for plane in chroma)])
    rgb: Pixels = cv2.transform(planes, np.column_stack([to_rgb, offset]))
    return rgb.clip(*FULL_LEVELS, out=rgb)


def rgb_to_yuv(pixels: Pixels, layout: Layout, colour: Colour) -> Pixels:
    """Turn 8-bit RGB into a frame of the "yuv420" `layout`."""
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
    return reformat(frame, "yuv420p", colour, full_range=layout.black == 0).to_ndarray()


def rgb8(layout: Layout) -> Layout:
    return Layout("rgb", layout.width, layout.height, UINT8)


def unpacked(layout: Layout) -> Layout:
    """Return the layout itself, or 8-bit RGB in place of "yuv420"."""
    return rgb8(layout) if layout.kind == "yuv420" else layout


def convert(pixels: Pixels, layout: Layout, target: Layout, colour: Colour) -> Pixels:
    """Return the frame in the target's kind, type and levels; itself if nothing differs."""
    if layout == target:
        return pixels
    if layout.kind == "yuv420":
        if target.kind == "gray":
            return _relevel(pixels[: layout.height], layout, target)
        return convert(yuv_to_rgb(pixels, layout, colour), rgb8(layout), target, colour)
    if target.kind == "yuv420":
        if layout.kind == "rgb":
            return rgb_to_yuv(_relevel(pixels, layout, rgb8(layout)), target, colour)
        packed = np.full(target.shape, NEUTRAL_CHROMA, UINT8)
        packed[: target.height] = _relevel(pixels, layout, target)
        return packed
    if layout.kind != target.kind:
        code = cv2.COLOR_RGB2GRAY if target.kind == "gray" else cv2.COLOR_GRAY2RGB
        return convert(
            cv2.cvtColor(pixels, code), replace(layout, kind=target.kind), target, colour
        )
    return _relevel(pixels, layout, target)


def _relevel(pixels: Pixels, layout: Layout, target: Layout) -> Pixels:
    """Map black and white to the target's. Integers saturate, and show NaN as black."""
    if (layout.dtype, layout.black, layout.white) == (target.dtype, target.black, target.white):
        return pixels
    if layout.dtype.kind == "f" and target.dtype.kind != "f":
        pixels = np.fmin(np.fmax(pixels, layout.black), layout.white)
    gain = (target.white - target.black) / (layout.white - layout.black)
    offset = target.black - gain * layout.black
    return np.asarray(
        cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=OPENCV_DEPTHS[target.dtype])
    )
