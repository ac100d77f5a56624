"""The cues that tell an object from its background, from light, and from the scene's own motion.

Each is scaled by the pixel's noise or the scene's contrast, and compressed to a few units. The
network in `foreground.network` weighs them. To add a cue, name its row below, fill it in
`_measure_row`, and fit the weights again.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rpca_video.background.grid import Image
from rpca_video.compute.jit import kernel
from rpca_video.foreground.changes import MIN_SIDE, Box
from rpca_video.foreground.maps import clear_border, empty_map, pair
from rpca_video.frames import PEDESTAL, Pixels

CUE_COUNT = 13
(
    # The first three also place the outline, so they are kept at the grid's full size.
    CHANGE_OVER_NOISE,
    CHANGE_OVER_CONTRAST,
    TINT_OVER_CONTRAST,  # The change of colour, after what a change of light explains.
    TINT_OVER_NOISE,
    SIGNED_OVER_NOISE,
    SIGNED_OVER_CONTRAST,
    BRIGHTNESS_RATIO,
    GRADIENT_CHANGE,
    GRADIENT_AGREEMENT,  # Light keeps the texture beneath it, and an object hides it.
    GRADIENT_GAIN,  # An object brings an outline; a ghost and a blur lose one.
    BEYOND_NEIGHBOURS,  # Shake, sway and blur only mix values that are nearby.
    BACKGROUND_TEXTURE,
    BACKGROUND_BRIGHTNESS,
) = range(CUE_COUNT)
OUTLINE_CUES = 3
LARGEST = 4.5  # Of a cue. The network has seen few that are larger, and would guess.
CONTRAST_STEPS = 8.0  # A cue's unit is the scene's contrast divided by this.
VIVID_LEVELS, VIVID_DEVIATIONS, VIVID_WEIGHT = 30.0, 8.0, 5.0


class Cues(NamedTuple):
    outline: Pixels  # (OUTLINE_CUES, height, width)
    pooled: Pixels  # A feature map of all cues and then the context, at half size.
    prior: Pixels  # Added to the network's weight on the last outline cue, at half size.


@kernel
def measure_cues(
    image: Image, background: Image, noise: Image, context: Pixels, contrast: float, box: Box
) -> Cues:
    """`noise` has the variances of luma and chroma, and `context` is the scene's, at half size."""
    top, bottom, left, right = box
    height, width = bottom - top, right - left
    rows, columns, count = (height + 1) // 2, (width + 1) // 2, CUE_COUNT + len(context)
    outline = np.empty((OUTLINE_CUES, height, width), np.float32)
    prior = np.empty((rows, columns), np.float32)
    pooled = empty_map(
        (count + 1) // 2, max(rows, MIN_SIDE // 2) + 2, max(columns, MIN_SIDE // 2) + 2
    )
    lines = np.empty((9, width + 4), np.float32)
    cues = np.empty((2, CUE_COUNT, 2 * columns), np.float32)
    means = np.zeros((count + 1, columns), np.float32)
    unit = np.float32(CONTRAST_STEPS / contrast)
    for row in range(rows):
        for half in range(2):  # An odd last row or column counts twice.
            y = min(top + 2 * row + half, bottom - 1)
            for k in range(8):
                plane, near = (background, y + k - 2) if k < 5 else (image, y + k - 6)
                _copy_row(plane[0, min(max(near, top), bottom - 1), left:right], lines[k])
            _measure_row(lines, image, background, noise, y, left, unit, cues[half])
            for k in range(CUE_COUNT):
                cues[half, k, 2 * columns - 1] = cues[half, k, width - 1]
            for k in range(OUTLINE_CUES):
                for x in range(width):
                    outline[k, y - top, x] = cues[half, k, x]
        for k in range(CUE_COUNT):
            for x in range(columns):
                even = cues[0, k, 2 * x] + cues[1, k, 2 * x]
                means[k, x] = np.float32(0.25) * (
                    even + cues[0, k, 2 * x + 1] + cues[1, k, 2 * x + 1]
                )
        for k in range(len(context)):
            own = context[k, top // 2 + row, left // 2 :]
            for x in range(columns):
                means[CUE_COUNT + k, x] = own[x]
        _vividness(means, unit, prior[row])
        for k in range(len(pooled)):
            for x in range(columns):
                pooled[k, row + 1, x + 1] = pair(means[2 * k, x], means[2 * k + 1, x])
    clear_border(pooled, rows, columns)
    return Cues(outline, pooled, prior)


@kernel
def _vividness(cues: Pixels, unit: np.float32, out: Pixels) -> None:
    """Write a weight for a change of hue that neither light nor the place's noise could make.

    The network has seen few of those, and on a bold texture it takes them for sway.
    """
    zero, least = np.float32(0), compress(np.float32(2 * VIVID_LEVELS) * unit)
    least_deviations = compress(np.float32(VIVID_DEVIATIONS / 2))
    for x in range(len(out)):
        # What brightens until it is white loses its hue.
        tint = cues[TINT_OVER_CONTRAST, x] - max(cues[BRIGHTNESS_RATIO, x], zero)
        excess = min(tint - least, cues[TINT_OVER_NOISE, x] - least_deviations)
        out[x] = np.float32(VIVID_WEIGHT) * max(excess, zero)


@kernel
def compress(value: np.float32) -> np.float32:
    """Keep small values and the sign, and take about the root of large ones."""
    most = np.float32(LARGEST)
    return np.float32(min(max(value / np.sqrt(np.float32(1) + abs(value)), -most), most))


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
    left: int,
    unit: np.float32,
    cues: Pixels,
) -> None:
    """`lines` are five rows of the background's luma around row y, and three of the image's.

    Each loop writes only a few rows, or it would not vectorise.
    """
    width = lines.shape[1] - 4
    zero, one, two, pedestal = np.float32(0), np.float32(1), np.float32(2), np.float32(PEDESTAL)
    kept, seen, shade, variance = lines[2, 2:], lines[6, 2:], lines[8], noise[0, y, left:]
    for x in range(width):
        change = seen[x] - kept[x]
        cues[SIGNED_OVER_NOISE, x] = compress(change / (two * np.sqrt(variance[x])))
        cues[SIGNED_OVER_CONTRAST, x] = compress(change * unit)
    for x in range(width):
        cues[CHANGE_OVER_NOISE, x] = abs(cues[SIGNED_OVER_NOISE, x])
        cues[CHANGE_OVER_CONTRAST, x] = abs(cues[SIGNED_OVER_CONTRAST, x])
    for x in range(width):
        lit, usual = abs(seen[x]) + pedestal, abs(kept[x]) + pedestal
        shade[x] = min(lit / usual, two)
        cues[BRIGHTNESS_RATIO, x] = two * two * (lit - usual) / (lit + usual)
    for x in range(width):
        cues[BACKGROUND_BRIGHTNESS, x] = min(kept[x] / np.float32(128), two) - one

    blue, red, chroma_variance = image[1, y, left:], image[2, y, left:], noise[1, y, left:]
    kept_blue, kept_red = background[1, y, left:], background[2, y, left:]
    for x in range(width):
        tint = np.sqrt(
            (blue[x] - shade[x] * kept_blue[x]) ** 2 + (red[x] - shade[x] * kept_red[x]) ** 2
        )
        cues[TINT_OVER_CONTRAST, x] = compress(two * tint * unit)
        cues[TINT_OVER_NOISE, x] = compress(tint / (two * np.sqrt(chroma_variance[x])))

    kept_left, kept_right = lines[2, 1:], lines[2, 3:]
    kept_up, kept_down = lines[1, 2:], lines[3, 2:]
    seen_left, seen_right = lines[6, 1:], lines[6, 3:]
    seen_up, seen_down = lines[5, 2:], lines[7, 2:]
    # These three rows first hold the gradients' squares and their product.
    for x in range(width):
        cues[BACKGROUND_TEXTURE, x] = unit**2 * (
            (kept_right[x] - kept_left[x]) ** 2 + (kept_down[x] - kept_up[x]) ** 2
        )
    for x in range(width):
        across, down = seen_right[x] - seen_left[x], seen_down[x] - seen_up[x]
        cues[GRADIENT_GAIN, x] = unit**2 * (across * across + down * down)
        cues[GRADIENT_AGREEMENT, x] = unit**2 * (
            across * (kept_right[x] - kept_left[x]) + down * (kept_down[x] - kept_up[x])
        )
    for x in range(width):
        shown, expected = cues[GRADIENT_GAIN, x], shade[x] ** 2 * cues[BACKGROUND_TEXTURE, x]
        both = two * shade[x] * cues[GRADIENT_AGREEMENT, x]
        cues[GRADIENT_CHANGE, x] = compress(np.sqrt(max(shown + expected - both, zero)))
        cues[GRADIENT_AGREEMENT, x] = (
            two * both / (shown + expected + two * two * unit**2 * variance[x])
        )
        cues[GRADIENT_GAIN, x] = compress(np.sqrt(shown) - np.sqrt(expected))
    for x in range(width):
        cues[BACKGROUND_TEXTURE, x] = compress(np.sqrt(cues[BACKGROUND_TEXTURE, x]))

    far_left, far_right, far_up, far_down = lines[2], lines[2, 4:], lines[0, 2:], lines[4, 2:]
    for x in range(width):
        low = min(min(min(far_left[x], far_right[x]), min(far_up[x], far_down[x])), kept[x])
        high = max(max(max(far_left[x], far_right[x]), max(far_up[x], far_down[x])), kept[x])
        cues[BEYOND_NEIGHBOURS, x] = compress(unit * max(max(seen[x] - high, low - seen[x]), zero))
