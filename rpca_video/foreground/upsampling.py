"""Enlarges a mask from the working grid, placing its outline by the frame's own pixels."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels

CLEAR_DIFFERENCE = 25.0  # Levels. A cell's greatest difference is taken to be at least this.
LEAN = 0.95  # How far pixels may overrule the interpolated mask; at 1 they could cut it through.
_SQUARE = np.ones((3, 3), np.uint8)


def upsample_mask(grid: Grid, mask: Pixels, frame: Pixels, background: Pixels) -> Mask:
    """Return the full-size mask, given the grid's as uint8 and two frames in the clip's layout."""
    if grid.factor == 1:
        return mask.view(np.bool_)
    layout = grid.layout
    out = np.zeros((layout.height, layout.width), np.uint8)
    shape = *out.shape, grid.interleaved
    seen, kept = (layout.planes(picture)[0].reshape(shape) for picture in (frame, background))
    kinds = cv2.dilate(mask, _SQUARE) + cv2.erode(mask, _SQUARE)  # 0 outside, 1 near it, 2 inside.
    cells = cv2.findNonZero(kinds)
    if cells is not None:
        padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.float32)
        clear = CLEAR_DIFFERENCE * grid.layout.level * grid.interleaved
        _draw_cells(cells.reshape(-1, 2), kinds, padded, seen, kept, (0,) * grid.factor, clear, out)
    return out.view(np.bool_)


@kernel
def _draw_cells(
    cells: Pixels,
    kinds: Pixels,
    padded: Pixels,
    seen: Pixels,
    kept: Pixels,
    box: tuple[int, ...],
    clear: float,
    out: Pixels,
) -> None:
    """Near the outline, a pixel leans to foreground if it differs by over half the cell's most."""
    side = len(box)
    height, width, channels = seen.shape
    threshold = np.float32(0.5 + LEAN / 2)
    differences = np.empty((side, side), np.float32)
    reaches = np.empty(side, np.float32)  # From a cell's centre, in cells.
    for x in range(side):
        reaches[x] = (x + 0.5) / side - 0.5
    for cell in range(len(cells)):
        column, row = cells[cell, 0], cells[cell, 1]
        top, left = row * side, column * side
        tall, wide = min(side, height - top), min(side, width - left)
        if kinds[row, column] == 2:
            for y in range(tall):
                line = out[top + y, left:]
                for x in range(wide):
                    line[x] = 1
            continue
        most = np.float32(clear)
        for y in range(tall):
            a, b = seen[top + y, left:], kept[top + y, left:]
            for x in range(wide):
                total = np.float32(0)
                for channel in range(channels):
                    total += abs(np.float32(a[x, channel]) - np.float32(b[x, channel]))
                differences[y, x] = total
                most = max(most, total)
        near, weight = padded[row:, column:], np.float32(LEAN) / most
        for y in range(tall):
            down = reaches[y]
            other = 0 if down < 0 else 2
            west = near[1, 0] + abs(down) * (near[other, 0] - near[1, 0])
            middle = near[1, 1] + abs(down) * (near[other, 1] - near[1, 1])
            east = near[1, 2] + abs(down) * (near[other, 2] - near[1, 2])
            line = out[top + y, left:]
            for x in range(wide):
                across = reaches[x]
                share = middle + abs(across) * ((west if across < 0 else east) - middle)
                line[x] = share + weight * differences[y, x] > threshold
