"""Registration: where on a canvas a frame lies, from Lucas-Kanade matches of a point in each cell.

Every cell has one vote, so a large object on a plain wall is not followed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import PROBES, Image, medoid, square
from rpca_video.background.motion import IDENTITY, Homography, Motion, Shape, project
from rpca_video.compute.sampling import thinned
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import PEDESTAL, Pixels

# Lengths here are in pixels of the pictures that are matched: the grid's, or twice that.
MAX_MATCHED_PIXELS = 60_000  # A larger view is matched at half its size.
MIN_SIDE = 40  # A smaller view has too few cells to tell the camera's motion from an object's.
CELLS = 320  # In a view.
WINDOW = 11  # Of Lucas-Kanade.
NEAR_LEVELS, FAR_LEVELS = 0, 3  # Of its pyramid, which reach a few pixels and a tenth of the view.
MIN_TEXTURE = 2e-4  # OpenCV's least eigenvalue of a window that can be matched.
MAX_MISMATCH = 0.6  # A window's mean difference from its match, over its own deviation.
INLIER = 0.4  # How far from the homography a match may be to count for it.
CLEAR_SUPPORT = 0.5  # Of the cells in view; no other motion could have more.
MIN_SUPPORT = 0.1  # The share of a view's cells that must agree on a motion,
MIN_SPAN = 0.6  # and the share of its width that those must span; a person or a car spans less.
STILL, MIN_STILL = 0.15, 0.05  # A camera is fixed if this share of the cells moves less than that,
CENTRE = 0.32  # and lies further from the middle than this share of the view.
MIN_ALIKE = 0.2  # Of those outer cells, that match in place. A moved camera leaves a twentieth.
PARALLAX, MESH_CELLS = 3.0, 1.0  # The most that the mesh follows, and its smoothing.
DIM, DIM_EDGE = 0.8, 7  # An edge line is dim below this share of the brightest of so many.
SHAKY_SHARE = 0.25  # Of the samples; if more are displaced, every frame is aligned.
STALE = 0.05  # A growing mosaic gets new points when it has grown by this share of a view.


class Matches(NamedTuple):
    cells: Pixels  # Flat indices of those whose points were found.
    points: Pixels  # (1, cells, 2)
    found: Pixels


class Canvas(NamedTuple):
    """Where a moving camera's sample lies."""

    shape: Shape
    poses: Sequence[Homography]  # From the canvas to each frame, to within a few pixels.
    home: int  # The frame that the others are registered to, directly or through others.


class Consensus(NamedTuple):
    support: int  # Matches that agree, or 0 if too few do.
    correction: Homography
    matches: Matches


