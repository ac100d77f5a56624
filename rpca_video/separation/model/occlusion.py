"""Chooses, among all that a sample shows at each place, what is the background.

The longest-lasting appearance is often a person. So the first choice favours moments of calm
around the place, and is then corrected by seams: where two pictures differ over a region, the
one with an edge along that region's outline holds the object.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import parallel_map
from rpca_video.separation.model.grid import Image

CHROMA_WEIGHT = 1.5  # Chroma has the smaller range, and shadows leave it alone.
NOISE_MULTIPLE = 4.0  # Colours differ beyond this many times the quiet change between samples,
MIN_DIFFERENCE = 14.0  # and beyond this many levels, within which lighting strays.
MAX_NOISE_RATIO = 4.0  # To the view's median; more is steady traffic, not noise.
CANDIDATES = 16  # Per pixel, each the calmest of a stretch of the sample.
CALM_WINDOW = 1 / 6  # Of the view's side: wide enough to reach from a still body to its limbs.
CALM_FLOOR = 0.05  # Calmer than this share of moving pixels counts for no more.
SEAM_ROUNDS = 3
CLEAR_SEAM = 0.1  # On the scale of `_score_seams`, from -1 to 1.
SEAM_PRIOR = 12.0  # Outline pixels without an opinion, so that a speck's verdict is weak.
MIN_VOTES = 0.25  # Summed seam scores that overturn the choice at a pixel.


@dataclass(frozen=True)
class Choice:
    """The chosen background, and how far a colour may be from it and still be the same."""

    plate: Image
    tolerance: Pixels

    def differs(self, image: Image) -> Pixels:
        """Return 1 where the image shows something else, as uint8."""
        return _differs(image, self.plate, self.tolerance)

    def seams(self, image: Image) -> Pixels:
        """Return each differing region's score: below 0 for an object in the image, above 0 for
        one in the plate, and near 0 for a change of light, which has no outline in either."""
        count, labels = cv2.connectedComponents(self.differs(image))
        scores = np.empty(labels.shape, np.float32)
        _score_seams(image, self.plate, labels, count, scores)
        return scores


def choose_background(images: Image, known: Image | None = None) -> Choice:
    """Choose from (samples, 3, height, width) images in time order, aligned and equally exposed."""
    steps = np.array(
        parallel_map(lambda i: _distance(images[i], images[i - 1]), range(1, len(images)))
    )
    quiet = np.moveaxis(steps[:: max(1, len(steps) // CANDIDATES)], 0, -1).copy()
    quiet.sort()
    noise = cv2.blur(quiet[..., quiet.shape[-1] // 4].copy(), (5, 5))
    noise = np.minimum(noise, MAX_NOISE_RATIO * np.median(noise[::4, ::4]))
    tolerance = np.maximum(NOISE_MULTIPLE * noise, MIN_DIFFERENCE)
    if known is not None:
        return Choice(known, tolerance)

    moving = (steps > tolerance).view(np.uint8)
    window = int(np.sqrt(tolerance.size) * CALM_WINDOW) | 1
    weights = np.empty((len(images), *tolerance.shape), np.float32)

    def weigh_calm(i: int) -> None:
        motion = (moving[max(i - 1, 0)] + moving[min(i, len(moving) - 1)]) * np.uint8(127)
        around = cv2.add(
            cv2.blur(motion, (window, window)), cv2.blur(motion, (9, 9)), dtype=cv2.CV_32F
        )
        np.divide(1, around / 254 + CALM_FLOOR, out=weights[i])

    parallel_map(weigh_calm, range(len(images)))
    choice = Choice(np.zeros_like(images[0]), tolerance)
    _elect(images, weights, choice, 0.0)

    def weigh_seams(i: int) -> None:
        np.maximum(choice.seams(images[i]) - CLEAR_SEAM, 0, out=weights[i])
        # What was uncovered stays as it is, unlike a passer-by who happens to hide a ghost.
        weights[i][moving[max(i - 1, 0)] & moving[min(i, len(moving) - 1)] > 0] *= 0.1

    for _ in range(SEAM_ROUNDS):
        parallel_map(weigh_seams, range(len(images)))
        if _elect(images, weights, choice, MIN_VOTES) < SEAM_PRIOR:
            break
    return choice


def _elect(images: Image, weights: Pixels, choice: Choice, min_votes: float) -> int:
    """Put the colour with the most votes in the plate; return how many pixels were changed."""
    height = images.shape[2]

    def elect_rows(top: int) -> int:
        bottom = min(top + 16, height)
        return _elect_rows(images, weights, choice.tolerance, min_votes, top, bottom, choice.plate)

    return sum(parallel_map(elect_rows, range(0, height, 16)))


def _differs(a: Image, b: Image, tolerance: Pixels) -> Pixels:
    return cv2.medianBlur((_distance(a, b) > tolerance).view(np.uint8), 3)


@kernel
def _apart(luma: float, blue: float, red: float) -> float:
    return abs(luma) + np.float32(CHROMA_WEIGHT) * (abs(blue) + abs(red))  # type: ignore[return-value]


@kernel
def _distance(a: Image, b: Image) -> Pixels:
    out = np.empty(a.shape[1:], np.float32)
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = _apart(
                a[0, y, x] - b[0, y, x], a[1, y, x] - b[1, y, x], a[2, y, x] - b[2, y, x]
            )
    return out


@kernel
def _elect_rows(
    images: Image,
    weights: Pixels,
    tolerance: Pixels,
    min_votes: float,
    top: int,
    bottom: int,
    plate: Image,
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
            most[x], reach[x] = min_votes, 1 / tolerance[y, x]
        for stretch in range(stretches):
            votes[:] = -1
            stands = False
            for i in range(stretch * samples // stretches, (stretch + 1) * samples // stretches):
                stands |= voting[i]
                for x in range(width):
                    better = weights[i, y, x] > votes[x]
                    luma[x] = images[i, 0, y, x] if better else luma[x]
                    blue[x] = images[i, 1, y, x] if better else blue[x]
                    red[x] = images[i, 2, y, x] if better else red[x]
                    votes[x] = max(votes[x], weights[i, y, x])
            if not stands:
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
                        votes[x] += weight[x] * max(np.float32(1) - far, np.float32(0))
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
                kept = _step_across(plate, in_y, in_x, out_y, out_x)
                sums[label] += (kept - seen) / (kept + seen + MIN_DIFFERENCE / 2)
                lengths[label] += 1
    for label in range(count):
        sums[label] /= lengths[label] + SEAM_PRIOR
    for y in range(height):
        for x in range(width):
            scores[y, x] = sums[labels[y, x]]
