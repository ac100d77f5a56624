"""Registration: camera shake as an affine map from the reference view to a frame."""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.background.grid import PROBES, Image, medoid
from rpca_video.compute.jit import kernel
from rpca_video.compute.regression import robust_fit
from rpca_video.compute.sampling import thinned
from rpca_video.compute.statistics import median
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels

Motion = Pixels  # (2, 3): takes (x, y, 1) in the reference view to (x, y) in the frame.

CELL = 8  # Pixels of the half-size image; each cell is judged at its steepest pixel.
LIGHT_WINDOW = 11  # Pixels of the half-size image, over which light is taken to be even.
REACH = 0.1  # Of the view's longer side: the greatest shift that is looked for.
SEARCH_SLACK = 0.4  # Pixels by which the best whole shift may still be off.
MAX_COST = 16.0  # Levels. A cell that differs by more is covered, however much more.
MIN_SAVING = 0.97  # A shift must cut the cost to this share, or a plain view would wander.
ROUNDS = 3  # Gauss-Newton steps.
MIN_SIDE = 40  # Pixels. A smaller view has too few cells to tell shake from an object.
# A motion is real if the cells that it makes fit outnumber those that it spoils by this share.
MIN_MAJORITY = 0.15
MIN_CHANGE = 0.5  # Levels. A cell has no score on a smaller change of its difference.
SHAKY_SHARE = 0.25  # Of the samples; if more are displaced, every frame is aligned.


