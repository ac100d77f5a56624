"""The cues that make a pixel foreground: differences in brightness, colour and gradient.

Each cue is a squared difference over its allowance, and a pixel's unary score is the root of their
sum, less 1. To add a cue, give `Allowances` its setting and `_score_pixels` its term.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rpca_video.background.grid import Image, length_scale
from rpca_video.compute.jit import kernel
from rpca_video.foreground.statistics import FULL_CONTRAST, ForegroundStats
from rpca_video.frames import PEDESTAL, Pixels

# Each difference is allowed a multiple of the pixel's measured noise, and a share of the objects'
# measured contrast, since an outline belongs where blur and ringing have fallen to a part of that.
LUMA_NOISE, CHROMA_NOISE, EDGE_NOISE = 3.3, 4.5, 6.5
LUMA_SHARE, CHROMA_SHARE, EDGE_SHARE = 0.15, 0.15, 0.4
LIGHT_SHARE = 0.17  # Of the background's brightness: passers-by block and bounce this much light.
SHADOW_TINT = 0.1  # Of the change in brightness: the light that is left has another colour.
EDGE_REACH = 5.0  # An edge counts for at most this many times the pixel's own change: no halo.
# Where the noise passes this many levels, brightness is pooled over so many pixels, which
# leaves this share of the variance of ripples and leaves.
RIPPLE, POOL, POOLED_VARIANCE = 12.0, 5.0, 0.3
# Darkening alone is a weak cue down to the first ratio, and a full one from the second.
SOFT_SHADOW, DEEPEST_SHADOW = 0.6, 0.3
SOFT_SHADOW_CUE, HARD_SHADOW_CUE = 0.8, 0.1  # Their caps; 1 is undecided.
SMOOTHING_LENGTH = 8.0  # Pixels over which scores spread on a plain surface,
EDGE_STEP = 0.11  # and the step, as a share of the contrast, that halves an edge weight.


class PixelScores(NamedTuple):
    """All are float32 (height, width)."""

    unary: Pixels  # Above 0 is foreground.
    across: Pixels  # Edge weights from 0 to 1, to the pixel on the right
    down: Pixels  # and to the one below.


class Allowances(NamedTuple):
    """The kernel's settings, as float32. Those that scale a squared difference are squared."""

    luma_noise: float
    chroma_noise: float
    edge_noise: float
    luma_floor: float
    chroma_floor: float
    edge_floor: float
    light: float
    tint: float
    edge_reach: float
    ripple: float
    pooling_gain: float
    black: float
    soft_shadow: float
    deepening: float
    soft_shadow_cue: float
    hard_shadow_low: float
    hard_shadow_high: float
    hard_shadow_cue: float
    edge_step: float
    edge_weight: float


