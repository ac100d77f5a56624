"""Enlarges a mask from the working grid, placing its outline by the frame's own pixels."""

from __future__ import annotations

import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels

CLEAR_DIFFERENCE = 25.0  # Levels. A cell's greatest difference is taken to be at least this.
LEAN = 0.95  # How far pixels may overrule the interpolated mask; at 1 they could cut it through.


def upsample_mask(grid: Grid, mask: Pixels, frame: Pixels, background: Pixels) -> Mask:
    """Return the full-size mask, given the grid's as uint8 and two frames in the clip's layout."""
    if grid.factor == 1:
        return mask.view(np.bool_)
    layout = grid.layout
    out = np.zeros((layout.height, layout.width), np.uint8)
    seen, kept = (layout.planes(each)[0].reshape(len(out), -1) for each in (frame, background))
    clear = CLEAR_DIFFERENCE * layout.level * grid.interleaved
    _draw_cells(mask, seen, kept, (0,) * grid.factor, (0,) * grid.interleaved, clear, out)
    return out.view(np.bool_)


@kernel
def _draw_cells(
    mask: Pixels,
    seen: Pixels,
    kept: Pixels,
    box: tuple[int, ...],
    pixel: tuple[int, ...],
    clear: float,
    out: Pixels,
) -> None:
    """Near the outline, a pixel leans to foreground if it differs by over half the cell's most.

    The frames are (rows, columns * channels). A cell's side and the channels are the lengths of
    `box` and `pixel`, which makes them constants that the compiler unrolls.
    """
    side, channels, (height, width), (rows, columns) = len(box), len(pixel), out.shape, mask.shape
    threshold, differences = np.float32(0.5 + LEAN / 2), np.empty((side, side), np.float32)
    counts = np.empty(columns + 2, np.uint8)  # Of masked cells in a column, in three rows.
    for row in range(rows):
        above, below, top, found = max(row - 1, 0), min(row + 1, rows - 1), row * side, np.uint8(0)
        for x in range(columns):
            counts[x + 1] = mask[above, x] + mask[row, x] + mask[below, x]
            found |= counts[x + 1]
        if not found:
            continue
        counts[0], counts[-1] = counts[1], counts[-2]
        for y in range(top, min(top + side, height)):
            for x in range(width // side):
                for k in range(side):
                    out[y, x * side + k] = mask[row, x]
            for x in range(width // side * side, width):
                out[y, x] = mask[row, -1]
        for column in range(columns):
            if not 0 < counts[column] + counts[column + 1] + counts[column + 2] < 9:
                continue
            west, east, left = max(column - 1, 0), min(column + 1, columns - 1), column * side
            most = np.float32(clear)
            for y in range(side):
                for x in range(side):
                    i, j = np.uint64(min(top + y, height - 1)), min(left + x, width - 1) * channels
                    total = np.float32(0)
                    for k in range(channels):
                        total += abs(
                            np.float32(seen[i, np.uint64(j + k)])
                            - np.float32(kept[i, np.uint64(j + k)])
                        )
                    differences[y, x], most = total, max(most, total)
            weight = np.float32(LEAN) / most
            for y in range(min(side, height - top)):
                down = np.float32((y + 0.5) / side - 0.5)  # From the cell's centre, in cells.
                other, far = above if down < 0 else below, abs(down)
                near = np.float32(1) - far
                before = near * mask[row, west] + far * mask[other, west]
                middle = near * mask[row, column] + far * mask[other, column]
                after = near * mask[row, east] + far * mask[other, east]
                for x in range(side):
                    across = np.float32((x + 0.5) / side - 0.5)
                    share = middle + abs(across) * ((before if across < 0 else after) - middle)
                    if left + x < width:
                        out[np.uint64(top + y), np.uint64(left + x)] = (
                            share + weight * differences[y, x] > threshold
                        )
