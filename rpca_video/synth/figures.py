"""Moving things of random shape, surface and path. Bare numbers here are the drawing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from rpca_video.frames import Pixels
from rpca_video.synth.textures import Shape, log_uniform, random_colour, random_picture

KINDS = ("person", "vehicle", "animal", "box")
POSES = 4
DRAWN = 96  # Pixels along the side of a pose, before it is scaled.
FAINTEST = 0.2  # The cover of a pixel from which a speck or a tail is in the mask.


class Sun(NamedTuple):
    """How figures cast their shadows."""

    depth: Pixels  # The share of red, green and blue that a shadow takes away.
    across: float  # Where the shadow of a point falls, for each unit of its height.
    down: float
    blur: float  # A share of the figure's size.

    @classmethod
    def at_random(cls, random: Generator) -> Sun:
        hard = random.random() < 0.55
        depth = random.uniform(0.3, 0.8) if hard else random.uniform(0, 0.4)
        tint = 1 + random.uniform(-0.03, 0.12) * np.array([1, 0, -1])
        down = random.choice([-1, 1, 1]) * random.uniform(0.1, 0.7)
        blur = log_uniform(random, 0.005, 0.03) if hard else log_uniform(random, 0.03, 0.2)
        return cls(np.asarray(depth * tint, np.float32), random.normal(0, 0.7), down, blur)


class Figure:
    def __init__(
        self,
        random: Generator,
        shape: Shape,
        frames: int,
        size: float,
        kind: str,
        photographs: Sequence[Pixels] = (),
        cutout: Pixels | None = None,
    ) -> None:
        """`size` is its longer side in pixels. A square RGBA `cutout` replaces its kind."""
        self._size, self._path = size, _path(random, shape, frames, size)
        side, seed = max(2, round(size)), random.integers(2**32)
        poses = (_silhouette(np.random.default_rng(seed), kind, pose) for pose in range(POSES))
        self._poses = [
            cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in poses
        ]
        self._surface = _surface(random, side, photographs)
        if cutout is not None:
            scaled = cv2.resize(cutout.astype("f"), (side, side), interpolation=cv2.INTER_AREA)
            self._poses = [scaled[..., 3] / 255] * POSES
            self._surface = scaled[..., random.permutation(3)] * np.float32(
                random.uniform(0.6, 1.3)
            )
        if random.random() < 0.3:  # Motion blur.
            self._surface = cv2.blur(self._surface, (1 + int(size * random.uniform(0, 0.1)), 1))

    def cast_shadow(self, shadows: Pixels, index: int, sun: Sun) -> None:
        """Add the figure's shadow to a plane that runs from 0 to 1."""
        pose, (x, y) = self._poses[index % POSES], self._path[index]
        side, blur = len(pose), max(sun.blur * self._size, 0.4)
        axes = np.array([[1, -sun.across], [0, -sun.down]])
        corner = np.array([x, y + side]) - axes @ (0, side)
        if placed := _place(pose, axes, corner, shadows.shape, 3 * blur):
            window, shadow = placed
            np.maximum(shadows[window], cv2.GaussianBlur(shadow, (0, 0), blur), out=shadows[window])

    def leave_wake(self, foam: Pixels, index: int) -> None:
        """Add a trail behind the figure to a plane that runs from 0 to 1."""
        trail = (
            self._path[max(index - 30, 0) : index + 1] + np.multiply(self._size, (0.5, 0.9))
        ).astype(int)
        for age, (start, end) in enumerate(pairwise(trail.tolist())):
            if math.dist(start, end) < len(foam) / 5:
                cv2.line(foam, start, end, (age / len(trail),), math.ceil(self._size / 4))

    def draw(self, picture: Pixels, mask: Pixels, index: int, opacity: float) -> None:
        pose = self._poses[index % POSES]
        layer = np.dstack([self._surface * pose[..., None], pose])
        if placed := _place(layer, np.eye(2), self._path[index], mask.shape, 2):
            window, moved = placed
            cover = moved[..., 3]
            picture[window] += opacity * (moved[..., :3] - picture[window] * cover[..., None])
            peak = cv2.dilate(cover, np.ones((3, 3), np.uint8))
            mask[window] |= cover > np.maximum(peak / 2, FAINTEST)


