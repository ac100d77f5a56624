"""Guided inpainting: a frame's missing pixels, kept smooth and close to reference pictures.

`weights` says how much each guide counts at each pixel, and `penalty` finds the minimum.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import square
from rpca_video.frames import Layout, Mask, Pixels, luma, storage_limits
from rpca_video.missing.interpolation import copy_where, fill_holes
from rpca_video.missing.penalty import QuadraticPenalty
from rpca_video.missing.plates import OBJECT_SIDE
from rpca_video.missing.weights import Strength, WeightEstimator

STEPS, COLOUR_STEPS = 10, 4  # Of conjugate gradients. Colour has less detail to get right.
HOLE_SIDE, HOLE_STEPS = 9, 32  # A hole of this many pixels a side takes more steps to cross.
COVERED_CHANGE = 30.0  # Levels from the plate, at which its detail is as likely hidden as seen.
TILE = 360  # Pixels a side at most, so that the work stays in the cache and skips whole areas.
MARGIN = 12  # Pixels around a tile, which is the radius of the weights' window.
# Brightness, and two colour differences that are independent of it.
TO_OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.array([[3], [2], [4]])
FROM_OPPONENTS = np.linalg.inv(TO_OPPONENTS)


class Guide(NamedTuple):
    """A whole picture that the frame may resemble in places."""

    pixels: Pixels
    strength: Strength
    guessed: Mask | None = None  # Where it was not observed either.


def first_guess(pixels: Pixels, missing: Mask, plate: Pixels, layout: Layout) -> Pixels:
    """Return a float32 frame whose holes show the plate, relit by the pixels around them.

    Where those differ much from the plate, an object covers it, and they alone fill the hole.
    """
    plain = fill_holes(pixels, missing)
    difference = fill_holes(plain - plate, missing)
    change = cv2.blur(np.abs(luma(difference, layout)), (OBJECT_SIDE, OBJECT_SIDE))
    share = missing / (1 + np.square(change / (COVERED_CHANGE * layout.level)))
    plain += (plate + difference - plain) * (share if plain.ndim == 2 else cv2.merge([share] * 3))
    return plain


def inpaint(
    guess: Pixels, missing: Mask, guides: Sequence[Guide], layout: Layout, *, rough: bool = False
) -> Pixels:
    """Return a float32 copy of a frame, with better values than `guess` at its missing pixels.

    A `rough` filling, which another will refine, improves brightness alone and in half the steps.
    """
    restored = guess.astype(np.float32)
    low, high = storage_limits(layout.dtype)
    for rows, columns in product(_spans(layout.height), _spans(layout.width)):
        core, wide, inside = zip(rows, columns, strict=True)
        if not missing[core].any():
            continue
        cropped = [
            Guide(pixels[wide], strength, None if guessed is None else guessed[wide])
            for pixels, strength, guessed in guides
        ]
        tile = _inpaint_tile(guess[wide], missing[wide], cropped, layout, rough)
        copy_where(restored[core], tile[inside].clip(low, high), missing[core])
    return restored


def _spans(length: int) -> Iterator[tuple[slice, slice, slice]]:
    """Yield each tile's span, that span with its margins, and the former within the latter."""
    for start, stop in pairwise(np.linspace(0, length, -(-length // TILE) + 1).astype(int)):
        first = max(start - MARGIN, 0)
        yield slice(start, stop), slice(first, stop + MARGIN), slice(start - first, stop - first)


def _inpaint_tile(
    guess: Pixels, missing: Mask, guides: Sequence[Guide], layout: Layout, rough: bool
) -> Pixels:
    level = layout.level
    planes = _to_planes(guess, level)
    pictures = [_to_planes(guide.pixels, level) for guide in guides]
    estimator = WeightEstimator(planes[0], missing)
    weights = [
        estimator.similarity(picture[0], guide.strength, guide.guessed)
        for picture, guide in zip(pictures, guides, strict=True)
    ]
    penalty = QuadraticPenalty([estimator.smoothness(), *weights], missing)
    steps = HOLE_STEPS if cv2.erode(missing.view(np.uint8), square(HOLE_SIDE)).any() else STEPS
    for index, plane in enumerate(planes[:1] if rough else planes):
        flat_and_guides: list[Pixels | float] = [0.0, *(picture[index] for picture in pictures)]
        penalty.minimise(plane, flat_and_guides, COLOUR_STEPS if index else steps // (1 + rough))
    if len(planes) == 1:
        return planes[0] * level
    return np.asarray(cv2.transform(cv2.merge(planes), FROM_OPPONENTS * level))


def _to_planes(pixels: Pixels, level: float) -> Sequence[Pixels]:
    """Return new float32 planes in levels, brightness first."""
    if pixels.ndim == 2:
        return [np.multiply(pixels, 1 / level, dtype=np.float32)]
    opponents = cv2.transform(pixels.astype(np.float32, copy=False), TO_OPPONENTS / level)
    return list(cv2.split(opponents))
