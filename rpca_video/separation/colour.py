"""Brightness and colour of frames in any layout."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.clip import OPENCV_DEPTHS, Layout, Pixels

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # Of red, green and blue (BT.601).


def luma(pixels: Pixels, layout: Layout) -> Pixels:
    """Return a frame's brightness, (height, width), in its own units."""
    return pixels @ LUMA_WEIGHTS if layout.kind == "rgb" else layout.planes(pixels)[0]


def to_layout_type(values: Pixels, layout: Layout) -> Pixels:
    """Return real values in the layout's data type, rounded and clipped if that is an integer."""
    if layout.dtype.kind == "f":
        return values.astype(layout.dtype)
    if values.dtype == layout.dtype:
        return values
    rows, depth = values.reshape(len(values), -1), OPENCV_DEPTHS[layout.dtype]
    return np.asarray(cv2.addWeighted(rows, 1, rows, 0, 0, dtype=depth)).reshape(values.shape)