class Registration:
    """Aligns frames with one luma plane. Points are taken only where it is `usable`, as uint8."""

    def __init__(
        self, reference: Pixels, view: Shape | None = None, usable: Pixels | None = None
    ) -> None:
        self.canvas: Shape = reference.shape
        self.view = view or self.canvas
        self._factor = 1 + (self.view[0] * self.view[1] > MAX_MATCHED_PIXELS)
        self._enlarge = np.diag([self._factor, self._factor, 1.0])  # `pyrDown` keeps the origin.
        self._shrink = np.linalg.inv(self._enlarge)
        self._detail = self._detail_of(reference)
        side = max(2, round((self.view[0] * self.view[1] / CELLS) ** 0.5 / self._factor))
        self._cells = rows, columns = [max(length // side, 1) for length in self._detail.shape]
        self._view_cells = self.view[0] * self.view[1] * rows * columns / reference.size

        strength = cv2.cornerMinEigenVal(self._detail, 5)
        usable = picture_area(reference) if usable is None else usable
        size = np.minimum(cv2.boundingRect(usable)[2:], self.view[::-1])
        self._least_span = MIN_SPAN * size / self._factor
        strength *= cv2.erode(usable[:: self._factor, :: self._factor], square(2 * WINDOW))
        down, across = (
            (np.arange(count) * length // count)[:, None] + np.arange(length // count)
            for count, length in zip(self._cells, strength.shape, strict=True)
        )
        blocks = strength[down[:, None, :, None], across[:, None]].reshape(rows, columns, -1)
        y, x = np.divmod(blocks.argmax(axis=2), across.shape[1])
        y, x = (y + down[:, :1]).ravel(), (x + across[:, 0]).ravel()
        self._points = np.column_stack([x, y]).astype(np.float32)[None]
        self._usable = (strength[y, x] > 0) & (min(self.view) >= MIN_SIDE)
        outer = np.abs(self._points[0] / strength.shape[::-1] - 0.5).max(axis=1) > CENTRE
        self._outer = np.flatnonzero(outer & self._usable)
        contrast = cv2.blur(cv2.absdiff(self._detail, 128), (WINDOW, WINDOW))
        self._limits = MAX_MISMATCH * contrast[y, x]
        # Flat indices of the pixels that a displacement changes most.
        self.edges = self._factor * (y * self.canvas[1] + x)

    def shows_same_view(self, luma: Pixels) -> bool:
        """Like `is_still`, but only to within a pixel or two, and also on plain edges."""
        x, y = self._points[0, self._outer].astype(int).T
        apart = cv2.blur(cv2.absdiff(self._detail, self._in_place(luma)), (WINDOW, WINDOW))[y, x]
        return bool(np.sum(apart < self._limits[self._outer]) > MIN_ALIKE * len(x))

    def is_still(self, luma: Pixels) -> bool:
        """Tell whether the camera is where it was for the reference.

        Water or traffic can fill most of a fixed view, and all flow one way. So a few points near
        the view's edge, where a followed subject is not, are enough.
        """
        _, points, found = self._flow(self._in_place(luma), self._outer, levels=0)
        still = np.abs(found - points)[0].max(axis=1) < STILL
        return still.sum() >= MIN_STILL * self._view_cells and self._spans(points, still)[0]

    def measure(self, luma: Pixels) -> Motion | None:
        """Return how a fixed camera is displaced, if it is."""
        return None if self.is_still(luma) else self.locate(luma)

    def locate(self, luma: Pixels, guess: Homography = IDENTITY) -> Motion | None:
        """Return where the frame lies, or None if no motion has enough support.

        A search from afar is dragged along by large objects, so one near the guess comes first.
        """
        warped, cells = self._warp(luma, guess)
        best = self._consensus(self._flow(warped, cells, NEAR_LEVELS))
        if best.support < CLEAR_SUPPORT * len(cells):
            far = self._consensus(self._flow(warped, cells, FAR_LEVELS))
            best = max(best, far, key=lambda each: each.support)
        if not best.support:
            return None
        cells, points, found = best.matches
        mesh = self._mesh(cells, (project(np.linalg.inv(best.correction), found) - points)[0])
        homography = guess @ self._enlarge @ best.correction @ self._shrink
        return Motion(homography / homography[2, 2], self.canvas, self.view, mesh)

    def _consensus(self, matches: Matches) -> Consensus:
        """Points in only a part of the view get a similarity, which holds better beyond them."""
        _, points, found = matches
        needed = max(MIN_SUPPORT * self._view_cells, 8)
        if points.shape[1] >= needed:
            correction, agree = cv2.findHomography(
                points, found, cv2.USAC_FAST, INLIER, maxIters=300
            )
            if not all(self._spans(points, agree)) or agree.sum() < 3 * needed:
                similarity, agree = cv2.estimateAffinePartial2D(
                    points, found, None, cv2.RANSAC, INLIER, 300
                )
                correction = None if similarity is None else np.vstack([similarity, IDENTITY[2]])
            if self._spans(points, agree)[0] and agree.sum() >= needed:
                return Consensus(int(agree.sum()), correction, matches)
        return Consensus(0, IDENTITY, matches)

    def _spans(self, points: Pixels, chosen: Pixels | None) -> list[bool]:
        """Tell whether the chosen points reach across the view, and whether they reach down it."""
        if chosen is None or not chosen.any():
            return [False, False]
        return list(np.ptp(points[0, chosen.ravel() > 0], axis=0) > self._least_span)

    def leave_out_movers(self, luma: Pixels, homography: Homography) -> None:
        """Stop using the points that another frame, which lies there, shows to be on objects."""
        cells, points, found = self._flow(*self._warp(luma, homography), FAR_LEVELS)
        self._usable[cells[np.abs(found - points)[0].max(axis=1) > PARALLAX / 2]] = False

    def _warp(self, luma: Pixels, guess: Homography) -> tuple[Pixels, Pixels]:
        """Return the frame on the canvas, by the guess, and the cells that it shows."""
        detail, small = self._detail_of(luma), self._shrink @ guess @ self._enlarge
        seen = project(small, self._points)[0]
        cells = np.flatnonzero(self._usable & ((seen >= 0) & (seen < detail.shape[::-1])).all(1))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = self._detail.copy()  # Beyond the frame, nothing seems to have moved.
        cv2.warpPerspective(
            detail, small, warped.shape[::-1], warped, flags, cv2.BORDER_TRANSPARENT
        )
        return warped, cells

    def _flow(self, detail: Pixels, cells: Pixels, levels: int) -> Matches:
        points = self._points[:, cells]
        if not len(cells):
            return Matches(cells, points, points)
        found, status, errors = cv2.calcOpticalFlowPyrLK(
            self._detail,
            detail,
            points[0],
            None,
            winSize=(WINDOW, WINDOW),
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
            minEigThreshold=MIN_TEXTURE,
        )
        good = np.flatnonzero(status)
        good = good[errors[good, 0] < self._limits[cells[good]]]
        return Matches(cells[good], points[:, good], found[None, good])

    def _mesh(self, cells: Pixels, offsets: Pixels) -> Pixels:
        """Smooth the offsets over the cells, by reweighted means, so that objects are left out."""
        mesh = np.zeros((*self._cells, 2), np.float32)
        sums = np.zeros((*self._cells, 3), np.float32)
        terms = np.column_stack([offsets, np.ones(len(cells), np.float32)])
        near = np.abs(offsets).max(axis=1) < PARALLAX
        for scale in (PARALLAX / 2, PARALLAX / 4, PARALLAX / 8):
            rest = np.square((offsets - mesh.reshape(-1, 2)[cells]) / scale).sum(axis=1)
            sums.reshape(-1, 3)[cells] = terms * (near / (1 + rest) ** 2)[:, None]
            means = cv2.GaussianBlur(sums, (0, 0), MESH_CELLS)
            mesh = means[..., :2] / (means[..., 2:] + 0.05)
        return mesh * self._factor

    def _in_place(self, luma: Pixels) -> Pixels:
        """Return a frame's detail less any bands of mains light, which would pass for a tilt."""
        detail = self._detail_of(luma)
        changes = np.sort(cv2.subtract(detail, self._detail, dtype=cv2.CV_16S)[:, ::4], axis=1)
        return np.asarray(cv2.convertScaleAbs(detail - changes[:, changes.shape[1] // 2, None]))

    def _detail_of(self, luma: Pixels) -> Pixels:
        """Return the picture to match, with the light on it evened out, as uint8."""
        small = (cv2.pyrDown(luma) if self._factor > 1 else cv2.blur(luma, (3, 3))) + 4 * PEDESTAL
        detail = small / cv2.blur(small, (WINDOW, WINDOW))
        return np.asarray(cv2.convertScaleAbs(np.maximum(detail - 0.5, 0), alpha=256))


def picture_area(luma: Pixels) -> Pixels:
    """Return 1 on the picture, and 0 on black bars and dim edges, which do not move with it."""

    def lit(means: Pixels) -> slice:
        around = cv2.dilate(means[None], np.ones((1, DIM_EDGE), np.uint8))[0]
        inside = np.flatnonzero(means > np.maximum(DIM * around, PEDESTAL / 2))
        return slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)

    area = np.zeros(luma.shape, np.uint8)
    area[lit(luma[:, ::4].mean(axis=1)), lit(luma[::4].mean(axis=0))] = 1
    return area


def register_sample(
    images: Image, trusted: Image, canvas: Canvas | None
) -> tuple[Image, list[Motion | None], Pixels | None]:
    """Return the images on the canvas, their motions, and uint8 masks of what each saw.

    A steady camera has no motions and no masks. Each image is registered to the mosaic of those
    before it, so errors do not add up.
    """
    count, view = len(images), images.shape[2:]
    if canvas is None:
        home = medoid(trusted)
        probes = images[thinned(count, PROBES), 0]
        found = parallel_map(Registration(home[0]).measure, probes)
        if sum(each is not None for each in found) <= SHAKY_SHARE * len(probes):
            return images, [None] * count, None
        first = next(i for i in range(count) if np.array_equal(images[i], home))
        canvas = Canvas(view, [IDENTITY] * count, first)

    motions: list[Motion | None] = [None] * count
    moved = np.empty((count, 3, *canvas.shape), np.float32)
    seen = np.empty((count, *canvas.shape), np.uint8)
    mosaic, covered = np.zeros(canvas.shape, np.float32), np.zeros(canvas.shape, np.uint8)
    registration, area = None, 0
    for side in range(canvas.home, count), range(canvas.home - 1, -1, -1):
        drift = IDENTITY
        for i in side:
            guess = canvas.poses[i] @ drift
            motion = registration and registration.locate(images[i, 0], guess)
            motions[i] = motion = motion or Motion(guess, canvas.shape, view)
            drift = np.linalg.inv(canvas.poses[i]) @ motion.homography
            moved[i] = motion.to_canvas(images[i], sharp=True)
            cv2.copyTo(moved[i, 0], covered ^ 1, mosaic)
            seen[i] = motion.covered(picture_area(images[i, 0]))
            covered |= seen[i]
            if cv2.countNonZero(covered) > area + STALE * images[0, 0].size:
                registration, area = Registration(mosaic, view, covered), cv2.countNonZero(covered)
            motion.forget()
    return moved, motions, seen
