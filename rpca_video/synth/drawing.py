"""The empty street, drawn in flat shapes. Bare numbers here are the drawing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from rpca_video.frames import Pixels

SCENE_HEIGHT = 900  # Units from the top of the picture to the bottom.
_FRACTION_BITS = 4  # Corners lie on sixteenths of a pixel, so that slow things glide.
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])

Paint = Sequence[float]  # Red, green and blue, from 0 to 255.
Point = tuple[float, float]

# Where each strip of ground begins, in scene units from the top.
FAR_PAVEMENT, ROAD, NEAR_PAVEMENT = 500, 570, 800
SHADOW_AXES = (1.0, 0.0), (0.55, 0.2)  # Where the sun casts one step right and one step up.
SHADOW_DEPTH = 0.42  # Share of the light that a shadow takes away.

_SUN = np.array([1.05, 1.0, 0.93])  # Gain of red, green and blue.
_CLOUD = np.array([0.70, 0.73, 0.79])
_WALLS = (178, 92, 68), (226, 196, 146), (122, 152, 166), (214, 158, 110), (158, 170, 132)
_AWNINGS = (186, 52, 48), (36, 108, 92), (44, 78, 140), (222, 160, 44)
_GLASS = 62, 84, 106
_TRIM = 236, 230, 216


def shade(paint: Paint, factor: float) -> Paint:
    return [factor * channel for channel in paint]


@dataclass(frozen=True)
class Painter:
    """Draws on an image. A point (x, y) lands on the pixel (x, y) @ axes + origin."""

    image: Pixels
    axes: Pixels
    origin: Pixels
    ink: Paint | None = None  # Replaces every paint, for silhouettes.

    @classmethod
    def on(cls, image: Pixels, ink: Paint | None = None) -> Painter:
        return cls(image, np.eye(2) * len(image) / SCENE_HEIGHT, np.zeros(2), ink)

    def placed(self, at: Point, axes: ArrayLike) -> Painter:
        """Return a painter whose origin is `at` and whose unit steps are the rows of `axes`."""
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


def render_street(width: int, height: int, random: Generator) -> tuple[Pixels, Pixels]:
    """Return the sunny and the overcast picture, as (height, width, 3) uint8."""
    image = np.empty((height, width, 3), np.uint8)
    image[:] = np.linspace((104, 160, 222), (330, 290, 270), height).clip(0, 255)[:, None]
    shadows = np.zeros((height, width), np.uint8)
    painter, shadow_painter = Painter.on(image), Painter.on(shadows, ink=[255])
    span = SCENE_HEIGHT * width / height

    x = -random.uniform(0, 80)
    while x < span:
        tower = random.uniform(70, 150)
        painter.box(x, random.uniform(40, 190), tower, 500, shade((158, 182, 210), 1 + x % 0.1))
        x += tower * random.uniform(0.8, 1.5)
    _ground(painter, span, random)
    x, first_wall = -random.uniform(0, 120), int(random.integers(len(_WALLS)))
    for number in range(int(span / 200) + 2):
        x += _house(painter, x, _WALLS[(first_wall + number) % len(_WALLS)], random)
    for number, x in enumerate(np.arange(random.uniform(80, 220), span, 310)):
        draw, foot, seed = _lamp if number % 2 else _tree, (x, ROAD - 58), random.integers(2**32)
        draw(shadow_painter.placed(foot, SHADOW_AXES), np.random.default_rng(seed))
        draw(painter.placed(foot, [(1, 0), (0, -1)]), np.random.default_rng(seed))

    surface = image * _texture(width, height, random)[..., None]
    shadow = cv2.GaussianBlur(shadows, (0, 0), height / 400)[..., None] / 255
    sunny, overcast = surface * _SUN * (1 - SHADOW_DEPTH * shadow), surface * _CLOUD
    return sunny.clip(0, 255).astype(np.uint8), overcast.clip(0, 255).astype(np.uint8)


def _texture(width: int, height: int, random: Generator) -> Pixels:
    """Return a gain near 1 with stains and grain at several scales, and none in the high sky."""
    texture = np.zeros((height, width), np.float32)
    for rows, strength in (6, 0.02), (30, 0.018), (110, 0.022), (330, 0.04):
        noise = random.standard_normal((rows, max(1, rows * width // height)), np.float32)
        texture += strength * cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    texture *= np.linspace(0, 3, height).clip(0, 1)[:, None]
    return texture + 1


def _ground(painter: Painter, span: float, random: Generator) -> None:
    painter.box(0, ROAD, span, NEAR_PAVEMENT - ROAD, (98, 100, 106))
    for top, bottom in (FAR_PAVEMENT, ROAD), (NEAR_PAVEMENT, SCENE_HEIGHT):
        painter.box(0, top, span, bottom - top, (140, 134, 126))
        rows = np.linspace(top, bottom, 4)
        for row in range(3):
            for x in np.arange(-32 * row, span, 64):
                slab = shade((188, 180, 168), random.uniform(0.92, 1.05))
                painter.box(x, rows[row], 60, rows[1] - top - 3, slab)
    for kerb in ROAD, NEAR_PAVEMENT:
        painter.box(0, kerb - 6, span, 9, (210, 206, 198))
    painter.box(0, ROAD + 3, span, 6, (72, 72, 76))
    crossing = span * 0.66
    for x in np.arange(20, span, 150):
        if not crossing - 100 < x < crossing + 190:
            painter.box(x, 676, 80, 6, (224, 220, 204))
    for y in range(ROAD + 20, NEAR_PAVEMENT - 20, 35):
        x = crossing + (y - ROAD) * 0.15
        painter.polygon([(x, y), (x + 150, y), (x + 153, y + 18), (x + 3, y + 18)], (220, 218, 210))
    painter.disc((span * 0.2, 730), (38, 11), (70, 68, 68))


def _house(painter: Painter, left: float, wall: Paint, random: Generator) -> float:
    """Draw a house with a shop in it, and return its width."""
    bays, floors = int(random.integers(3, 5)), int(random.integers(2, 5))
    width, height = 70 * bays + 20, 150 + 78 * floors
    house = painter.placed((left, FAR_PAVEMENT), [(1, 0), (0, -1)])
    house.box(0, 0, width, height, shade(wall, 0.88))
    for row, y in enumerate(range(0, height - 10, 11)):
        for x in range(11 * (row % 2), width - 10, 22):
            house.box(x, y, min(20, width - x), 9, shade(wall, random.uniform(0.93, 1.06)))
    house.box(width * random.uniform(0.1, 0.8), height, 26, 34, shade(wall, 0.7))
    house.box(-5, height - 8, width + 10, 16, shade(_TRIM, 0.9))
    house.box(0, height - 16, width, 8, shade(wall, 0.6))
    for x in range(25, width - 40, 70):
        for y in range(150, height - 70, 78):
            house.box(x - 4, y - 5, 48, 60, _TRIM)
            house.box(x, y, 40, 51, shade(_GLASS, random.uniform(0.7, 1.6)))
            house.box(x, y + 51, 40, -random.uniform(0, 28), (206, 196, 172))
            house.box(x + 19, y, 2, 51, _TRIM)
    awning = _AWNINGS[random.integers(len(_AWNINGS))]
    house.box(12, 0, width - 24, 122, shade(awning, 0.5))
    house.box(22, 22, width - 100, 72, _GLASS)
    house.box(width - 66, 2, 42, 92, shade(_GLASS, 0.7))
    for x in range(30, width - 100, 22):
        house.box(x, 24, 15, random.uniform(10, 36), random.uniform(90, 220, 3).tolist())
    for stripe, x in enumerate(range(10, width - 20, 20)):
        house.box(x, 98, 20, 30, _TRIM if stripe % 2 else awning)
        house.disc((x + 10, 98), (10, 7), _TRIM if stripe % 2 else awning)
    return width


def _tree(painter: Painter, random: Generator) -> None:
    painter.stroke((0, 0), (2, 170), 13, (84, 62, 46))
    for light in np.linspace(0.55, 1.3, 260):
        angle, reach = (
            random.uniform(0, 2 * np.pi),
            random.uniform(0, 1) ** 0.5 * (105 - 35 * light),
        )
        centre = reach * np.cos(angle) - 12 * light, 190 + reach * np.sin(angle) + 22 * light
        leaves = shade((78, 128, 56), light * random.uniform(0.85, 1.15))
        painter.disc(centre, random.uniform(6, 13), leaves)


def _lamp(painter: Painter, random: Generator) -> None:
    iron = 44, 50, 54
    painter.stroke((0, 0), (0, 36), 12, iron)
    painter.stroke((0, 0), (0, 210), 6, iron)
    painter.polygon([(-8, 210), (8, 210), (14, 238), (-14, 238)], (244, 232, 190))
    painter.polygon([(-18, 238), (18, 238), (0, 252)], iron)
