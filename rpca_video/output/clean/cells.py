"""A frame in cells of a few pixels, on which regions are found, and in tiles of a few cells."""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpca_video.background.grid import average_boxes
from rpca_video.frames import Layout, Mask, Pixels

TILE = 16  # Pixels. Larger than any grain, and small enough to lie on one surface.
FINE_CELL, COARSE_CELL = 4, 8  # Pixels,
MOST_FINE_PIXELS = 600_000  # for frames up to this size and beyond it.


class Cells:
    """There are enough cells to fill whole tiles, so the last may lie beyond the frame."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.side = FINE_CELL if layout.width * layout.height <= MOST_FINE_PIXELS else COARSE_CELL
        self.tiles = math.ceil(layout.height / TILE), math.ceil(layout.width / TILE)
        self.shape = self.tiles[0] * TILE // self.side, self.tiles[1] * TILE // self.side

    def means(self, pixels: Pixels) -> Pixels:
        """Return a frame's cells as (rows, columns, channels), in levels."""
        planes = [each for plane in self.layout.planes(pixels) for each in self._means(plane)]
        return np.atleast_3d(np.asarray(cv2.merge(planes)) / np.float32(self.layout.level))

    def brightness(self, values: Pixels) -> Pixels:
        """Return luma, or the green that stands for it, of (rows, columns, channels)."""
        return values[..., int(self.layout.kind == "rgb")]

    def touched(self, mask: Mask) -> Pixels:
        """Return 1 for the cells that hold any of the mask, as uint8."""
        return np.asarray(self._means(mask.view(np.uint8))[0] > 0).view(np.uint8)

    def tile_means(self, values: Pixels) -> Pixels:
        return np.asarray(cv2.resize(values, self.tiles[::-1], interpolation=cv2.INTER_AREA))

    def tiles_with(self, weights: Pixels) -> Mask:
        """Return the tiles that weights on the cells reach, once they are interpolated."""
        reached = cv2.dilate(weights, np.ones((3, 3), np.uint8))
        return self.tile_means(reached.astype(np.float32, copy=False)) > 0

    def texture(self, brightness: Pixels) -> Pixels:
        """Return each tile's detail, in levels."""
        return self.tile_means(np.abs(cv2.Laplacian(brightness, -1)))

    def _means(self, plane: Pixels) -> Pixels:
        return average_boxes(plane, self.side * len(plane) // self.layout.height, self.shape)
