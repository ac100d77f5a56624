"""The connected parts of a mask. They are found on a grid of cells, and measured in pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.compute.sampling import thinned
from rpca_video.frames import Layout, Mask, Pixels

SAMPLED_CELLS = 32  # Enough for a blob's mean colour, and for the share of it that overlaps.


class Blob(NamedTuple):
    """Some of a mask's pixels. A place is x + iy, so that `abs` of a difference is a distance."""

    cells: Pixels  # (count, 2): column and row.
    centre: complex
    area: int
    left: int
    top: int
    right: int  # Excluded, like `bottom`.
    bottom: int

    @property
    def size(self) -> float:
        return float(self.area**0.5)

    @property
    def sample(self) -> Pixels:
        return self.cells[thinned(len(self.cells), SAMPLED_CELLS)]

    def gap_to(self, other: Blob) -> int:
        """Return the pixels between the two boxes; 0 or less if they touch."""
        across = max(self.left - other.right, other.left - self.right)
        return max(across, self.top - other.bottom, other.top - self.bottom)


class Boxes:
    """Finds a blob's neighbours among many, as in a view full of particles."""

    def __init__(self, blobs: Sequence[Blob]) -> None:
        edges = [(blob.left, blob.top, -blob.right, -blob.bottom) for blob in blobs]
        self._edges = np.reshape(edges, (-1, 4)).T.copy()

    def near(self, blob: Blob, gap: float) -> list[int]:
        """Return the indices of those that are at most `gap` pixels from it."""
        limits = np.array([[blob.right], [blob.bottom], [-blob.left], [-blob.top]]) + gap
        return list(np.flatnonzero((self._edges <= limits).all(axis=0)).tolist())


class Colours:
    """Looks up a frame's colours by cell, in levels of 255."""

    def __init__(self, pixels: Pixels, grid: Grid) -> None:
        self._pixels, self._layout, self._side = pixels, grid.layout, grid.factor

    def at(self, cells: Pixels) -> Pixels:
        """Return (count, channels), as float32. Chroma is doubled, to differ about as RGB does."""
        layout = self._layout
        last = layout.width - 1, layout.height - 1
        x, y = np.minimum(cells * self._side + self._side // 2, last).T
        image, *chroma = layout.planes(self._pixels)
        values = np.column_stack([image[y, x], *(2.0 * plane[y // 2, x // 2] for plane in chroma)])
        return np.asarray(np.nan_to_num(values / layout.level, copy=False), np.float32)


class Blobs:
    """The blobs of one frame."""

    def __init__(self, mask: Mask, pixels: Pixels, grid: Grid) -> None:
        self._mask = np.ascontiguousarray(mask).view(np.uint8)
        self.side, self.shape, self.colours = grid.factor, grid.shape, Colours(pixels, grid)
        cells = self._mask if self.side == 1 else _pool(self._mask, self.side)
        left, top, width, height = cv2.boundingRect(cells)
        self._origin = np.array([left, top], np.int32)
        window = cells[top : top + max(height, 1), left : left + max(width, 1)]
        count, self._labels = cv2.connectedComponents(window)
        members, ends = _sort_cells(self._labels, count, left, top)
        self.all = [self.of(members[ends[i] : ends[i + 1]]) for i in range(count - 1)]

    def of(self, cells: Pixels) -> Blob:
        """Measure the mask in these cells, of which at least one has some of it."""
        x, y, *extent = _measure(cells, self._mask, self.side)
        return Blob(cells, complex(x, y), *extent)

    def union(self, parts: Sequence[Blob]) -> Blob:
        return parts[0] if len(parts) == 1 else self.of(np.vstack([part.cells for part in parts]))

    def overlaps(self, blob: Blob, move: complex) -> Pixels:
        """Return the share of an earlier blob, moved by some pixels, that lies on each of `all`."""
        across, down = (round(each / self.side) for each in (move.real, move.imag))
        left, top = self._origin.tolist()
        return _shares(blob.sample, across - left, down - top, self._labels, len(self.all))


def touches_border(blob: Blob, layout: Layout) -> bool:
    return min(blob.left, blob.top, layout.width - blob.right, layout.height - blob.bottom) <= 0


@kernel
def _pool(mask: Pixels, side: int) -> Pixels:
    """Return 1 for each cell that has any of the mask."""
    height, width = mask.shape
    cells = np.zeros((-(-height // side), -(-width // side)), np.uint8)
    for y in range(height):
        line, some = mask[y], np.uint8(0)
        for x in range(width):
            some |= line[x]
        if some:
            for x in range(width):
                if line[x]:
                    cells[y // side, x // side] = 1
    return cells


@brief_kernel
def _sort_cells(labels: Pixels, count: int, left: int, top: int) -> tuple[Pixels, Pixels]:
    """Return the labelled cells, label by label, and where each label's end."""
    ends = np.zeros(count + 1, np.int64)
    for label in labels.ravel():
        if label:
            ends[label + 1] += 1
    for label in range(count):
        ends[label + 1] += ends[label]
    cells = np.empty((ends[count], 2), np.int32)
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label:
                cells[ends[label], 0], cells[ends[label], 1] = left + x, top + y
                ends[label] += 1
    return cells, ends


@brief_kernel
def _measure(
    cells: Pixels, mask: Pixels, side: int
) -> tuple[float, float, int, int, int, int, int]:
    height, width = mask.shape
    across, down, area, left, top, right, bottom = 0, 0, 0, width, height, 0, 0
    for i in range(len(cells)):
        for y in range(cells[i, 1] * side, min((cells[i, 1] + 1) * side, height)):
            for x in range(cells[i, 0] * side, min((cells[i, 0] + 1) * side, width)):
                if mask[y, x]:
                    across, down, area = across + x, down + y, area + 1
                    left, right = min(left, x), max(right, x + 1)
                    top, bottom = min(top, y), max(bottom, y + 1)
    return across / area, down / area, area, left, top, right, bottom


@brief_kernel
def _shares(cells: Pixels, across: int, down: int, labels: Pixels, count: int) -> Pixels:
    shares = np.zeros(count)
    for i in range(len(cells)):
        x, y = cells[i, 0] + across, cells[i, 1] + down
        if 0 <= x < labels.shape[1] and 0 <= y < len(labels) and labels[y, x]:
            shares[labels[y, x] - 1] += 1 / len(cells)
    return shares
