"""Guided inpainting: a frame's missing pixels, kept smooth and close to reference pictures.

`weights` says how much each guide counts at each pixel, and `penalty` finds the minimum.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import mix_pixels, mix_planes, square
from rpca_video.compute.jit import kernel
from rpca_video.frames import FLOAT32, Layout, Mask, Pixels, storage_limits, to_layout_type
from rpca_video.missing.interpolation import fill_planes
from rpca_video.missing.penalty import QuadraticPenalty
from rpca_video.missing.plates import OBJECT_SIDE
from rpca_video.missing.weights import Strength, WeightEstimator

STEPS, COLOUR_STEPS = 10, 4  # Of conjugate gradients. Colour has less detail to get right.
HOLE_SIDE, HOLE_STEPS = 9, 32  # A hole of this many pixels a side takes more steps to cross.
# Steps end sooner once the squared residual has fallen to this, times the observed share squared.
# Where much is missing, and in a hole, a small residual says little of the error.
CONVERGED = 0.02
COVERED_CHANGE = 30.0  # Levels from the plate, at which its detail is as likely hidden as seen.
TILE = 360  # Pixels a side at most, so that the work stays in the cache and skips whole areas.
MARGIN = 12  # Pixels around a tile, which is the radius of the weights' window.
# Brightness, and two colour differences that are independent of it.
TO_OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.array([[3], [2], [4]])
FROM_OPPONENTS = np.linalg.inv(TO_OPPONENTS)


Tile = tuple[slice, slice]
WHOLE = slice(0, None), slice(0, None)


class Guide(NamedTuple):
    """A whole picture that the frame may resemble in places."""

    pixels: Pixels
    strength: Strength
    guessed: Mask | None = None  # Where it was not observed either.


def first_guess(pixels: Pixels, missing: Mask, plate: Pixels, layout: Layout) -> Pixels:
    """Return a float32 frame whose holes show the plate, relit by the pixels around them.

    Where those differ much from the plate, an object covers it, and they alone fill the hole.
    """
    plain, kept = _to_planes(pixels, layout), _to_planes(plate, layout)
    difference = fill_planes(plain - kept, missing)
    fill_planes(plain, missing)
    change = cv2.blur(np.abs(difference[0]), (OBJECT_SIDE, OBJECT_SIDE))
    _blend(plain, kept, difference, change)
    filled = _from_planes(plain, layout, FLOAT32)
    return np.asarray(cv2.copyTo(filled, missing.view(np.uint8), pixels.astype(np.float32)))


@kernel
def _blend(plain: Pixels, plate: Pixels, difference: Pixels, change: Pixels) -> None:
    """An observed pixel stays as it is, since it is the plate plus its difference."""
    for k in range(len(plain)):
        for y in range(len(change)):
            for x in range(change.shape[1]):
                cover = np.float32(1) + (change[y, x] * np.float32(1 / COVERED_CHANGE)) ** 2
                plain[k, y, x] += (plate[k, y, x] + difference[k, y, x] - plain[k, y, x]) / cover


def inpaint(
    guess: Pixels,
    missing: Mask,
    guides: Sequence[Guide],
    layout: Layout,
    dtype: np.dtype[np.generic] = FLOAT32,
    *,
    rough: bool = False,
) -> Pixels:
    """Return a copy of a frame, with better values than `guess` at its missing pixels.

    A `rough` filling, which another will refine, improves brightness alone and in half the steps.
    """
    restored = (
        guess.astype(dtype) if dtype in (guess.dtype, FLOAT32) else to_layout_type(guess, layout)
    )
    for rows, columns in product(_spans(layout.height), _spans(layout.width)):
        core, wide, inside = ((a, b) for a, b in zip(rows, columns, strict=True))
        if not missing[core].any():
            continue
        tile = _to_planes(guess, layout, wide)
        cropped = [
            Guide(
                _to_planes(pixels, layout, wide),
                strength,
                None if guessed is None else guessed[wide],
            )
            for pixels, strength, guessed in guides
        ]
        _inpaint_planes(tile, np.ascontiguousarray(missing[wide]), cropped, rough)
        cv2.copyTo(
            _from_planes(tile, layout, dtype)[inside], missing[core].view(np.uint8), restored[core]
        )
    return restored


def _spans(length: int) -> Iterator[tuple[slice, slice, slice]]:
    """Yield each tile's span, that span with its margins, and the former within the latter."""
    for start, stop in pairwise(np.linspace(0, length, -(-length // TILE) + 1).astype(int)):
        first = max(start - MARGIN, 0)
        yield slice(start, stop), slice(first, stop + MARGIN), slice(start - first, stop - first)


def _inpaint_planes(planes: Pixels, missing: Mask, guides: Sequence[Guide], rough: bool) -> None:
    """Improve a tile's planes in place. The guides are planes too."""
    estimator = WeightEstimator(planes[0], missing)
    weights = [estimator.similarity(own[0], strength, guessed) for own, strength, guessed in guides]
    penalty = QuadraticPenalty([estimator.smoothness(), *weights], missing)
    holed = cv2.erode(missing.view(np.uint8), square(HOLE_SIDE)).any()
    steps = (HOLE_STEPS if holed else STEPS) // (1 + rough)
    converged = CONVERGED * (not holed) * (1 - np.count_nonzero(missing) / missing.size) ** 2
    for index, plane in enumerate(planes[:1] if rough else planes):
        flat_and_guides: list[Pixels | float] = [0.0, *(guide.pixels[index] for guide in guides)]
        penalty.minimise(plane, flat_and_guides, COLOUR_STEPS if index else steps, converged)


def _to_planes(pixels: Pixels, layout: Layout, tile: Tile = WHOLE) -> Pixels:
    """Return a part of a frame as new float32 planes in levels, brightness first."""
    if pixels.ndim == 2:
        return np.multiply(pixels[tile], 1 / layout.level, dtype=np.float32)[None]
    planes, matrix = (
        np.empty((3, *pixels[tile].shape[:2]), np.float32),
        np.zeros((3, 4), np.float32),
    )
    matrix[:, :3] = TO_OPPONENTS / layout.level
    mix_pixels(np.ascontiguousarray(pixels[tile[0]]), tile[1].start, matrix, planes)
    return planes


def _from_planes(planes: Pixels, layout: Layout, dtype: np.dtype[np.generic]) -> Pixels:
    matrix = np.full((3, 4), 0.5 * (dtype.kind != "f"), np.float32)  # Storing an integer truncates.
    matrix[:, :3] = (FROM_OPPONENTS if len(planes) == 3 else np.eye(3)) * layout.level
    a, b, c = [*planes] * (3 // len(planes))
    channels, (low, high) = np.empty(planes.shape, dtype), storage_limits(layout.dtype)
    mix_planes(a, b, c, matrix, low, high, channels)
    return np.asarray(cv2.merge(list(channels)))
