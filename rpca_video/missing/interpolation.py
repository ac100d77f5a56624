"""Filling holes from their surroundings, by pull-push interpolation on an image pyramid."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels

SMOOTHING_PASSES = 3  # At each size. More change a hole's values by less than the noise.


def fill_holes(image: Pixels, holes: Mask) -> Pixels:
    """Return a float32 copy of a grey or colour image whose holes join their surroundings."""
    planes = fill_planes(np.array(cv2.split(np.asarray(image, np.float32))), holes)
    return np.asarray(cv2.merge(list(planes)))


def fill_planes(planes: Pixels, holes: Mask) -> Pixels:
    """Fill the holes of float32 (planes, height, width) in place, and return it.

    A hole of any size is small at some level of the pyramid. It is filled there, and smoothed
    again at each level on the way back, which costs a few passes over the image in all.
    """
    if holes.all():
        planes[...] = 0
    elif holes.any():
        holes = np.ascontiguousarray(holes)
        for coarse, plane in zip(fill_planes(*_halve(planes, holes)), planes, strict=True):
            guess = cv2.resize(coarse, None, fx=2, fy=2)
            _smooth_holes(guess, holes, plane)
    return planes


@kernel
def _halve(planes: Pixels, holes: Mask) -> tuple[Pixels, Mask]:
    """Return the means of what is known of each 2 x 2 block, and where that is nothing."""
    count, height, width = planes.shape
    rows, columns = (height + 1) // 2, (width + 1) // 2
    means, empty = np.empty((count, rows, columns), np.float32), np.empty((rows, columns), np.bool_)
    sums, scales = np.zeros(width + 1, np.float32), np.empty(columns, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for row in range(rows):
        y, below = 2 * row, min(2 * row + 1, height - 1)
        for x in range(width):
            sums[x] = np.float32(not holes[y, x]) + np.float32(not holes[below, x])
        for x in range(columns):
            known = sums[2 * x] + sums[2 * x + 1]
            empty[row, x], scales[x] = known == zero, one / max(known, one)
        for k in range(count):
            for x in range(width):
                upper, lower = planes[k, y, x], planes[k, below, x]
                sums[x] = (zero if holes[y, x] else upper) + (zero if holes[below, x] else lower)
            for x in range(columns):
                means[k, row, x] = (sums[2 * x] + sums[2 * x + 1]) * scales[x]
    return means, empty


@kernel
def _smooth_holes(guess: Pixels, holes: Mask, plane: Pixels) -> None:
    """Put `guess` into the holes, and then repeatedly the mean of their four neighbours."""
    height, width = plane.shape
    framed, sums = np.empty((height + 2, width + 2), np.float32), np.empty(width, np.float32)
    for y in range(height):
        for x in range(width):
            guessed, known = guess[y, x], plane[y, x]
            framed[y + 1, x + 1] = guessed if holes[y, x] else known
    for left in range(SMOOTHING_PASSES, 0, -1):
        for x in range(width + 2):
            framed[0, x], framed[-1, x] = framed[min(2, height), x], framed[max(height - 1, 1), x]
        for y in range(height + 2):
            framed[y, 0], framed[y, -1] = framed[y, min(2, width)], framed[y, max(width - 1, 1)]
        for y in range(height):  # Each row already gains from the new values of the one above.
            for x in range(width):
                total = (
                    framed[y, x + 1]
                    + framed[y + 2, x + 1]
                    + framed[y + 1, x]
                    + framed[y + 1, x + 2]
                )
                own = framed[y + 1, x + 1]
                sums[x] = np.float32(0.25) * total if holes[y, x] else own
            line = framed[y + 1, 1:] if left > 1 else plane[y]
            for x in range(width):
                line[x] = sums[x]


def shrink_observed(image: Pixels, missing: Mask, size: tuple[int, int]) -> tuple[Pixels, Mask]:
    """Average the observed pixels down to (width, height). `image` holds 0 where it is missing.

    Return the float32 averages, and where there was nothing to average.
    """
    sums, weights = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for each in (image, ~missing)
    )
    empty = weights == 0
    weights[empty] = 1
    return sums / (weights if image.ndim == 2 else weights[..., None]), empty


def copy_where(image: Pixels, patch: Pixels, where: Mask) -> Pixels:
    """Overwrite some pixels of float32 `image` with those of `patch`, and return it."""
    flags = where.view(np.uint8)
    if image.ndim == 3:
        flags = cv2.merge([flags] * image.shape[2])
    flat = np.ascontiguousarray(image).reshape(-1)
    _select(flat.view(np.int32), patch.ravel().view(np.int32), flags.ravel())
    if not image.flags.c_contiguous:
        image[...] = flat.reshape(image.shape)
    return image


@kernel
def _select(values: Pixels, others: Pixels, where: Pixels) -> None:
    """By arithmetic on the bits. A branch mispredicts, and a choice becomes a slow masked store."""
    for i in range(len(values)):
        values[i] += (others[i] - values[i]) * np.int32(where[i])
