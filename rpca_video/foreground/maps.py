"""The network's feature maps, in 16-bit fixed point.

A map is int32 (channels / 2, height + 2, width + 2), with a border of zeros. Each entry is a pair
of `compute.simd`, and holds two neighbouring channels.
"""

from __future__ import annotations

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.compute.simd import LANES
from rpca_video.frames import Pixels

ONE = 256  # Rounding to this moves log-odds by a few hundredths.
LIMIT = 2**13 - 1  # Of a stored value, so that no sum of the network's can overflow.


@kernel
def empty_map(pairs: int, height: int, width: int) -> Pixels:
    """The sizes include the border. A vector may be read from any entry, even the last."""
    size = pairs * height * width
    return np.empty(size + LANES, np.int32)[:size].reshape(pairs, height, width)


@kernel
def clear_border(features: Pixels, rows: int, columns: int) -> None:
    """Set all to 0 but this many rows and columns within the border."""
    pairs, height, width = features.shape
    for k in range(pairs):
        for y in range(height):
            features[k, y, 0] = 0
            for x in range(columns + 1 if 0 < y <= rows else 0, width):
                features[k, y, x] = 0


@kernel
def pair(first: np.float32, second: np.float32) -> np.int32:
    low, high = np.rint(first * np.float32(ONE)), np.rint(second * np.float32(ONE))
    return np.int32(np.int32(low) & 0xFFFF | np.int32(high) << 16)


def channels(features: Pixels) -> Pixels:
    """Return a map's values without the border, as float32 (channels, height, width)."""
    halves = np.stack([features.astype(np.int16), features >> 16], axis=1)
    return halves.reshape(-1, *features.shape[1:])[:, 1:-1, 1:-1].astype(np.float32) / ONE
