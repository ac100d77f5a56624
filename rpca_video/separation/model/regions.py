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
    mask = np.zeros(own.shape, np.uint8)
    found = (smooth > 0).view(np.uint8)
    part = _surroundings(found, 0)
    if part is None:
        return mask
    count, labels = cv2.connectedComponents(found[part])
    clarity = np.clip(USUAL_VARIANCE / variance[part], 1, MAX_CLARITY)
    weights = own[part]
    weights *= np.where(weights > 0, clarity, np.float32(1))
    mask[part] = _strong_regions(labels, count, weights, OBJECT_EVIDENCE * scale)

    gap, outline = (round(length * scale / 2 - 0.5) * 2 + 1 for length in (GAP, OUTLINE))
    part = _surroundings(mask, outline)
    if part is None:
        return mask
    objects, own = mask[part], own[part]
    open_space = cv2.morphologyEx(objects, cv2.MORPH_CLOSE, _disc(gap)) ^ 1
    count, labels = cv2.connectedComponents(open_space, connectivity=4)
    weights = -HOLE_DOUBT - own
    weights[0] = weights[-1] = weights[:, 0] = weights[:, -1] = np.inf  # The outside is no hole.
    solid = _strong_regions(labels, count, weights, HOLE_EVIDENCE * scale**2) ^ 1
    mask[part] = _majority(solid, outline) | (objects & (own > CERTAIN))
    return mask


def _surroundings(mask: Pixels, margin: int) -> tuple[slice, slice] | None:
    """Return the part of the view that holds all of the mask, so that the rest costs nothing."""
    x, y, width, height = cv2.boundingRect(mask)
    rows = slice(max(y - margin, 0), y + height + margin)
    return (rows, slice(max(x - margin, 0), x + width + margin)) if width else None


def _majority(mask: Pixels, side: int) -> Pixels:
    """A median filter of a 0-or-1 image, at the cost of a box filter."""
    count = cv2.boxFilter(mask, -1, (side, side), normalize=False, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(count > side * side // 2).view(np.uint8)


@cache
def _disc(diameter: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


@kernel
def _strong_regions(labels: Pixels, count: int, weights: Pixels, least: float) -> Pixels:
    """Return 1 in the labelled regions whose weights above zero sum to more than `least`."""
    out = np.empty(labels.shape, np.uint8)
    labels, weights, flat = labels.ravel(), weights.ravel(), out.ravel()
    sums = np.zeros(count, np.float32)
    sums[0] = np.inf
    for i in range(len(labels)):
        label = np.uint32(labels[i])
        if sums[label] <= least:  # Settled regions, which are most pixels, cost no addition.
            sums[label] += max(weights[i], np.float32(0))
    strong = np.empty(count, np.uint8)
    for region in range(count):
        strong[region] = region > 0 and sums[region] > least
    for i in range(len(labels)):
        flat[i] = strong[np.uint32(labels[i])]
    return out
