"""The boxes around whatever differs from the background. Only they are worth scoring."""

from __future__ import annotations

import numpy as np

from rpca_video.background.grid import Image
from rpca_video.compute.jit import kernel
from rpca_video.frames import Pixels

# A pixel has changed if it differs by this many deviations, and by this share of the contrast.
# Where noise sets the limit, it passes in most cells, so that faint things are scored too.
CHANGE_DEVIATIONS, CHANGE_SHARE = 3.0, 0.1
CELL = 16  # Pixels. A box has whole cells, and one to spare around those with a change.
MIN_SIDE = 64  # Pixels. A smaller box is padded, or the coarsest map would be nothing but border.
WORTH_CUTTING = 0.7  # Several boxes must cost less than this share of the one around them all.

Box = tuple[int, int, int, int]  # Top, bottom, left and right; the second of each is outside it.


def changed_boxes(image: Image, background: Image, noise: Image, contrast: float) -> list[Box]:
    """Return boxes that do not overlap."""
    boxes = _find_boxes(image, background, noise, CHANGE_SHARE * contrast).tolist()
    if len(boxes) > 1:
        tops, bottoms, lefts, rights = zip(*boxes, strict=True)
        whole = min(tops), max(bottoms), min(lefts), max(rights)
        if sum(map(_cost, boxes)) > WORTH_CUTTING * _cost(whole):
            return [whole]
    return list(map(tuple, boxes))


def _cost(box: Box) -> int:
    top, bottom, left, right = box
    return max(bottom - top, MIN_SIDE) * max(right - left, MIN_SIDE)


@kernel
def _find_boxes(image: Image, background: Image, noise: Image, least: float) -> Pixels:
    """Cut along empty rows and columns of cells for as long as there are any (recursive XY-cut)."""
    _, height, width = image.shape
    cells = _changed_cells(image, background, noise, np.float32(least))
    boxes, done, count = np.zeros((cells.size + 1, 4), np.int64), 0, 1
    boxes[0, 1], boxes[0, 3] = cells.shape
    while done < count:
        box, settled = boxes[done], True
        for axis in range(2):
            first, end = 2 * axis, 2 * axis + 1
            while box[first] < box[end] and _is_empty(cells, box, axis, box[first]):
                box[first], settled = box[first] + 1, False
            gap = box[first]
            while gap < box[end] and not _is_empty(cells, box, axis, gap):
                gap += 1
            if gap < box[end]:
                for k in range(4):
                    boxes[count, k] = box[k]
                box[end], boxes[count, first], count, settled = gap, gap, count + 1, False
        if box[0] == box[1] or box[2] == box[3]:
            count -= 1
            for k in range(4):
                box[k] = boxes[count, k]
        elif settled:
            for k in range(4):
                box[k] = min(CELL * box[k], height if k < 2 else width)
            done += 1
    return boxes[:count]


@kernel
def _is_empty(cells: Pixels, box: Pixels, axis: int, line: int) -> bool:
    """Tell whether a row of the box, or a column for axis 1, has no marked cell."""
    for other in range(box[2 - 2 * axis], box[3 - 2 * axis]):
        if cells[other, line] if axis else cells[line, other]:
            return False
    return True


@kernel
def _changed_cells(image: Image, background: Image, noise: Image, least: np.float32) -> Pixels:
    """Mark each cell with a change, and its neighbours."""
    _, height, width = image.shape
    rows, columns = -(-height // CELL), -(-width // CELL)
    cells, changed = np.zeros((rows, columns), np.bool_), np.zeros(width, np.int32)
    multiple, floor = np.float32(CHANGE_DEVIATIONS**2), least * least
    for row in range(rows):
        for y in range(row * CELL, min(row * CELL + CELL, height)):
            for x in range(width):
                luma = image[0, y, x] - background[0, y, x]
                blue, red = (
                    image[1, y, x] - background[1, y, x],
                    image[2, y, x] - background[2, y, x],
                )
                changed[x] += (luma * luma > max(multiple * noise[0, y, x], floor)) | (
                    blue * blue + red * red > max(multiple * noise[1, y, x], floor)
                )
        for column in range(columns):
            count = 0
            for x in range(np.uint64(column * CELL), np.uint64(min(column * CELL + CELL, width))):
                count, changed[x] = count + changed[x], 0
            for y in range(max(row - 1, 0), min(row + 2, rows) if count else 0):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    cells[y, x] = True
    return cells