class Registration:
    """Aligns images with one reference.

    Every part of the view has one vote, so a large object on a plain wall is not followed.
    """

    def __init__(self, reference: Pixels) -> None:
        """`reference` is a luma plane."""
        self.usable = min(reference.shape) >= MIN_SIDE
        # Flat indices of the pixels that shake changes most.
        self.edges = np.arange(reference.size)
        if not self.usable:
            return
        half = _detail(reference)
        dy, dx = np.gradient(half)
        side = max(2, round(CELL * min(half.shape) / 160))
        rows, columns = (length // side for length in half.shape)
        steepness = np.hypot(dx, dy)[: rows * side, : columns * side]
        cells = steepness.reshape(rows, side, columns, side).swapaxes(1, 2)
        best = cells.reshape(rows, columns, -1).argmax(axis=2)
        y = (np.arange(rows)[:, None] * side + best // side).ravel()
        x = (np.arange(columns) * side + best % side).ravel()
        self._places = np.stack([x, y, np.ones_like(x)], axis=1).astype(np.float32)
        self.edges = 2 * y * reference.shape[1] + 2 * x
        self._values = half[y, x]
        self._slack = SEARCH_SLACK * steepness[y, x]
        self._centring = np.array([[1, 0, -x.mean()], [0, 1, -y.mean()], [0, 0, 1]], np.float32)
        centred = self._centring @ self._places.T
        self._terms = np.vstack([dx[y, x] * centred, dy[y, x] * centred])

    def measure(self, luma: Pixels) -> Motion | None:
        """Return how the image is displaced, or None if it matches as well where it is."""
        if not self.usable:
            return None
        half = _detail(luma)
        reach = round(REACH * max(half.shape))
        padded = cv2.copyMakeBorder(half, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        costs = _search(padded, self._places, self._values, self._slack, 2 * reach + 1)
        dy, dx = np.subtract(divmod(costs.argmin(), len(costs)), reach)
        if costs.min() > MIN_SAVING * costs[reach, reach]:
            dy = dx = 0
        motion = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
        for _ in range(ROUNDS):
            step = np.zeros(len(self._terms), np.float32)
            robust_fit(self._terms, self._difference(half, motion), step)
            motion -= step.reshape(2, 3) @ self._centring
        unaligned = self._difference(half, np.eye(2, 3, dtype=np.float32))
        if _majority(unaligned, self._difference(half, motion)) < MIN_MAJORITY:
            return None
        motion[:, 2] *= 2
        return motion

    def _difference(self, half: Pixels, motion: Motion) -> Pixels:
        places = (self._places @ motion.T)[None]
        values = cv2.remap(half, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(values[0] - self._values)


def _detail(luma: Pixels) -> Pixels:
    """Return the image at half size, with the light on it evened out."""
    half = cv2.pyrDown(luma) + PEDESTAL
    return np.asarray(
        cv2.divide(half, cv2.blur(half, (LIGHT_WINDOW, LIGHT_WINDOW)) + PEDESTAL, scale=128)
    )


@kernel
def _search(padded: Pixels, places: Pixels, values: Pixels, slack: Pixels, side: int) -> Pixels:
    """Return the cells' summed, bounded differences under every whole shift."""
    costs = np.zeros((side, side), np.float32)
    for cell in range(len(values)):
        x, y, value = int(places[cell, 0]), int(places[cell, 1]), values[cell]
        least = slack[cell]
        for dy in range(side):
            line, out = padded[y + dy, x:], costs[dy]
            for dx in range(side):
                out[dx] += min(
                    max(abs(line[dx] - value) - least, np.float32(0)), np.float32(MAX_COST)
                )
    return costs


def _majority(before: Pixels, after: Pixels) -> float:
    """Return the share of cells whose difference has halved, less that where it has doubled."""
    before, after = np.abs(before), np.abs(after)
    better = np.count_nonzero(before > 2 * after + MIN_CHANGE)
    return (better - np.count_nonzero(after > 2 * before + MIN_CHANGE)) / len(before)


def warp(
    plane: Pixels,
    motion: Motion,
    out: Pixels | None = None,
    *,
    inverse: bool = False,
    outside: float | None = None,
    sharp: bool = False,
) -> Pixels:
    """Move a steady picture to the frame's view, or with `inverse` the reverse.

    What comes from beyond the edge repeats the edge, or has the value `outside`. `sharp`
    blurs less at five times the cost, which pays for what goes into a model.
    """
    kind = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
    return np.asarray(
        cv2.warpAffine(
            plane,
            motion,
            plane.shape[1::-1],
            out,
            flags=kind | (cv2.WARP_INVERSE_MAP if inverse else 0),
            borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
            borderValue=(outside or 0,),
        )
    )


def warp_image(
    image: Image,
    motion: Motion,
    *,
    inverse: bool = False,
    outside: float | None = None,
    sharp: bool = False,
) -> Image:
    moved = np.empty_like(image)
    for plane, out in zip(image, moved, strict=True):
        warp(plane, motion, out, inverse=inverse, outside=outside, sharp=sharp)
    return moved


def enlarge_motion(motion: Motion, factor: float) -> Motion:
    """Return the same motion for a picture `factor` times the size."""
    centre = np.full(2, (factor - 1) / 2)
    shift = factor * motion[:, 2] + centre - motion[:, :2] @ centre
    return np.column_stack([motion[:, :2], shift])


def register_sample(images: Image, trusted: Image) -> tuple[list[Motion | None], bool]:
    """Align the images in place if the camera shakes; return their motions and whether it does."""
    probes = images[thinned(len(images), PROBES)]
    registration = Registration(medoid(trusted)[0])
    motions = parallel_map(registration.measure, probes[:, 0])
    if sum(motion is not None for motion in motions) <= SHAKY_SHARE * len(probes):
        return [None] * len(images), False
    if len(trusted) == len(images):  # The registered median has no objects to mislead.
        registered = [
            luma if motion is None else warp(luma, motion, inverse=True)
            for luma, motion in zip(probes[:, 0], motions, strict=True)
        ]
        registration = Registration(median(registered))

    def align(image: Image) -> Motion | None:
        motion = registration.measure(image[0])
        if motion is not None:
            image[...] = warp_image(image, motion, inverse=True, sharp=True)
        return motion

    return parallel_map(align, images), True
