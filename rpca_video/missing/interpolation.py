"""Filling holes from their surroundings, by pull-push interpolation on an image pyramid."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels

SMOOTHING_PASSES = 3  # At each size. More change a hole's values by less than the noise.
NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4


def fill_holes(image: Pixels, holes: Mask) -> Pixels:
    """Return a float32 copy of a grey or colour image whose holes join their surroundings.

    A hole of any size is small at some level of the pyramid. It is filled there, and smoothed
    again at each level on the way back, which costs a few passes over the image in all.
    """
    known = np.zeros(image.shape, np.float32)
    copy_where(known, image.astype(np.float32, copy=False), ~holes)
    if not holes.any() or holes.all():
        return known
    height, width = holes.shape
    coarse = shrink_observed(known, holes, ((width + 1) // 2, (height + 1) // 2))
    guess = cv2.resize(fill_holes(*coarse), (width, height), interpolation=cv2.INTER_LINEAR)
    for _ in range(SMOOTHING_PASSES):
        guess = cv2.filter2D(copy_where(known, guess, holes), -1, NEIGHBOURS)
    return copy_where(known, guess, holes)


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
