"""The cues that tell an object from its background, from light, and from the scene's own motion.

Each is scaled by the pixel's noise or the scene's contrast, and compressed to a few units. The
network in `foreground.network` weighs them. To add a cue, name it in `CUES`, give it its row in
`_measure_row`, and fit the weights again.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import Image
from rpca_video.compute.jit import kernel
from rpca_video.frames import PEDESTAL, Pixels

CUES = (
    # The first three also place the outline, so they are kept at the grid's full size.
    "change of brightness over noise",
    "change of brightness over contrast",
    "change of colour over contrast",  # After what a change of light explains.
    "change of colour over noise",
    "signed change over noise",
    "signed change over contrast",
    "ratio of brightness",
    "change of gradient",
    "agreement of gradients",  # Light keeps the texture beneath it, and an object hides it.
    "gain of gradient",  # An object brings an outline; a ghost and a blur lose one.
    "change beyond the neighbours",  # Shake, sway and blur only mix values that are nearby.
    "texture of the background",
    "brightness of the background",
)
OUTLINE_CUES, CUE_COUNT = 3, len(CUES)
LARGEST = 4.5  # Of a cue. The network has seen few that are larger, and would guess.
CONTRAST_STEPS = 8.0  # A cue's unit is the scene's contrast divided by this.
# A pixel has changed if it differs by this many deviations, and by this share of the contrast.
CHANGE_DEVIATIONS, CHANGE_SHARE = 3.5, 0.1
VIVID_LEVELS, VIVID_DEVIATIONS, VIVID_WEIGHT = 30.0, 8.0, 5.0
CELL = 32  # Pixels across the network's coarsest cell. A window has whole cells, and one to spare.

Window = tuple[slice, slice]


class Cues(NamedTuple):
    outline: Pixels  # (OUTLINE_CUES, height, width)
    pooled: Pixels  # All cues and then the context, at half size, with a border of zeros.
    prior: Pixels  # Added to the network's weight on the last outline cue, at half size.


def changed_window(image: Image, background: Image, noise: Image, contrast: float) -> Window | None:
    """Return the part of the view that is worth the network's time, if there is one."""
    changed: Pixels = np.empty(image.shape[1:], np.uint8)
    flat = image.reshape(3, -1), background.reshape(3, -1), noise.reshape(2, -1)
    _find_changes(*flat, np.float32(CHANGE_SHARE * contrast), changed.reshape(-1))
    left, top, width, height = cv2.boundingRect(changed)
    rows, columns = (
        slice(max(start // CELL - 1, 0) * CELL, min(((start + length) // CELL + 2) * CELL, side))
        for start, length, side in zip((top, left), (height, width), changed.shape, strict=True)
    )
    return (rows, columns) if width else None


@kernel
def _find_changes(
    image: Pixels, background: Pixels, noise: Pixels, least: np.float32, changed: Pixels
) -> None:
    multiple, floor = np.float32(CHANGE_DEVIATIONS**2), least * least
    for i in range(len(changed)):
        luma = (image[0, i] - background[0, i]) ** 2
        chroma = (image[1, i] - background[1, i]) ** 2 + (image[2, i] - background[2, i]) ** 2
        changed[i] = (luma > max(multiple * noise[0, i], floor)) | (
            chroma > max(multiple * noise[1, i], floor)
        )


def measure_cues(
    image: Image, background: Image, noise: Image, contrast: float, context: Pixels
) -> Cues:
    """`noise` has the variances of luma and chroma, and `context` is the scene's, at half size."""
    outline = np.empty((OUTLINE_CUES, *image.shape[1:]), np.float32)
    _, rows, columns = context.shape
    pooled = np.zeros((CUE_COUNT + len(context), rows + 2, columns + 2), np.float32)
    pooled[CUE_COUNT:, 1:-1, 1:-1] = context
    _measure(image, background, noise, np.float32(CONTRAST_STEPS / contrast), outline, pooled)
    return Cues(outline, pooled, _vividness(pooled, contrast))


def _vividness(pooled: Pixels, contrast: float) -> Pixels:
    """Return a weight for a change of hue that neither light nor the place's noise could make.

    The network has seen few of those, and on a bold texture it takes them for sway.
    """
    tint, deviations, ratio = (pooled[row, 1:-1, 1:-1] for row in (2, 3, 6))
    least = compress(np.float32(2 * CONTRAST_STEPS * VIVID_LEVELS / contrast))
    tint = tint - cv2.max(ratio, 0)  # What brightens until it is white loses its hue.
    excess = cv2.min(tint - least, deviations - compress(np.float32(VIVID_DEVIATIONS / 2)))
    return np.asarray(VIVID_WEIGHT * cv2.max(excess, 0))


@kernel
def compress(value: np.float32) -> np.float32:
    """Keep small values and the sign, and take about the root of large ones."""
    most = np.float32(LARGEST)
    return np.float32(min(max(value / np.sqrt(np.float32(1) + abs(value)), -most), most))


@kernel
def _measure(
    image: Image, background: Image, noise: Image, unit: np.float32, outline: Pixels, pooled: Pixels
) -> None:
    _, height, width = image.shape
    columns = (width + 1) // 2
    lines = np.empty((9, width + 4), np.float32)
    cues = np.empty((CUE_COUNT, 2 * columns), np.float32)
    for row in range(height + height % 2):  # An odd last row or column counts twice.
        y = min(row, height - 1)
        for k in range(5):
            _copy_row(background[0, min(max(y + k - 2, 0), height - 1)], lines[k])
        for k in range(3):
            _copy_row(image[0, min(max(y + k - 1, 0), height - 1)], lines[5 + k])
        _measure_row(lines, image, background, noise, y, unit, cues)
        for k in range(CUE_COUNT):
            cue, out = cues[k], pooled[k, 1 + row // 2, 1:]
            cue[2 * columns - 1] = cue[width - 1]
            for x in range(columns):
                out[x] += np.float32(0.25) * (cue[2 * x] + cue[2 * x + 1])
            if k < OUTLINE_CUES:
                full = outline[k, y]
                for x in range(width):
                    full[x] = cue[x]


@kernel
def _copy_row(row: Pixels, out: Pixels) -> None:
    """Copy a row, with each end repeated twice."""
    inner = out[2:]
    for x in range(len(row)):
        inner[x] = row[x]
    out[0] = out[1] = row[0]
    out[-1] = out[-2] = row[-1]


@kernel
def _measure_row(
    lines: Pixels,
    image: Image,
    background: Image,
    noise: Image,
    y: int,
    unit: np.float32,
    cues: Pixels,
) -> None:
    """`lines` are five rows of the background's luma around row y, and three of the image's.

    Each loop writes only a few rows, or it would not vectorise.
    """
    width = image.shape[2]
    zero, one, two, pedestal = np.float32(0), np.float32(1), np.float32(2), np.float32(PEDESTAL)
    kept, seen, shade, variance = lines[2, 2:], lines[6, 2:], lines[8], noise[0, y]
    for x in range(width):
        change = seen[x] - kept[x]
        cues[4, x] = compress(change / (two * np.sqrt(variance[x])))
        cues[5, x] = compress(change * unit)
    for x in range(width):
        cues[0, x], cues[1, x] = abs(cues[4, x]), abs(cues[5, x])
    for x in range(width):
        lit, usual = abs(seen[x]) + pedestal, abs(kept[x]) + pedestal
        shade[x] = min(lit / usual, two)
        cues[6, x] = two * two * (lit - usual) / (lit + usual)
    for x in range(width):
        cues[12, x] = min(kept[x] / np.float32(128), two) - one

    blue, red, kept_blue, kept_red = image[1, y], image[2, y], background[1, y], background[2, y]
    chroma_variance = noise[1, y]
    for x in range(width):
        tint = np.sqrt(
            (blue[x] - shade[x] * kept_blue[x]) ** 2 + (red[x] - shade[x] * kept_red[x]) ** 2
        )
        cues[2, x] = compress(two * tint * unit)
        cues[3, x] = compress(tint / (two * np.sqrt(chroma_variance[x])))

    kept_left, kept_right, kept_up, kept_down = (
        lines[2, 1:],
        lines[2, 3:],
        lines[1, 2:],
        lines[3, 2:],
    )
    seen_left, seen_right, seen_up, seen_down = (
        lines[6, 1:],
        lines[6, 3:],
        lines[5, 2:],
        lines[7, 2:],
    )
    for x in range(width):
        cues[11, x] = unit**2 * (
            (kept_right[x] - kept_left[x]) ** 2 + (kept_down[x] - kept_up[x]) ** 2
        )
    for x in range(width):
        across, down = seen_right[x] - seen_left[x], seen_down[x] - seen_up[x]
        cues[9, x] = unit**2 * (across * across + down * down)
        cues[8, x] = unit**2 * (
            across * (kept_right[x] - kept_left[x]) + down * (kept_down[x] - kept_up[x])
        )
    for x in range(width):
        shown, expected, both = cues[9, x], shade[x] ** 2 * cues[11, x], two * shade[x] * cues[8, x]
        cues[7, x] = compress(np.sqrt(max(shown + expected - both, zero)))
        cues[8, x] = two * both / (shown + expected + two * two * unit**2 * variance[x])
        cues[9, x] = compress(np.sqrt(shown) - np.sqrt(expected))
    for x in range(width):
        cues[11, x] = compress(np.sqrt(cues[11, x]))

    far_left, far_right, far_up, far_down = lines[2], lines[2, 4:], lines[0, 2:], lines[4, 2:]
    for x in range(width):
        low = min(min(min(far_left[x], far_right[x]), min(far_up[x], far_down[x])), kept[x])
        high = max(max(max(far_left[x], far_right[x]), max(far_up[x], far_down[x])), kept[x])
        cues[10, x] = compress(unit * max(max(seen[x] - high, low - seen[x]), zero))
