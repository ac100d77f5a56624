"""From evidence to a clean mask: whole objects, smooth outlines, no specks."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.separation.model.grid import length_scale

OBJECT_EVIDENCE = 40.0  # Summed over its pixels, what a region needs to count as an object.
# Where the picture is quieter than a usual camera's, evidence counts up to so many times more:
# a speck on a calm wall is an insect.
USUAL_VARIANCE, MAX_CLARITY = 2.6**2, 8.0
HOLE_EVIDENCE = 120.0  # Likewise for a view of the background through an object.
HOLE_DOUBT = 0.3  # Evidence within this of undecided does not speak for such a view.
GAP = 5.0  # Pixels: narrower gaps in an object are closed,
OUTLINE = 7.0  # and outlines are smoothed over this length,
CERTAIN = 2.5  # except where a pixel's own evidence is this strong: legs and tails stay.


def draw_mask(own: Pixels, smooth: Pixels, variance: Pixels) -> Pixels:
    """Return 0 or 1 for each pixel, as uint8, from the two results of `evidence.weigh`."""
    scale = length_scale(own)
    gap, outline = (round(length * scale / 2 - 0.5) * 2 + 1 for length in (GAP, OUTLINE))
    mask = (smooth > 0).view(np.uint8)
    _, top, _, height = cv2.boundingRect(mask)
    if height == 0:
        return mask
    rows = slice(top, top + height)
    count, labels = cv2.connectedComponents(mask[rows])
    sums = np.zeros(count, np.float32)
    _drop_weak(labels, own[rows], variance[rows], OBJECT_EVIDENCE * scale, sums, mask[rows])

    left, top, width, height = cv2.boundingRect(mask)
    if height:
        part = np.s_[
            max(top - outline, 0) : top + height + outline,
            max(left - outline, 0) : left + width + outline,
        ]
        solid = cv2.morphologyEx(mask[part], cv2.MORPH_CLOSE, _disc(gap))
        _fill_holes(solid, own[part], HOLE_EVIDENCE * scale**2)
        mask[part] = _majority(solid, outline) | (mask[part] & (own[part] > CERTAIN))
    return mask


def _fill_holes(mask: Pixels, own: Pixels, least: float) -> None:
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
            if np.maximum(-HOLE_DOUBT - own[box][hole > mask[box]], 0).sum() > least:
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
    labels: Pixels, own: Pixels, variance: Pixels, least: float, sums: Pixels, mask: Pixels
) -> None:
    """Clear the regions whose evidence sums to no more than `least`. Weighs `own` by clarity."""
    zero, one = np.float32(0), np.float32(1)
    usual, most = np.float32(USUAL_VARIANCE), np.float32(MAX_CLARITY)
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            clarity = min(max(usual / variance[y, x], one), most)
            own[y, x] *= clarity if own[y, x] > zero else one
        for x in range(width):
            if mask[y, x] and sums[labels[y, x]] <= least:
                sums[labels[y, x]] += max(own[y, x], zero)
    for y in range(height):
        for x in range(width):
            if mask[y, x] and sums[labels[y, x]] <= least:
                mask[y, x] = 0