def _place(
    image: Pixels, axes: Pixels, corner: Pixels, shape: tuple[int, ...], margin: float
) -> tuple[tuple[slice, slice], Pixels] | None:
    """Return the part of the view that the mapped image reaches, and the image in that part."""
    corners = len(image) * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) @ axes.T + corner
    low = np.maximum(corners.min(axis=0) - margin, 0).astype(int)
    high = np.minimum(corners.max(axis=0) + margin + 1, shape[::-1]).astype(int)
    if (high <= low).any():
        return None
    moved = cv2.warpAffine(image, np.column_stack([axes, corner - low]), (high - low).tolist())
    return np.s_[low[1] : high[1], low[0] : high[0]], moved


def _path(random: Generator, shape: Shape, frames: int, size: float) -> Pixels:
    """Return the top left corner in each frame. A figure may rest, or jump as in a time-lapse."""
    angle = random.normal(0, 0.5) + random.choice([0, np.pi])
    speed = max(shape) / frames * log_uniform(random, 0.25, 5)
    speeds = np.full(frames, speed if random.random() < 0.9 else max(shape) / 2.7)
    if random.random() < 0.25:
        start = random.integers(frames)
        speeds[start : start + random.integers(1 + frames * 2 // 3)] *= 0.01
    angles = angle + np.cumsum(random.normal(0, 1 / frames, frames))
    steps = speeds[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    lap = np.add(shape[::-1], size) * random.uniform(1, 1.3)
    return np.asarray((random.random(2) * lap + np.cumsum(steps, axis=0)) % lap - size)


def _silhouette(random: Generator, kind: str, pose: int) -> Pixels:
    """Return a square from 0 to 1. The figure stands on its lower edge."""
    image, swing = np.zeros((DRAWN, DRAWN), np.uint8), math.sin(2 * math.pi * (pose + 0.5) / POSES)

    def stroke(start: Sequence[float], end: Sequence[float], width: float) -> None:
        ends = ((round(x * DRAWN), round(y * DRAWN)) for x, y in (start, end))
        cv2.line(image, next(ends), next(ends), (255,), max(1, round(width * DRAWN)), cv2.LINE_AA)

    def block(left: float, top: float, right: float, bottom: float) -> None:
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        skewed = corners + random.normal(0, 0.03 * (kind == "vehicle"), (4, 2))
        cv2.fillPoly(image, [(skewed * DRAWN).astype(np.int32)], (255,), cv2.LINE_AA)

    if kind == "person":
        girth, stride = random.uniform(0.16, 0.3), random.uniform(0.03, 0.22) * swing
        stroke((0.5, 0.08), (0.5, 0.09), 0.14)
        stroke((0.5, 0.27), (0.5, random.uniform(0.48, 0.62)), girth)
        for side in (-1, 1):
            stroke((0.5 + side * 0.04, 0.55), (0.5 + side * (0.04 + stride), 0.96), girth * 0.42)
            stroke((0.5 + side * 0.08, 0.22), (0.5 + side * (0.13 - stride / 2), 0.55), 0.06)
    elif kind == "vehicle":
        roof = random.uniform(0.1, 0.6)
        block(0.05, (roof + 0.9) / 2, 0.95, 0.93)
        block(random.uniform(0.05, 0.3), roof, random.uniform(0.7, 0.95), 0.8)
        for x in (0.24, 0.76):
            stroke((x, 0.9), (x, 0.91), 0.17)
    elif kind == "animal":
        body = random.uniform(0.25, 0.7, (random.integers(2, 5), 2))
        for start, end in pairwise(body):
            stroke(start, end, random.uniform(0.15, 0.45))
        for tip in random.random((random.integers(4), 2)):
            stroke(body[0], tip + 0.05 * swing, log_uniform(random, 0.015, 0.1))
    else:
        width, height = random.permutation([1, random.uniform(0.35, 1)])
        block(0, 1 - height, width, 1)
    return np.asarray(image / np.float32(255))


def _surface(random: Generator, side: int, photographs: Sequence[Pixels]) -> Pixels:
    """One paint or two, as of a coat and trousers, under more or less of a pattern."""
    surface = np.full((side, side, 3), random_colour(random))
    if random.random() < 0.5:
        surface[int(side * random.uniform(0.4, 0.7)) :] = random_colour(random) * 0.6
    pattern = random_picture(random, (side, side), photographs)
    return np.asarray(surface + (pattern - surface) * random.choice([0, 0.15, 0.4, 0.7, 1, 1]), "f")
