"""A frame from one layout into another of the same size."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from rpca_video.clip import OPENCV_DEPTHS, UINT8, Layout, Pixels
from rpca_video.video.colour import NEUTRAL_CHROMA, Colour, rgb_to_yuv, yuv_to_rgb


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
