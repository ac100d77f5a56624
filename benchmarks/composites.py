"""Figures over a backdrop, drawn with a known matte, shadow and clean plate."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.harness import Array

SIZE = 270, 480
FRAMES, EMPTY = 60, 12  # The figure enters after the empty frames.
OVERSAMPLING = 3


class Shot(NamedTuple):
    """Float32 arrays with the frames on the first axis, but `frames` is uint8."""

    frames: Array
    plates: Array  # Without the figure, its shadow and the noise.
    alpha: Array
    colours: Array  # The figure's own.
    shadows: Array  # Their depth, in levels.


def texture(random: np.random.Generator, colour: Array, contrast: float, size=SIZE) -> Array:
    """Return a colour with blotches of several sizes, mostly in brightness."""
    picture = np.full((*size, 3), colour, np.float32)
    for width in 1.5, 5, 20:
        noise = random.normal(size=(*size, 1)) + 0.4 * random.normal(size=(*size, 3))
        blurred = cv2.GaussianBlur(noise.astype(np.float32), (0, 0), width)
        picture += contrast / 3**0.5 * blurred / blurred.std()
    return picture.clip(15, 240)


def silhouette(x: float, phase: float) -> Array:
    """Return the cover of a figure that walks."""
    canvas = np.zeros([OVERSAMPLING * side for side in SIZE], np.uint8)

    def at(across: float, down: float) -> tuple[int, int]:
        return round(OVERSAMPLING * (x + across)), round(OVERSAMPLING * down)

    cv2.circle(canvas, at(0, 55), 20 * OVERSAMPLING, 255, -1)
    cv2.ellipse(canvas, at(0, 120), (32 * OVERSAMPLING, 52 * OVERSAMPLING), 0, 0, 360, 255, -1)
    for side in -1, 1:
        foot = at(side * (22 + 14 * np.sin(phase)), 215)
        cv2.line(canvas, at(side * 10, 150), foot, 255, 22 * OVERSAMPLING)
    return cv2.resize(canvas, SIZE[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def shoot(
    seed: int,
    *,
    softness: float = 0.5,
    motion_blur: int = 1,
    shadow: float = 0.0,
    penumbra: float = 3.0,
    reflection: float = 0.0,
    noise: float = 2.0,
    grain_size: float = 0.0,
    defocus: float = 0.0,
    shake: float = 0.0,
    backdrop: Array | None = None,
    frames: int = FRAMES,
) -> Shot:
    """Draw a clip. Lengths are in pixels; `shadow` and `reflection` are shares of the light."""
    random = np.random.default_rng(seed)
    ground = texture(random, random.uniform(120, 180, 3), 14) if backdrop is None else backdrop
    ground = cv2.resize(ground, SIZE[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
    cloth = texture(random, random.permutation([40, 70, random.uniform(40, 220)]), 12)
    pictures = []
    for index in range(frames):
        x = -90 + 12.3 * (index - EMPTY) if index >= EMPTY else -1000
        cover = silhouette(x, index / 2)
        colours = np.roll(cloth, round(x), axis=1)
        cast = cv2.warpAffine(cover, np.array([[1, -0.6, 135], [0, -0.2, 268]]), SIZE[::-1])
        cast = shadow * cv2.GaussianBlur(cast, (0, 0), penumbra)[..., None]
        mirrored = cv2.warpAffine(cover, np.array([[1.0, 0, 0], [0, -1, 452]]), SIZE[::-1])
        mirrored = reflection * cv2.GaussianBlur(mirrored, (0, 0), 2)[..., None]
        alpha, colours = (
            cv2.blur(cv2.GaussianBlur(layer, (0, 0), softness), (motion_blur, 1))
            for layer in (cover, colours)
        )
        plate = ground * np.float32(1 + 0.05 * np.sin(index / 9))
        if blur := defocus * max(0, np.sin(np.pi * (index - 25) / 15)) * (25 < index < 40):
            plate = cv2.GaussianBlur(plate, (0, 0), blur)
        if shake:
            move = np.column_stack([np.eye(2), random.uniform(-shake, shake, 2)])
            plate = cv2.warpAffine(plate, move, SIZE[::-1], borderMode=cv2.BORDER_REFLECT)
        behind = plate * (1 - cast) + mirrored * (colours - plate)
        grain = random.standard_normal(plate.shape, np.float32)
        if grain_size:
            grain = cv2.GaussianBlur(grain, (0, 0), grain_size)
        frame = behind + alpha[..., None] * (colours - behind) + noise * grain / grain.std()
        depth = (plate - behind).mean(axis=2)
        pictures.append((frame.round().clip(0, 255).astype(np.uint8), plate, alpha, colours, depth))
    return Shot(*map(np.stack, zip(*pictures, strict=True)))
