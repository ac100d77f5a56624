"""Where two pictures differ, and which of them holds the object there.

It is the one with an edge along the outline of the region in which they differ.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import Image, length_scale, square
from rpca_video.compute.jit import kernel
from rpca_video.frames import PEDESTAL, Pixels

CHROMA_WEIGHT = 1.5  # Chroma has the smaller range, and shadows leave it alone.
# An outline lies at this share of the strongest difference within so many pixels. Any lower, and
# it would follow the object's soft shadow.
OUTLINE_LEVEL, PEAK_WINDOW = 0.25, 21.0
GAP = 9.0  # Pixels. Narrower gaps are camouflage, whose rims belong to the background.
RIM = 5  # Pixels across the blur of an outline, which goes with its region.
SHARP = 0.45  # An outline takes this share of the difference in one step; light fades slowly.
MIN_NET_CHANGE = 0.3  # Of a region's change, what is left after averaging unless it is blur.
FAINT_STEP = 14.0  # Levels. Smaller steps give weak scores.
PIXEL_PRIOR = 0.03  # The weight, as a score of 0, of each pixel of outline,
PRIOR = 6.0  # and of the whole outline, so that a speck's verdict is weak.


class Boundary(NamedTuple):
    """A region's outline, and a score: -1 if only the image has an edge there, 1 if only the
    plate has, and near 0 for a change of light, which has an edge in neither."""

    outline: Pixels
    score: float


def find_boundaries(image: Image, plate: Image, tolerance: Pixels) -> list[Boundary]:
    """Return the boundaries around what differs by more than the uint8 `tolerance`."""
    scale, apart = length_scale(image), distance(image, plate)
    peak = cv2.dilate(apart, square(PEAK_WINDOW * scale))
    level = cv2.max(tolerance, cv2.convertScaleAbs(peak, alpha=OUTLINE_LEVEL))
    regions = cv2.morphologyEx(exceeds(apart, level), cv2.MORPH_CLOSE, square(GAP * scale))
    found = score_boundaries(image, plate, regions)
    return [each for each in found if each.score < 0 or not _is_blur(image, plate, each.outline)]


def _is_blur(image: Image, plate: Image, outline: Pixels) -> bool:
    """Blur takes edges away too, but it only moves light about, so its changes cancel nearby."""
    left, top, width, height = cv2.boundingRect(outline)
    rows = slice(max(top - RIM, 0), top + height + RIM)
    columns = slice(max(left - RIM, 0), left + width + RIM)
    change = image[:, rows, columns] - plate[:, rows, columns]
    nets = (cv2.norm(cv2.blur(plane, (2 * RIM + 1,) * 2), cv2.NORM_L1) for plane in change)
    gross = cv2.norm(change[0], cv2.NORM_L1)
    return bool(next(nets) < MIN_NET_CHANGE * gross and sum(nets) < gross)


def score_boundaries(image: Image, plate: Image, regions: Pixels) -> list[Boundary]:
    """Return the boundaries around the regions of a uint8 mask."""
    outlines, _ = cv2.findContours(regions, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outlines = [outline for outline in outlines if len(outline) > 3]
    if not outlines:
        return []
    starts = np.cumsum([0, *map(len, outlines[:-1])])
    points = np.concatenate(outlines).reshape(-1, 2)
    scores = np.zeros((len(points), 4), np.float32)
    _compare_steps(image, plate, regions, points, scores)
    sums, weights, across, beside = np.add.reduceat(scores, starts).T
    # Gravel has a step across any outline, so a plain object on it would pass for the ground.
    stands_out = np.clip(2 * across / (beside + 1) - 2, 0, 1)
    sums = np.where(sums > 0, sums * stands_out, sums)
    return list(map(Boundary, outlines, (sums / (weights + PRIOR)).tolist()))


def draw_regions(boundaries: Sequence[Boundary], shape: tuple[int, ...]) -> Pixels | None:
    """Return the regions inside the boundaries as a uint8 mask, or None if there are none."""
    mask = np.zeros(shape, np.uint8)
    for boundary in boundaries:
        draw_region(mask, boundary, 1)
    return mask if boundaries else None


def draw_region(canvas: Pixels, boundary: Boundary, value: float) -> None:
    """Fill the boundary's region and its blurred rim."""
    cv2.drawContours(canvas, [boundary.outline], 0, (value,), cv2.FILLED)
    cv2.polylines(canvas, [cv2.approxPolyDP(boundary.outline, 1, True)], True, (value,), RIM - 1)


def exceeds(distances: Pixels, level: Pixels) -> Pixels:
    """Return 1 where the distance is above the level for most of a 3 x 3 patch, as uint8."""
    return np.asarray(cv2.medianBlur((distances > level).view(np.uint8), 3))


def distance(a: Image, b: Image) -> Pixels:
    """Return how far apart the colours are, in whole levels up to 255, as uint8."""
    out = np.empty(a.shape[1:], np.uint8)
    _distance(a.reshape(3, -1), b.reshape(3, -1), out.reshape(-1))
    return out


@kernel
def _distance(a: Pixels, b: Pixels, out: Pixels) -> None:
    for i in range(len(out)):
        chroma = abs(a[1, i] - b[1, i]) + abs(a[2, i] - b[2, i])
        far = abs(a[0, i] - b[0, i]) + np.float32(CHROMA_WEIGHT) * chroma
        out[i] = np.int32(min(far, np.float32(255)))


@kernel
def _compare_steps(
    image: Image, plate: Image, regions: Pixels, points: Pixels, out: Pixels
) -> None:
    """Write each point's score, its weight, and the plate's steps across it and just outside."""
    height, width = regions.shape
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        if not (2 <= x < width - 2 and 2 <= y < height - 2):
            continue
        for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            out_y, out_x = y + 2 * dy, x + 2 * dx
            if regions[y + dy, x + dx] or regions[out_y, out_x]:
                continue
            depth = 0  # Blur spreads an edge over a few pixels.
            while depth < 2 and regions[y - dy * (depth + 1), x - dx * (depth + 1)]:
                depth += 1
            in_y, in_x = y - dy * depth, x - dx * depth
            far_y = min(max(out_y + 3 * dy, 0), height - 1)
            far_x = min(max(out_x + 3 * dx, 0), width - 1)
            seen = kept = 0.0
            for c in range(3):
                weight = CHROMA_WEIGHT if c else 1.0
                seen += weight * abs(image[c, in_y, in_x] - image[c, out_y, out_x])
                kept += weight * abs(plate[c, in_y, in_x] - plate[c, out_y, out_x])
                out[i, 3] += weight * abs(plate[c, out_y, out_x] - plate[c, far_y, far_x])
            out[i, 2] += kept
            kept *= abs(image[0, out_y, out_x]) + PEDESTAL
            kept /= abs(plate[0, out_y, out_x]) + PEDESTAL
            out[i, 1] += PIXEL_PRIOR
            if abs(kept - seen) > SHARP * abs(image[0, in_y, in_x] - plate[0, in_y, in_x]):
                score = (kept - seen) / (kept + seen + FAINT_STEP)
                out[i, 0] += score
                out[i, 1] += abs(score)
