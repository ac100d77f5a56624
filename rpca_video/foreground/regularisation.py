"""From unary scores to a clean mask: edge-aware smoothing, whole regions and smooth outlines."""

from __future__ import annotations

from functools import cache
from typing import Any

import cv2
import numpy as np

from rpca_video.background.grid import length_scale
from rpca_video.compute.jit import kernel
from rpca_video.foreground.cues import PixelScores
from rpca_video.frames import Pixels

MIN_REGION_SCORE = 40.0  # Summed over its pixels, what a region needs to count as an object.
# Where the picture is quieter than a usual camera's, a score counts up to so many times more:
# a speck on a calm wall is an insect.
USUAL_VARIANCE, MAX_CLARITY = 2.6**2, 8.0
MIN_HOLE_SCORE = 120.0  # Likewise for a view of the background through an object.
HOLE_MARGIN = 0.3  # A score within this of undecided does not speak for such a view.
GAP = 5.0  # Pixels: narrower gaps in an object are closed,
OUTLINE = 7.0  # and outlines are smoothed over this length,
CERTAIN = 2.5  # except where a pixel's unary score is this strong: legs and tails stay.

MAX_SCORE = 0.8  # So that one glaring pixel cannot carry its neighbours.


def regularise(scores: PixelScores, variance: Pixels) -> Pixels:
    """Return 0 or 1 for each pixel, as uint8. `scores.unary` is overwritten."""
    unary, smooth = scores.unary, np.empty_like(scores.unary)
    domain_transform(unary, scores.across, scores.down, smooth)
    scale = length_scale(unary)
    gap, outline = (round(length * scale / 2 - 0.5) * 2 + 1 for length in (GAP, OUTLINE))
    mask = (smooth > 0).view(np.uint8)
    _, top, _, height = cv2.boundingRect(mask)
    if height == 0:
        return mask
    rows = slice(top, top + height)
    count, labels = cv2.connectedComponents(mask[rows])
    sums = np.zeros(count, np.float32)
    _drop_weak(labels, unary[rows], variance[rows], MIN_REGION_SCORE * scale, sums, mask[rows])

    left, top, width, height = cv2.boundingRect(mask)
    if height:
        part = np.s_[
            max(top - outline, 0) : top + height + outline,
            max(left - outline, 0) : left + width + outline,
        ]
        solid = cv2.morphologyEx(mask[part], cv2.MORPH_CLOSE, _disc(gap))
        _fill_holes(solid, unary[part], MIN_HOLE_SCORE * scale**2)
        mask[part] = _majority(solid, outline) | (mask[part] & (unary[part] > CERTAIN))
    return mask


def _fill_holes(mask: Pixels, unary: Pixels, least: float) -> None:
    """Fill, in place, each hole whose pixels do not clearly show the background."""
    outlines, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for outline, (_, _, _, parent) in zip(outlines, family[0].tolist(), strict=True):
        if parent < 0:
            continue
        x, y, width, height = cv2.boundingRect(outline)
        if width * height > least:  # A pixel counts for less than 1, so a smaller hole is filled.
            box = np.s_[y : y + height, x : x + width]
            hole = cv2.fillPoly(
                np.zeros((height, width), np.uint8), [outline], (1,), offset=(-x, -y)
            )
            if np.maximum(-HOLE_MARGIN - unary[box][hole > mask[box]], 0).sum() > least:
                continue
        cv2.fillPoly(mask, [outline], (1,))


def _majority(mask: Pixels, side: int) -> Pixels:
    """A median filter of a 0-or-1 image, at the cost of a box filter."""
    count = cv2.boxFilter(mask, -1, (side, side), normalize=False, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(count > side * side // 2).view(np.uint8)


@cache
def _disc(diameter: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)))


@kernel
def _drop_weak(
    labels: Pixels, unary: Pixels, variance: Pixels, least: float, sums: Pixels, mask: Pixels
) -> None:
    """Clear the regions whose scores sum to no more than `least`. Weighs `unary` by clarity."""
    zero, one = np.float32(0), np.float32(1)
    usual, most = np.float32(USUAL_VARIANCE), np.float32(MAX_CLARITY)
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            clarity = min(max(usual / variance[y, x], one), most)
            unary[y, x] *= clarity if unary[y, x] > zero else one
        for x in range(width):
            if mask[y, x] and sums[labels[y, x]] <= least:
                sums[labels[y, x]] += max(unary[y, x], zero)
    for y in range(height):
        for x in range(width):
            if mask[y, x] and sums[labels[y, x]] <= least:
                mask[y, x] = 0


@kernel
def domain_transform(unary: Pixels, across: Pixels, down: Pixels, out: Pixels) -> None:
    """Smooth `unary` into `out` by the recursive domain-transform filter:

    along the rows and back, then the columns."""
    height, width = unary.shape
    ceiling = np.float32(MAX_SCORE)
    for top in range(0, height, 4):  # A recursion does not vectorise, but four of them overlap.
        a, b, c, d = (
            top,
            min(top + 1, height - 1),
            min(top + 2, height - 1),
            min(top + 3, height - 1),
        )
        p = q = r = s = weight_p = weight_q = weight_r = weight_s = np.float32(0)
        for x in range(width):
            p, q = (
                _blend(min(unary[a, x], ceiling), p, weight_p),
                _blend(min(unary[b, x], ceiling), q, weight_q),
            )
            r, s = (
                _blend(min(unary[c, x], ceiling), r, weight_r),
                _blend(min(unary[d, x], ceiling), s, weight_s),
            )
            weight_p, weight_q, weight_r, weight_s = (
                across[a, x],
                across[b, x],
                across[c, x],
                across[d, x],
            )
            out[a, x], out[b, x], out[c, x], out[d, x] = p, q, r, s
        for back in range(2, width + 1):
            u = np.uint64(width - back)  # Unsigned, so that it is not checked for wrapping round.
            p, q = _blend(out[a, u], p, across[a, u]), _blend(out[b, u], q, across[b, u])
            r, s = _blend(out[c, u], r, across[c, u]), _blend(out[d, u], s, across[d, u])
            out[a, u], out[b, u], out[c, u], out[d, u] = p, q, r, s
    for step in range(1, 2 * height - 1):
        y = min(step, 2 * height - 2 - step)
        line, last = out[y], out[y - 1 if step < height else y + 1]
        weight = down[y - 1 if step < height else y]
        for x in range(width):
            line[x] = _blend(line[x], last[x], weight[x])


@kernel
def _blend(value: Any, neighbour: Any, weight: Any) -> Any:
    return value + weight * (neighbour - value)
