"""Tells where a sample shows the background, if only in another light."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_video.background.boundary import distance, exceeds
from rpca_video.background.grid import Image, length_scale, square
from rpca_video.background.initialisation import InitialBackground
from rpca_video.compute.jit import kernel
from rpca_video.compute.statistics import median
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels

# Weights in the mean. The small ones count only where nothing was seen. A speck is a leaf or a
# splash: no part of the plate, but part of the noise if specks keep coming.
SEEN, SPECK, ALIKE = 255, 2, 1
SPECK_SIZE = 7.0  # Pixels. A speck is thinner than this, short-lived, and on textured ground.
MARGIN = 7.0  # Pixels around an object that its blur and its close shadow spoil.
# A new edge is a step of this many tolerances, plus this share of the pixel's whole change.
NEW_EDGE, EDGE_SHARP = 1.3, 0.4
EDGE_WINDOW = 25.0  # Pixels. In a window this wide, light leaves
MAX_EDGE_SHARE = 0.03  # no more than this share of new edges.
MIN_RIM = 60.0  # Pixels around the smallest pool of light. What is smaller is an insect.
MIN_FADING = 0.4  # The share of a pool of light's rim that fades out, not ending at an edge.

EXTREME = 0.2  # The share of the samples that stand for the dimmest light, and for the brightest.
MIN_SAMPLES = 3
MIN_CHANGE = 1.15  # The ratio of their gains below which the light counts as steady.
MIN_AGREEMENT = 0.4  # The correlation of a region's detail in the two lights, if it is one ground.


def find_visible(image: Image, transient: Pixels, initial: InitialBackground) -> Pixels:
    """Return each pixel's weight in the mean: `SEEN`, `SPECK`, `ALIKE` or 0, as uint8."""
    scale = length_scale(image)
    differs = initial.differs(image)
    edges = _new_edges(image, initial.plate, differs, initial.tolerance)
    edged = cv2.blur(edges, square(EDGE_WINDOW * scale).shape) > 255 * MAX_EDGE_SHARE
    plain = differs > edged  # Changed, far from any new edge: light, or the middle of an object.
    objects = differs & edged
    if plain.any():
        count, labels = cv2.connectedComponents(plain.view(np.uint8))
        rim = plain > cv2.erode(plain.view(np.uint8), square(3))
        fading = cv2.dilate(objects, square(3))[rim] == 0
        lengths = np.bincount(labels[rim], minlength=count)
        enclosed = np.bincount(labels[rim], fading, count) < MIN_FADING * lengths
        enclosed |= lengths < MIN_RIM * scale
        objects[plain] = enclosed[labels[plain]]
    transient = cv2.medianBlur(transient, 3)
    objects |= differs & transient  # What is seen once teaches nothing of light.
    bulky = cv2.morphologyEx(objects, cv2.MORPH_OPEN, square(SPECK_SIZE * scale))
    stirring = cv2.dilate(transient, square(5)) & initial.textured
    solid = objects & (cv2.dilate(bulky, square(2 * MARGIN * scale)) | (stirring ^ 1))
    margin = square(MARGIN * scale)
    weights = np.maximum((cv2.dilate(objects, margin) ^ 1) * np.uint8(SEEN), differs ^ ALIKE)
    return np.asarray(np.maximum(weights, (cv2.dilate(solid, margin) ^ 1) * np.uint8(SPECK)))


@kernel
def _new_edges(image: Image, plate: Image, differs: Pixels, tolerance: Pixels) -> Pixels:
    """Return 255 where a changed pixel has a step or colour that light would not make."""
    height, width = differs.shape
    out = np.zeros((height, width), np.uint8)
    pedestal = np.float32(PEDESTAL)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            if not differs[y, x]:
                continue
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            gain = (abs(image[0, y, x]) + pedestal) / (abs(plate[0, y, x]) + pedestal)
            step = abs(image[1, y, x] - gain * plate[1, y, x]) + abs(
                image[2, y, x] - gain * plate[2, y, x]
            )
            for c in range(3):
                step += abs(
                    image[c, y, right]
                    - image[c, y, left]
                    - gain * (plate[c, y, right] - plate[c, y, left])
                )
                step += abs(
                    image[c, below, x]
                    - image[c, above, x]
                    - gain * (plate[c, below, x] - plate[c, above, x])
                )
            if step > NEW_EDGE * tolerance[y, x] * max(gain, 1) + EDGE_SHARP * abs(
                image[0, y, x] - plate[0, y, x]
            ):
                out[y, x] = 255
    return out


def admit_scene_shadows(
    images: Image, gains: Sequence[float], tolerance: Pixels, visible: Pixels
) -> bool:
    """Mark such shadows as seen in `visible`, and tell whether there are any."""
    order, count = np.argsort(gains), int(EXTREME * len(gains))
    if count < MIN_SAMPLES or gains[order[-count]] < MIN_CHANGE * gains[order[count - 1]]:
        return False
    dim, bright = parallel_map(
        median, ([images[i] for i in some] for some in (order[:count], order[-count:]))
    )
    changed = exceeds(distance(dim, bright), tolerance)
    regions, labels = cv2.connectedComponents(changed)
    inside = cv2.erode(changed, square(3)) > 0
    a, b = (cv2.Laplacian(image[0], -1)[inside] for image in (dim, bright))
    both, first, second = (
        np.bincount(labels[inside], product / (a * a + b * b + 1), regions)
        for product in (a * b, a * a, b * b)
    )
    shadows = (both > MIN_AGREEMENT * np.sqrt(first * second) + 1)[labels]
    if not shadows.any():
        return False

    near = cv2.dilate(shadows.view(np.uint8), square(2 * MARGIN * length_scale(dim))) > 0
    low, high = np.minimum(dim, bright), np.maximum(dim, bright)

    def admit(i: int) -> None:
        between = np.maximum(images[i], low)  # np.clip is several times slower.
        covered = exceeds(distance(images[i], np.minimum(between, high, out=between)), tolerance)
        visible[i][near > cv2.dilate(covered, square(MARGIN * length_scale(dim)))] = SEEN

    parallel_map(admit, range(len(images)))
    return True
