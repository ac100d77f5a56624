"""Chooses, among all that a sample shows at each place, what is the background.

The longest-lasting appearance is often a person. So the first choice favours moments of calm
around the place, and is then corrected by seams: where two pictures differ over a region, the
one with an edge along that region's outline holds the object.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import map_rows, parallel_map
from rpca_video.separation.model.grid import PEDESTAL, Image, length_scale, square
from rpca_video.separation.model.tolerance import MIN_DIFFERENCE, measure_tolerance

CHROMA_WEIGHT = 1.5  # Chroma has the smaller range, and shadows leave it alone.
CANDIDATES = 16  # Per pixel, each the calmest of a stretch of the sample.
CALM_WINDOW = 1 / 6  # Of the view's side: wide enough to reach from a still body to its limbs.
CALM_FLOOR = 0.05  # Calmer than this share of moving pixels counts for no more.
SEAM_ROUNDS = 3  # A region that one round clears in part lets the next see its neighbours.
MIN_CHANGED = 0.001  # Of the view; after a round that changes less, another would change nothing.
# An outline lies at this share of the strongest difference within so many pixels. Any lower, and
# it would follow the object's soft shadow.
OUTLINE_LEVEL, PEAK_WINDOW = 0.25, 21.0
GAP = 9.0  # Pixels. Narrower gaps are camouflage, whose rims belong to the background.
RIM = 5.0  # Pixels of blur around a region, which go with it.
CLEAR_SEAM = 0.2  # On the scale of `Choice.seams`, from -1 to 1.
SEAM_PRIOR = 6.0  # Opinions of nought added to each outline, so that a speck's verdict is weak.
SHARP = 0.45  # An outline takes this share of the difference in one step; light fades slowly.
SILENCE = 0.03  # The weight, as an opinion of nought, of each pixel of outline.
PASSING_VOTE = 0.3  # The weight of what neither the sample before nor the one after shows.
MIN_VOTES = 0.25  # Summed seam scores that overturn the choice at a pixel.


@dataclass(frozen=True)
class Choice:
    """The chosen background, and how far a colour may be from it and still be the same."""

    plate: Image
    tolerance: Pixels  # uint8

    @cached_property
    def texture(self) -> Pixels:
        """The range of the plate's brightness around each pixel."""
        return cv2.morphologyEx(self.plate[0], cv2.MORPH_GRADIENT, square(7))

    def differs(self, image: Image) -> Pixels:
        """Return 1 where the image shows something else, as uint8."""
        return _exceeds(_distance(image, self.plate), self.tolerance)

    def seams(self, image: Image) -> Pixels:
        """Return each differing region's score: below 0 for an object in the image, above 0 for
        one in the plate, and near 0 for a change of light, which has no outline in either."""
        scale = length_scale(image)
        distance = _distance(image, self.plate)
        peak = cv2.dilate(distance, square(PEAK_WINDOW * scale))
        level = cv2.max(self.tolerance, cv2.convertScaleAbs(peak, alpha=OUTLINE_LEVEL))
        regions = cv2.morphologyEx(_exceeds(distance, level), cv2.MORPH_CLOSE, square(GAP * scale))
        return score_seams(image, self.plate, regions)


def score_seams(image: Image, plate: Image, regions: Pixels) -> Pixels:
    """Return the score of `Choice.seams` for each region of a uint8 mask, and 0 elsewhere."""
    count, labels = cv2.connectedComponents(regions)
    scores = np.empty(labels.shape, np.float32)
    _score_seams(image, plate, labels, count, scores)
    return scores


def choose_background(images: Image, known: Image | None = None) -> tuple[Choice, Pixels]:
    """Choose from (samples, 3, height, width) images in time order, aligned and equally exposed.

    Also returns, as uint8, where each image shows what neither the one before nor after does.
    """
    steps = np.array(
        parallel_map(lambda i: _distance(images[i], images[i - 1]), range(1, len(images)))
    )
    tolerance = measure_tolerance(images, steps)
    moving = (steps > tolerance).view(np.uint8)
    moving = np.concatenate([moving[:1], moving, moving[-1:]])
    passing = moving[1:] & moving[:-1]
    if known is not None:
        return Choice(known, tolerance), passing

    window = int(np.sqrt(tolerance.size) * CALM_WINDOW) | 1
    weights = np.empty((len(images), *tolerance.shape), np.float32)

    def weigh_calm(i: int) -> None:
        motion = (moving[i] + moving[i + 1]) * np.uint8(127)
        around = cv2.add(
            cv2.blur(motion, (window, window)), cv2.blur(motion, (9, 9)), dtype=cv2.CV_32F
        )
        np.divide(1, around / 254 + CALM_FLOOR, out=weights[i])

    parallel_map(weigh_calm, range(len(images)))
    choice = Choice(np.zeros_like(images[0]), tolerance)
    _elect(images, weights, choice, 0.0)

    def weigh_seams(i: int) -> None:
        scores = choice.seams(images[i])
        if scores.max() <= CLEAR_SEAM:
            weights[i] = 0
            return
        weights[i] = cv2.dilate(np.maximum(scores - CLEAR_SEAM, 0), square(RIM))
        weights[i] *= 1 - np.float32(1 - PASSING_VOTE) * passing[i]

    for _ in range(SEAM_ROUNDS):
        parallel_map(weigh_seams, range(len(images)))
        if _elect(images, weights, choice, MIN_VOTES) < MIN_CHANGED * tolerance.size:
            break
    return choice, passing


