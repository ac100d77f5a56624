"""Measures camera shake as an affine map from the steady view to a frame."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.regression import robust_fit

Motion = Pixels  # (2, 3): takes (x, y, 1) in the steady view to (x, y) in the frame.

CELL = 8  # Pixels of the half-size image; each cell is judged at its steepest pixel.
ROUNDS = 4  # Gauss-Newton steps.
MIN_SIDE = 40  # Pixels. A smaller view has too few cells to tell shake from an object.
MIN_IMPROVEMENT = 0.8  # A motion is real if it cuts the median difference to this share,
MIN_DIFFERENCE = 1.0  # not counting this many levels of it.


class Aligner:
    """Aligns images with one reference.

    Every part of the view has one vote, so a large object on a plain wall is not followed.
    """

    def __init__(self, reference: Pixels) -> None:
        """`reference` is a luma plane."""
        self.usable = min(reference.shape) >= MIN_SIDE
        if not self.usable:
            return
        half = cv2.pyrDown(reference)
        self._quarter = cv2.pyrDown(half)
        self._window = cv2.createHanningWindow(self._quarter.shape[::-1], cv2.CV_32F)
        dy, dx = np.gradient(half)
        side = max(2, round(CELL * min(half.shape) / 160))
        rows, columns = (length // side for length in half.shape)
        steepness = np.hypot(dx, dy)[: rows * side, : columns * side]
        cells = steepness.reshape(rows, side, columns, side).swapaxes(1, 2)
        best = cells.reshape(rows, columns, -1).argmax(axis=2)
        y = (np.arange(rows)[:, None] * side + best // side).ravel()
        x = (np.arange(columns) * side + best % side).ravel()
        self._places = np.stack([x, y, np.ones_like(x)], axis=1).astype(np.float32)
        self._values = half[y, x]
        self._centring = np.array([[1, 0, -x.mean()], [0, 1, -y.mean()], [0, 0, 1]], np.float32)
        centred = self._centring @ self._places.T
        light = [self._values - self._values.mean(), np.ones_like(self._values)]
        self._terms = np.vstack([dx[y, x] * centred, dy[y, x] * centred, *light])

    def measure(self, luma: Pixels) -> Motion | None:
        """Return how the image is displaced, or None if it matches as well where it is."""
        if not self.usable:
            return None
        half = cv2.pyrDown(luma)
        # OpenCV multiplies both images by the window in place.
        (dx, dy), _ = cv2.phaseCorrelate(self._quarter.copy(), cv2.pyrDown(half), self._window)
        still = np.eye(2, 3, dtype=np.float32)
        shifted = np.array([[1, 0, 2 * dx], [0, 1, 2 * dy]], np.float32)
        unaligned = self._mismatch(half, still)
        motion = shifted if self._mismatch(half, shifted) < unaligned else still
        for _ in range(ROUNDS):
            step = np.zeros(len(self._terms), np.float32)
            robust_fit(self._terms, self._difference(half, motion), step)
            motion -= step[:6].reshape(2, 3) @ self._centring
        if not self._mismatch(half, motion) < MIN_IMPROVEMENT * unaligned:
            return None
        motion[:, 2] *= 2
        return motion

    def _difference(self, half: Pixels, motion: Motion) -> Pixels:
        places = (self._places @ motion.T)[None]
        values = cv2.remap(half, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        return np.asarray(values[0] - self._values)

    def _mismatch(self, half: Pixels, motion: Motion) -> float:
        difference = self._difference(half, motion)
        middle = len(difference) // 2
        level = np.partition(difference, middle)[middle]
        return float(np.partition(np.abs(difference - level), middle)[middle]) + MIN_DIFFERENCE


def warp(
    plane: Pixels, motion: Motion, *, steady: bool = False, outside: float | None = None
) -> Pixels:
    """Move a steady picture to the frame's view, or with `steady` the reverse.

    What comes from beyond the edge repeats the edge, or has the value `outside`.
    """
    return cv2.warpAffine(
        plane,
        motion,
        plane.shape[1::-1],
        flags=cv2.INTER_LINEAR | (cv2.WARP_INVERSE_MAP if steady else 0),
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
        borderValue=(outside or 0,),
    )


def warp_image(image: Image, motion: Motion, *, steady: bool = False) -> Image:
    return np.stack([warp(plane, motion, steady=steady) for plane in image])


def enlarge_motion(motion: Motion, factor: float) -> Motion:
    """Return the same motion for a picture `factor` times the size."""
    centre = np.full(2, (factor - 1) / 2)
    shift = factor * motion[:, 2] + centre - motion[:, :2] @ centre
    return np.column_stack([motion[:, :2], shift])
