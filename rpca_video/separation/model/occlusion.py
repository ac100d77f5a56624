"""Chooses, among all that a sample shows at each place, what is the background.

The longest-lasting appearance is often a person. So the samples vote with more weight where
all around is calm, and vote again wherever seams show an object in the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import map_rows, parallel_map
from rpca_video.separation.model.grid import Image, square
from rpca_video.separation.model.seams import (
    CHROMA_WEIGHT,
    distance,
    draw_region,
    exceeds,
    find_seams,
)
from rpca_video.separation.model.tolerance import measure_tolerance

CANDIDATES = 12  # Per pixel, each the weightiest of a stretch of the sample.
CALM_WINDOW = 1 / 6  # Of the view's side: wide enough to reach from a still body to its limbs.
CALM_FLOOR = 0.05  # Calmer than this share of moving pixels counts for no more.
SEAM_ROUNDS = 3  # A region that one round clears in part lets the next see its neighbours.
MIN_CHANGED = 0.002  # Of the view; after a round that changes less, another would change nothing.
CLEAR_SEAM = 0.2  # A seam votes with its score beyond this.
PASSING_VOTE = 0.3  # The weight of what neither the sample before nor the one after shows.
MIN_VOTES = 0.25  # Summed over the seams, what overturns the choice at a pixel.
FULL_VOTE = 255  # Weights are uint8.
_CALM_WEIGHTS = np.ceil(FULL_VOTE * CALM_FLOOR / (np.arange(256) / 127 + CALM_FLOOR)).astype(
    np.uint8
)


@dataclass(frozen=True)
class Choice:
    """The chosen background, and how far a colour may be from it and still be the same."""

    plate: Image
    tolerance: Pixels  # uint8

    @cached_property
    def textured(self) -> Pixels:
        """Where the plate's own detail is enough to pass the tolerance, were it to stir."""
        detail = cv2.morphologyEx(self.plate[0], cv2.MORPH_GRADIENT, square(7))
        return np.asarray(detail > self.tolerance)

    def differs(self, image: Image) -> Pixels:
        """Return 1 where the image shows something else, as uint8."""
        return exceeds(distance(image, self.plate), self.tolerance)


def choose_background(images: Image, known: Image | None = None) -> tuple[Choice, Pixels]:
    """Choose from (samples, 3, height, width) images in time order, aligned and equally exposed.

    Also returns, as uint8, where each image shows what neither the one before nor after does.
    """
    count = len(images)
    steps = np.array(parallel_map(lambda i: distance(images[i], images[i - 1]), range(1, count)))
    tolerance = measure_tolerance(images, steps)
    moving = (steps > tolerance).view(np.uint8)
    moving = np.concatenate([moving[:1], moving, moving[-1:]])
    passing = moving[1:] & moving[:-1]
    if known is not None:
        return Choice(known, tolerance), passing

    height, width = tolerance.shape
    window = int(np.sqrt(tolerance.size) * CALM_WINDOW / 2) | 1
    plate, weights = np.zeros_like(images[0]), np.empty((count, height, width), np.uint8)

    def weigh_calm(i: int) -> None:
        motion = (moving[i, ::2, ::2] + moving[i + 1, ::2, ::2]) * np.uint8(63)
        around = cv2.blur(motion, (window, window)) + cv2.blur(motion, (5, 5))
        cv2.resize(cv2.LUT(around, _CALM_WEIGHTS), (width, height), weights[i])

    def weigh_seams(i: int) -> None:
        weights[i] = 0
        for seam in find_seams(images[i], plate, tolerance):
            if seam.score > CLEAR_SEAM:
                draw_region(weights[i], seam, FULL_VOTE * (seam.score - CLEAR_SEAM))
        cv2.copyTo(cv2.convertScaleAbs(weights[i], alpha=PASSING_VOTE), passing[i], weights[i])

    def elect(min_votes: float) -> int:
        rows = partial(_elect, images, weights, tolerance, np.float32(min_votes), plate)
        return sum(map_rows(rows, height))

    parallel_map(weigh_calm, range(count))
    elect(0)
    for _ in range(SEAM_ROUNDS):
        parallel_map(weigh_seams, range(count))
        if elect(FULL_VOTE * MIN_VOTES) < MIN_CHANGED * tolerance.size:
            break
    return Choice(plate, tolerance), passing


@kernel
def _elect(
    images: Image,
    weights: Pixels,
    tolerance: Pixels,
    min_votes: np.float32,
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
    luma, blue, red, votes = scratch[0], scratch[1], scratch[2], scratch[3]
    most, reach, voting = scratch[4], scratch[5], np.empty(samples, np.uint8)
    zero, one, chroma = np.float32(0), np.float32(1), np.float32(CHROMA_WEIGHT)
    decided = 0
    for y in range(top, bottom):
        for i in range(samples):
            heaviest = np.uint8(0)
            for x in range(width):
                heaviest = max(heaviest, weights[i, y, x])
            voting[i] = heaviest
        for x in range(width):
            most[x], reach[x] = min_votes, one / np.float32(tolerance[y, x])
        for stretch in range(stretches):
            stands = False
            for x in range(width):
                votes[x] = -one
            for i in range(stretch * samples // stretches, (stretch + 1) * samples // stretches):
                if voting[i]:
                    stands, weight = True, weights[i, y]
                    for channel in range(3):
                        line, candidate = images[i, channel, y], scratch[channel]
                        for x in range(width):
                            wins = np.float32(np.float32(weight[x]) > votes[x])
                            candidate[x] = wins * line[x] + (one - wins) * candidate[x]
                    for x in range(width):
                        wins = np.float32(np.float32(weight[x]) > votes[x])
                        votes[x] = wins * np.float32(weight[x]) + (one - wins) * votes[x]
            if not stands:
                continue
            for x in range(width):
                votes[x] = zero
            for i in range(samples):
                if voting[i]:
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
                        votes[x] += np.float32(weight[x]) * max(one - (far * reach[x]) ** 2, zero)
            for channel in range(3):
                line, candidate = plate[channel, y], scratch[channel]
                for x in range(width):
                    wins = np.float32(votes[x] > most[x])
                    line[x] = wins * candidate[x] + (one - wins) * line[x]
            for x in range(width):
                wins = np.float32(votes[x] > most[x])
                most[x] = wins * votes[x] + (one - wins) * most[x]
        for x in range(width):
            decided += most[x] > min_votes
    return decided