def score_pixels(
    image: Image, background: Image, noise: Image, stats: ForegroundStats, sensitivity: float
) -> PixelScores:
    unary, across, down, pooled = np.empty((4, *image.shape[1:]), np.float32)
    _pool_difference(image[0], background[0], int(POOL * length_scale(image)) // 2, pooled)
    allowed = allowances(stats, sensitivity, length_scale(image))
    _score_pixels(image, background, pooled, noise, allowed, unary, across, down)
    return PixelScores(unary, across, down)


def allowances(stats: ForegroundStats, sensitivity: float, scale: float) -> Allowances:
    contrast, length = min(stats.contrast, FULL_CONTRAST), SMOOTHING_LENGTH * scale

    def squared(allowance: float) -> float:
        return (allowance / sensitivity) ** 2

    values = Allowances(
        luma_noise=squared(LUMA_NOISE),
        chroma_noise=squared(CHROMA_NOISE),
        edge_noise=squared(EDGE_NOISE),
        luma_floor=squared(LUMA_SHARE * contrast),
        chroma_floor=squared(CHROMA_SHARE * contrast),
        edge_floor=squared(EDGE_SHARE * contrast),
        light=squared(LIGHT_SHARE),
        tint=squared(SHADOW_TINT),
        edge_reach=EDGE_REACH**2,
        ripple=RIPPLE**2,
        pooling_gain=1 - POOLED_VARIANCE,
        black=stats.black,
        soft_shadow=SOFT_SHADOW,
        deepening=3 / (SOFT_SHADOW - DEEPEST_SHADOW),
        soft_shadow_cue=SOFT_SHADOW_CUE * sensitivity**2,
        hard_shadow_low=stats.shadow[0],
        hard_shadow_high=stats.shadow[1],
        hard_shadow_cue=HARD_SHADOW_CUE,
        edge_step=(EDGE_STEP * contrast) ** 2,
        edge_weight=length / (length + 1),
    )
    return Allowances(*np.array(values, np.float32))


@kernel
def _score_pixels(
    image: Image,
    background: Image,
    pooled: Pixels,
    noise: Image,
    allowed: Allowances,
    unary: Pixels,
    across: Pixels,
    down: Pixels,
) -> None:
    """Overwrite the last three arrays, which are those of `PixelScores`."""
    zero, one, pedestal = np.float32(0), np.float32(1), np.float32(PEDESTAL)
    white = np.float32(255)
    height, width = unary.shape
    # Results go through rows of our own: with fewer arrays that might overlap, loops vectorise.
    line, line_across = np.zeros(width, np.float32), np.zeros(width, np.float32)
    line_down = np.zeros(width, np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        seen, seen_above, seen_below = image[0, y], image[0, above], image[0, below]
        kept, kept_above, kept_below = background[0, y], background[0, above], background[0, below]
        blue, blue_below = image[1, y], image[1, below]
        red, red_below = image[2, y], image[2, below]
        kept_blue, kept_red = background[1, y], background[2, y]
        around, luma_variance, chroma_variance = pooled[y], noise[0, y], noise[1, y]
        for left in range(width - 2):
            x, right = left + 1, left + 2
            lit = max(min(kept[x], white) - allowed.black, zero) + pedestal
            change = seen[x] - min(kept[x], max(seen[x], white))
            rough = luma_variance[x] / (luma_variance[x] + allowed.ripple)
            change += rough * (around[x] - change)
            ratio = one + change / lit
            # A shadow scales colours and edges along with brightness.
            shade = min(abs(seen[x] + pedestal) / (abs(kept[x]) + pedestal), one)

            variance = luma_variance[x] * (one - allowed.pooling_gain * rough)
            luma = change**2 / (
                allowed.luma_noise * variance + allowed.luma_floor + allowed.light * lit**2
            )
            depth = max(allowed.soft_shadow - ratio, zero) * allowed.deepening
            hard = (shade > allowed.hard_shadow_low) & (shade < allowed.hard_shadow_high)
            cap = allowed.soft_shadow_cue + depth**2
            cap = allowed.hard_shadow_cue if hard else cap
            luma = min(luma, cap) if ratio < one else luma

            tint_x = (blue[right] - blue[x]) ** 2 + (red[right] - red[x]) ** 2
            tint_y = (blue_below[x] - blue[x]) ** 2 + (red_below[x] - red[x]) ** 2
            chroma = (blue[x] - shade * kept_blue[x]) ** 2 + (red[x] - shade * kept_red[x]) ** 2
            most = allowed.edge_reach * (change**2 + chroma)
            chroma /= (
                allowed.chroma_noise * chroma_variance[x]
                + allowed.chroma_floor
                + allowed.tint * change**2
            )

            slope_x, slope_y = kept[right] - kept[left], kept_below[x] - kept_above[x]
            edge = (seen[right] - seen[left] - shade * slope_x) ** 2
            edge += (seen_below[x] - seen_above[x] - shade * slope_y) ** 2
            edge = min(edge, most) / (allowed.edge_noise * luma_variance[x] + allowed.edge_floor)
            line[x] = np.sqrt(luma + chroma + edge) - one

            plain = luma_variance[x] + allowed.edge_step
            step_x = (seen[right] - kept[right] - seen[x] + kept[x]) ** 2 + tint_x + tint_x
            step_y = (seen_below[x] - kept_below[x] - seen[x] + kept[x]) ** 2 + tint_y + tint_y
            line_across[x] = allowed.edge_weight * plain / (plain + step_x)
            line_down[x] = allowed.edge_weight * plain / (plain + step_y)
        _store(line, unary[y])
        _store(line_across, across[y])
        _store(line_down, down[y])


@kernel
def _store(line: Pixels, out: Pixels) -> None:
    """Copy a row whose two ends were not computed."""
    for x in range(len(line)):
        out[x] = line[x]
    if len(line) > 2:
        out[0], out[-1] = line[1], line[-2]


@kernel
def _pool_difference(seen: Pixels, kept: Pixels, reach: int, out: Pixels) -> None:
    """Overwrite `out` with the mean difference within `reach`. Edges are repeated."""
    height, width = out.shape
    padded = np.empty(width + 2 * reach, np.float32)
    sums, scale = padded[reach:], np.float32(1 / (2 * reach + 1) ** 2)
    for x in range(width):
        sums[x] = 0
    for y in range(-2 * reach, height):
        new, old = min(max(y + reach, 0), height - 1), max(y - reach - 1, 0)
        leaving = scale if y > 0 else np.float32(0)
        for x in range(width):
            sums[x] += scale * (seen[new, x] - kept[new, x]) - leaving * (
                seen[old, x] - kept[old, x]
            )
        if y >= 0:
            for x in range(reach):
                padded[x], sums[width + x] = sums[0], sums[width - 1]
            line = out[y]
            for x in range(width):
                line[x] = padded[x]
            for shift in range(1, 2 * reach + 1):
                shifted = padded[shift:]
                for x in range(width):
                    line[x] += shifted[x]