def _elect(images: Image, weights: Pixels, choice: Choice, min_votes: float) -> int:
    """Put the colour with the most votes in the plate; return how many pixels were changed."""
    elect = partial(_elect_rows, images, weights, choice.tolerance, min_votes, choice.plate)
    return sum(map_rows(elect, len(choice.tolerance)))


def _exceeds(distance: Pixels, level: Pixels) -> Pixels:
    return cv2.medianBlur((distance > level).view(np.uint8), 3)


@kernel
def _apart(luma: float, blue: float, red: float) -> float:
    return abs(luma) + np.float32(CHROMA_WEIGHT) * (abs(blue) + abs(red))  # type: ignore[return-value]


@kernel
def _distance(a: Image, b: Image) -> Pixels:
    """Return how far apart the colours are, in whole levels up to 255."""
    out: Pixels = np.empty(a.shape[1:], np.uint8)
    for y in range(len(out)):
        for x in range(a.shape[2]):
            far = _apart(a[0, y, x] - b[0, y, x], a[1, y, x] - b[1, y, x], a[2, y, x] - b[2, y, x])
            out[y, x] = np.int32(np.minimum(far, np.float32(255)))
    return out


@kernel
def _elect_rows(
    images: Image,
    weights: Pixels,
    tolerance: Pixels,
    min_votes: float,
    plate: Image,
    top: int,
    bottom: int,
) -> int:
    samples, _, _, width = images.shape
    stretches = min(CANDIDATES, samples)
    luma, blue, red = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    votes, most, reach = luma.copy(), luma.copy(), luma.copy()
    voting = np.empty(samples, np.bool_)
    changed = 0
    for y in range(top, bottom):
        for i in range(samples):
            total = np.float32(0)
            for x in range(width):
                total += weights[i, y, x]
            voting[i] = total > 0
        for x in range(width):
            most[x], reach[x] = min_votes, 1 / np.float32(tolerance[y, x])
        for stretch in range(stretches):
            votes[:] = -np.inf
            for i in range(stretch * samples // stretches, (stretch + 1) * samples // stretches):
                for x in range(width):
                    better = weights[i, y, x] > votes[x]
                    luma[x] = images[i, 0, y, x] if better else luma[x]
                    blue[x] = images[i, 1, y, x] if better else blue[x]
                    red[x] = images[i, 2, y, x] if better else red[x]
                    votes[x] = max(votes[x], weights[i, y, x])
            if votes.max() <= 0:
                continue
            votes[:] = 0
            for i in range(samples):
                if voting[i]:
                    a, b, c, weight = (
                        images[i, 0, y],
                        images[i, 1, y],
                        images[i, 2, y],
                        weights[i, y],
                    )
                    for x in range(width):
                        far = _apart(a[x] - luma[x], b[x] - blue[x], c[x] - red[x]) * reach[x]
                        votes[x] += weight[x] * max(np.float32(1) - far * far, np.float32(0))
            for x in range(width):
                if votes[x] > most[x]:
                    changed += most[x] == np.float32(min_votes)
                    most[x] = votes[x]
                    plate[0, y, x], plate[1, y, x], plate[2, y, x] = luma[x], blue[x], red[x]
    return changed


@kernel
def _step_across(image: Image, y: int, x: int, to_y: int, to_x: int) -> float:
    return _apart(
        image[0, y, x] - image[0, to_y, to_x],
        image[1, y, x] - image[1, to_y, to_x],
        image[2, y, x] - image[2, to_y, to_x],
    )


@kernel
def _score_seams(image: Image, plate: Image, labels: Pixels, count: int, scores: Pixels) -> None:
    """Compare the two pictures' steps from just inside each region to just outside it."""
    height, width = labels.shape
    sums, lengths = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            label = labels[y, x]
            if label == 0:
                continue
            for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                out_y, out_x = y + 2 * dy, x + 2 * dx
                if labels[y + dy, x + dx] != 0 or labels[out_y, out_x] != 0:
                    continue
                depth = 0  # Blur spreads an edge over a few pixels.
                while depth < 2 and labels[y - dy * (depth + 1), x - dx * (depth + 1)] != 0:
                    depth += 1
                in_y, in_x = y - dy * depth, x - dx * depth
                seen = _step_across(image, in_y, in_x, out_y, out_x)
                gain = (abs(image[0, out_y, out_x]) + PEDESTAL) / (
                    abs(plate[0, out_y, out_x]) + PEDESTAL
                )
                kept = _step_across(plate, in_y, in_x, out_y, out_x) * gain
                sharp = abs(kept - seen) > SHARP * abs(image[0, in_y, in_x] - plate[0, in_y, in_x])
                opinion = (kept - seen) / (kept + seen + MIN_DIFFERENCE) * sharp
                sums[label] += opinion
                lengths[label] += abs(opinion) + SILENCE
    for label in range(count):
        sums[label] /= lengths[label] + SEAM_PRIOR
    for y in range(height):
        for x in range(width):
            scores[y, x] = sums[labels[y, x]]
