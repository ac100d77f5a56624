"""Flat shapes in scene units, so that one drawing serves every frame size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rpca_video.clip import Pixels

SCENE_HEIGHT = 900  # Units from the top of the picture to the bottom.
_FRACTION_BITS = 4  # Corners lie on sixteenths of a pixel, so that slow things glide.
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])

Paint = Sequence[float]  # Red, green and blue, from 0 to 255.
Point = tuple[float, float]


def shade(paint: Paint, factor: float) -> Paint:
    return [factor * channel for channel in paint]


@dataclass(frozen=True)
class Canvas:
    """Draws on an image. A point (x, y) lands on the pixel (x, y) @ axes + origin."""

    image: Pixels
    axes: Pixels
    origin: Pixels
    ink: Paint | None = None  # Replaces every paint, for silhouettes.

    @classmethod
    def on(cls, image: Pixels, ink: Paint | None = None) -> Canvas:
        return cls(image, np.eye(2) * len(image) / SCENE_HEIGHT, np.zeros(2), ink)

    def placed(self, at: Point, axes: ArrayLike) -> Canvas:
        """Return a canvas whose origin is `at` and whose unit steps are the rows of `axes`."""
        return replace(self, axes=np.asarray(axes) @ self.axes, origin=at @ self.axes + self.origin)

    def polygon(self, corners: ArrayLike, paint: Paint) -> None:
        points = (np.asarray(corners) @ self.axes + self.origin) * 2**_FRACTION_BITS
        rgba = (*(self.ink or paint), 255)
        cv2.fillPoly(self.image, [points.astype(np.int32)], rgba, cv2.LINE_8, _FRACTION_BITS)

    def box(self, x: float, y: float, width: float, height: float, paint: Paint) -> None:
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], paint)

    def disc(self, centre: Point, radius: float | Point, paint: Paint) -> None:
        self.polygon(_CIRCLE * radius + centre, paint)

    def stroke(self, start: Point, end: Point, width: float, paint: Paint) -> None:
        """Draw a line with round ends."""
        ends = np.concatenate([_CIRCLE * width / 2 + point for point in (start, end)])
        self.polygon(cv2.convexHull(ends.astype(np.float32))[:, 0], paint)
