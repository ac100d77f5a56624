"""Brightness and colour of frames in any layout."""

from __future__ import annotations

import numpy as np

from rpca_video.clip import Layout, Pixels

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # Of red, green and blue (BT.601).


def luma(pixels: Pixels, layout: Layout) -> Pixels:
    """Return a frame's brightness, (height, width), in its own units."""
    return pixels @ LUMA_WEIGHTS if layout.kind == "rgb" else layout.planes(pixels)[0]


def to_layout_type(values: Pixels, layout: Layout) -> Pixels:
    """Return real values in the layout's data type, rounded and clipped if that is an integer."""
    if layout.dtype.kind == "f":
        return values.astype(layout.dtype)
    limits = np.iinfo(layout.dtype)
    return np.asarray(np.rint(values).clip(limits.min, limits.max), layout.dtype)
