"""The initial background: a weighted temporal mode, corrected by the boundary test.

The longest-lasting appearance is often a person. So the samples vote with more weight where
all around is calm, and vote again wherever boundaries show an object in the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from rpca_video.background.boundary import (
    CHROMA_WEIGHT,
    distance,
    draw_region,
    exceeds,
    find_boundaries,
)
from rpca_video.background.grid import Image
from rpca_video.compute.jit import kernel
from rpca_video.compute.statistics import quantile
from rpca_video.compute.threads import map_rows, parallel_map
from rpca_video.frames import Pixels

CANDIDATES = 12  # Per pixel, each the weightiest of a stretch of the sample.
MOTION_WINDOW = 1 / 6  # Of the view's side: wide enough to reach from a still body to its limbs.
MOTION_FLOOR = 0.05  # Calmer than this share of moving pixels counts for no more.
BOUNDARY_ROUNDS = 3  # A region that one round clears in part lets the next see its neighbours.
MIN_CHANGED = 0.002  # Of the view; after a round that changes less, another would change nothing.
MIN_BOUNDARY_SCORE = 0.2  # A boundary votes with its score beyond this.
TRANSIENT_WEIGHT = 0.3  # The weight of what neither the sample before nor the one after shows.
MIN_SUPPORT = 0.25  # Summed over the boundaries, what overturns the choice at a pixel.
FULL_WEIGHT = 255  # Weights are uint8.
_MOTION_WEIGHTS = np.ceil(
    FULL_WEIGHT * MOTION_FLOOR / (np.arange(256) / 127 + MOTION_FLOOR)
).astype(np.uint8)

STRIDE, POOL = 2, 5  # Every other pixel is looked at, and changes are pooled over so many.
QUIET_SHARE = 0.08  # The share of the time that every place is taken to be undisturbed.
REPEATED = 0.1  # Of the usual change: a sample that changes less repeats the last.
NOISE_MULTIPLE = 2.4  # Colours differ beyond this many times the quiet change between samples,
MIN_DIFFERENCE = 14.0  # and beyond this many levels, within which lighting strays.
FAINT_SHARE, FAINTEST = 0.07, 4.0  # In a faint clip, this share of its strongest changes instead.
MAX_NOISE_RATIO = 4.0  # To the view's median; more is steady traffic, not noise.
RIPPLING = 0.7  # Water and leaves change in their detail for at least this share of the time,
MAX_SWELL = 0.5  # while their pooled brightness changes by less than this share of that.


@dataclass(frozen=True)
class InitialBackground:
    """The chosen background, and how far a colour may be from it and still be the same."""

    plate: Image
    tolerance: Pixels  # uint8

    def differs(self, image: Image) -> Pixels:
        """Return 1 where the image shows something else, as uint8."""
        return exceeds(distance(image, self.plate), self.tolerance)


def initialise_background(
    images: Image, known: Image | None = None, seen: Pixels | None = None
) -> InitialBackground:
    """Choose from (samples, 3, height, width) images in time order, aligned and equally exposed.

    Where the uint8 masks `seen` are 0, an image has no vote.
    """
    count = len(images)
    steps = np.array(parallel_map(lambda i: distance(images[i], images[i - 1]), range(1, count)))
    tolerance = measure_tolerance(images, steps)
    moving = (steps > tolerance).view(np.uint8)
    moving = np.concatenate([moving[:1], moving, moving[-1:]])
    transient = moving[1:] & moving[:-1]
    if known is not None:
        return InitialBackground(known, tolerance)

    height, width = tolerance.shape
    window = int(np.sqrt(tolerance.size) * MOTION_WINDOW / 2) | 1
    plate, weights = images[0].copy(), np.empty((count, height, width), np.uint8)

    def weigh_by_motion(i: int) -> None:
        motion = (moving[i, ::2, ::2] + moving[i + 1, ::2, ::2]) * np.uint8(63)
        around = cv2.blur(motion, (window, window)) + cv2.blur(motion, (5, 5))
        cv2.resize(cv2.LUT(around, _MOTION_WEIGHTS), (width, height), weights[i])

    def weigh_by_boundaries(i: int) -> None:
        weights[i] = 0
        for boundary in find_boundaries(images[i], plate, tolerance):
            if boundary.score > MIN_BOUNDARY_SCORE:
                draw_region(
                    weights[i], boundary, FULL_WEIGHT * (boundary.score - MIN_BOUNDARY_SCORE)
                )
        cv2.copyTo(
            cv2.convertScaleAbs(weights[i], alpha=TRANSIENT_WEIGHT), transient[i], weights[i]
        )

    def update_mode(min_support: float) -> int:
        if seen is not None:
            np.multiply(weights, seen, out=weights)
        rows = partial(_weighted_mode, images, weights, tolerance, np.float32(min_support), plate)
        return sum(map_rows(rows, height))

    parallel_map(weigh_by_motion, range(count))
    update_mode(0)
    for _ in range(BOUNDARY_ROUNDS):
        parallel_map(weigh_by_boundaries, range(count))
        if update_mode(FULL_WEIGHT * MIN_SUPPORT) < MIN_CHANGED * tolerance.size:
            break
    return InitialBackground(plate, tolerance)


@kernel
def _weighted_mode(
    images: Image,
    weights: Pixels,
    tolerance: Pixels,
    min_support: np.float32,
    plate: Image,
    top: int,
    bottom: int,
) -> int:
    """Put the colour with the most votes in the plate; return how many pixels were decided.

    Choices are made by arithmetic: keeping an old value would compile to a slow masked store.
    """
    samples, _, _, width = images.shape
    stretches = min(CANDIDATES, samples)
    scratch = np.zeros((6, width), np.float32)
    luma, blue, red, support = scratch[0], scratch[1], scratch[2], scratch[3]
    most, reach, weighted = scratch[4], scratch[5], np.empty(samples, np.uint8)
    zero, one, chroma = np.float32(0), np.float32(1), np.float32(CHROMA_WEIGHT)
    decided = 0
    for y in range(top, bottom):
        for i in range(samples):
            heaviest = np.uint8(0)
            for x in range(width):
                heaviest = max(heaviest, weights[i, y, x])
            weighted[i] = heaviest
        for x in range(width):
            most[x], reach[x] = min_support, one / np.float32(tolerance[y, x])
        for stretch in range(stretches):
            stands = False
            for x in range(width):
                support[x] = -one
            for i in range(stretch * samples // stretches, (stretch + 1) * samples // stretches):
                if weighted[i]:
                    stands, weight = True, weights[i, y]
                    for channel in range(3):
                        line, candidate = images[i, channel, y], scratch[channel]
                        for x in range(width):
                            wins = np.float32(np.float32(weight[x]) > support[x])
                            candidate[x] = wins * line[x] + (one - wins) * candidate[x]
                    for x in range(width):
                        wins = np.float32(np.float32(weight[x]) > support[x])
                        support[x] = wins * np.float32(weight[x]) + (one - wins) * support[x]
            if not stands:
                continue
            for x in range(width):
                support[x] = zero
            for i in range(samples):
                if weighted[i]:
                    a, b, c, weight = (
                        images[i, 0, y],
                        images[i, 1, y],
                        images[i, 2, y],
                        weights[i, y],
                    )
                    for x in range(width):
                        far = abs(a[x] - luma[x]) + chroma * (
                            abs(b[x] - blue[x]) + abs(c[x] - red[x])
                        )
                        support[x] += np.float32(weight[x]) * max(one - (far * reach[x]) ** 2, zero)
            for channel in range(3):
                line, candidate = plate[channel, y], scratch[channel]
                for x in range(width):
                    wins = np.float32(support[x] > most[x])
                    line[x] = wins * candidate[x] + (one - wins) * line[x]
            for x in range(width):
                wins = np.float32(support[x] > most[x])
                most[x] = wins * support[x] + (one - wins) * most[x]
        for x in range(width):
            decided += most[x] > min_support
    return decided


def measure_tolerance(images: Image, steps: Pixels) -> Pixels:
    """Return uint8 distances, given the uint8 distances between consecutive images."""
    height, width = steps.shape[1:]
    steps = steps[:, ::STRIDE, ::STRIDE].copy()
    sizes = steps.mean(axis=(1, 2), dtype=np.float32)
    fresh = np.flatnonzero(sizes >= REPEATED * sizes.mean())
    pooled = [cv2.blur(steps[i], (POOL, POOL)) for i in fresh]
    lumas = images[:, 0, ::STRIDE, ::STRIDE]
    calm = parallel_map(
        lambda i: 255 - cv2.convertScaleAbs(cv2.blur(lumas[i + 1] - lumas[i], (POOL, POOL))), fresh
    )
    # Pooled over a patch, noise is steady in time, so even a busy place shows it in a lull.
    # But on water the lull is a boat.
    quiet, ripple = (quantile(pooled, share, len(fresh)) for share in (QUIET_SHARE, 1 - RIPPLING))
    quiet = np.minimum(quiet, MAX_NOISE_RATIO * (np.median(quiet[::2, ::2]) + 1))
    water = 255 - quantile(calm, 1 - RIPPLING, len(fresh)) < MAX_SWELL * ripple
    # The distances were rounded down.
    noise = np.where(cv2.medianBlur(water.view(np.uint8), POOL), ripple, quiet) + 0.5
    strongest = np.quantile(steps.max(axis=(1, 2)), 0.75)
    floor = np.clip(FAINT_SHARE * strongest, FAINTEST, MIN_DIFFERENCE)
    tolerance = np.clip(NOISE_MULTIPLE * noise, floor, 255).astype(np.uint8)
    return np.asarray(cv2.resize(tolerance, (width, height)))
