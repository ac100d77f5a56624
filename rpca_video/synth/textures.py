"""Random pictures with the statistics of natural ones. Bare numbers here are the drawing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from rpca_video.frames import Pixels

Shape = tuple[int, int]  # Height and width.


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def smooth_noise(random: Generator, shape: Shape, size: float, stretch: float = 1.0) -> Pixels:
    """Return float32 noise of about unit deviation, in blobs `size` tall and `stretch` as wide."""
    cells = int(shape[0] / size) + 2, int(shape[1] / (size * stretch)) + 2
    noise = random.standard_normal(cells, np.float32)
    return np.asarray(cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC))


def fractal_noise(random: Generator, shape: Shape, size: float, stretch: float = 1.0) -> Pixels:
    octaves = (smooth_noise(random, shape, max(size / 3**n, 1), stretch) / 2**n for n in range(3))
    return np.asarray(sum(octaves))


def patch_of(random: Generator, shape: Shape, cover: float) -> Pixels:
    """Return a soft-edged region from 0 to 1 that covers about this share of the view."""
    noise = smooth_noise(random, shape, min(shape) * random.uniform(0.4, 1))
    return np.asarray(np.clip((noise - np.quantile(noise[::8, ::8], 1 - cover)) * 8, 0, 1), "f")


def random_colour(random: Generator) -> Pixels:
    """Most real surfaces are dull, and many are dark."""
    brightness = 255 * random.random() ** 1.3
    if random.random() < 0.08:  # But paint and plastic can be vivid.
        return np.asarray(random.uniform(0, 255, 3), np.float32)
    tint = random.normal(0, log_uniform(random, 0.02, 0.6), 3)
    return np.asarray(np.clip(brightness * (1 + tint), 0, 255), np.float32)


def random_picture(random: Generator, shape: Shape, photographs: Sequence[Pixels] = ()) -> Pixels:
    """Return float32 RGB: part of a photograph, or overlapping shapes under a fine texture."""
    if len(photographs) and random.random() < 0.65:
        photograph = photographs[int(random.integers(len(photographs)))]
        zoom = min(np.divide(photograph.shape[:2], shape).min(), log_uniform(random, 0.7, 3))
        height, width = (max(1, int(side * zoom)) for side in shape)
        top, left = random.integers(np.subtract(photograph.shape[:2], (height - 1, width - 1)))
        part = photograph[top : top + height, left : left + width, random.permutation(3)]
        return np.asarray(cv2.resize(part.astype("f"), shape[::-1], interpolation=cv2.INTER_AREA))

    picture = np.full((*shape, 3), random_colour(random))
    paint_shapes(random, picture, int(log_uniform(random, 1, 300)) - 1)
    texture = sum(
        log_uniform(random, 0.003, 0.12) * smooth_noise(random, shape, size)
        for size in (1.5, 5, 40)
    )
    textured = picture * (1 + np.asarray(texture)[..., None])
    return np.asarray(cv2.GaussianBlur(textured, (0, 0), random.uniform(0.3, 0.9)), "f")


def gravelled(random: Generator, picture: Pixels) -> Pixels:
    """Return the picture mixed with a ground as fine as its pixels, like gravel or grass."""
    shape, share = (picture.shape[0], picture.shape[1]), random.uniform(0.3, 1)
    stones = smooth_noise(random, shape, random.choice([1, 1, 1.5, 2.5]))[..., None]
    ground = 40 + 0.6 * random_colour(random) + random.uniform(8, 45) * stones
    return np.asarray(picture + share * (ground - picture), np.float32).clip(0, 255)


def paint_shapes(random: Generator, picture: Pixels, count: int) -> None:
    """Paint plain boxes and ellipses on the picture."""
    shape = picture.shape[:2]
    for _ in range(count):
        centre, size = random.random(2) * shape[::-1], max(shape) * log_uniform(random, 0.02, 0.6)
        sides = size, size * log_uniform(random, 0.03, 1)
        angle = random.choice([0, 90, random.uniform(0, 180)])
        box, colour = (centre.tolist(), sides, angle), random_colour(random).tolist()
        if random.random() < 0.3:
            cv2.ellipse(picture, box, colour, cv2.FILLED)
        else:
            cv2.fillPoly(picture, [cv2.boxPoints(box).astype(np.int32)], colour)
