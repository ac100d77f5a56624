"""All the background that a moving camera saw, as one picture.

Views are only turned, scaled and shifted, and each place comes from the view that has it nearest
its middle. A camera that turns far thus gives a cylinder, where one plane could not hold it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image
from rpca_video.background.motion import (
    IDENTITY,
    Homography,
    corners,
    enlargement,
    project,
    translation,
)
from rpca_video.frames import Layout, Pixels
from rpca_video.scenes.camera_path import CameraPath

SPACING = 0.1  # Of the view's longer side, between the views that are pasted.
MAX_PIXELS, MAX_SIDE = 12_000_000, 30_000  # A larger panorama is scaled down.


class Panorama:
    def __init__(self, path: CameraPath, run: range, grid: Grid) -> None:
        keys = [*(each.start for each in path.positions(run, SPACING)), run[-1]]
        places, outline = [IDENTITY], corners(path.view)
        for last, index in pairwise(keys):
            *_, step = path.poses(range(last, index + 1))
            # The two views must agree at their seam, which is halfway between their middles.
            middle = outline.mean(axis=1, keepdims=True)
            seam = (middle + project(np.linalg.inv(step), middle)) / 2 + (outline - middle) / 8
            similarity, _ = cv2.estimateAffinePartial2D(project(step, seam), seam)
            places.append(places[-1] @ np.vstack([similarity, IDENTITY[2]]))
        outlines = np.concatenate([project(place, outline)[0] for place in places])
        size = np.ptp(outlines, axis=0) + 1
        scale = min(grid.factor, math.sqrt(MAX_PIXELS / size.prod()), MAX_SIDE / size.max())
        width, height = (2 * math.ceil(scale * side / 2) for side in size)
        fitted = enlargement(scale) @ translation(*-outlines.min(axis=0).round())
        self._places = {
            key: fitted @ place @ enlargement(1 / grid.factor)
            for key, place in zip(keys, places, strict=True)
        }
        self._view, self._layout = grid.layout, replace(grid.layout, width=width, height=height)
        self._pixels: Pixels | None = None

    def add(self, frames: range, background_of: Callable[[int], Pixels]) -> None:
        """Paste the views among these frames."""
        for index, place in self._places.items():
            if index in frames:
                self._paste(background_of(index), place)

    @property
    def pixels(self) -> Pixels | None:
        """In the clip's colours and planes, and black where the camera never looked."""
        return self._pixels

    def _paste(self, view: Pixels, place: Homography) -> None:
        if self._pixels is None:
            self._pixels = _black(self._layout)
            wholes = self._layout.planes(self._pixels)
            self._nearest = [np.zeros(plane.shape[:2], np.uint16) for plane in wholes]
        planes = self._view.planes(view), self._layout.planes(self._pixels), self._nearest
        for plane, whole, nearest in zip(*planes, strict=True):
            shrink = enlargement(len(plane) / self._view.height)
            own = shrink @ place @ np.linalg.inv(shrink)
            left, top, width, height = cv2.boundingRect(project(own, corners(plane.shape[:2])))
            left, top = max(left, 0), max(top, 0)
            window = np.s_[top : top + height, left : left + width]
            own, size = (translation(-left, -top) @ own)[:2], nearest[window].shape[::-1]
            nearness = cv2.warpAffine(_nearness(plane), own, size, flags=cv2.INTER_NEAREST)
            moved = cv2.warpAffine(plane, own, size, borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(moved, (nearness > nearest[window]).view(np.uint8), whole[window])
            np.maximum(nearest[window], nearness, out=nearest[window])


def _nearness(plane: Image) -> Pixels:
    """Return uint16 that falls with the squared distance from the middle, and is never 0."""
    down, across = (np.linspace(-side, side, side, dtype="f") ** 2 for side in plane.shape[:2])
    squares = down[:, None] + across
    return np.asarray(65_000 - squares * (64_000 / squares.max()), np.uint16)


def _black(layout: Layout) -> Pixels:
    pixels = np.full(layout.shape, 128, layout.dtype)
    layout.planes(pixels)[0][...] = layout.black
    return pixels
