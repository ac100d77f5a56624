"""A seeded scene of random scenery, figures, troubles and camera, with its true masks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from rpca_video.frames import Mask, Pixels
from rpca_video.synth.figures import KINDS, Figure, Sun
from rpca_video.synth.textures import (
    Shape,
    gravelled,
    log_uniform,
    paint_shapes,
    random_picture,
    smooth_noise,
)
from rpca_video.synth.troubles import CONDITIONS, SCENERY, Effect, pan

# Besides the troubles: what a microscope sees in place of figures.
SPECIMENS = ("particles", "cells")
JIGGLES = 50  # Steps of a Brownian path over a clip, however long that is.
GRAVEL_SHARE, COLLOID_SHARE = 0.25, 0.35


class LabelledFrame(NamedTuple):
    """One frame and the truth about it. Pictures are (height, width, 3) uint8 RGB."""

    frame: Pixels
    background: Pixels  # In this frame's light and camera position, without noise or actors.
    mask: Mask  # True on the actors; their shadows are background.


class TroubledScene:
    """Frames that are drawn when they are asked for, and are the same every time.

    `footage` is real video to lay all this over; its own objects are not in the mask.
    `photographs` lend their textures to the scenery and the figures, and `cutouts` are square RGBA
    pictures of real objects.
    """

    def __init__(
        self,
        shape: Shape,
        frames: int,
        seed: int,
        troubles: Collection[str] = (),
        *,
        figures: int | None = None,
        footage: Sequence[Pixels] | None = None,
        photographs: Sequence[Pixels] = (),
        cutouts: Sequence[Pixels] = (),
    ) -> None:
        random = np.random.default_rng(seed)
        self._frames, self._seed, self._footage = frames, seed, footage
        self._still = random_picture(random, shape, photographs)
        if random.random() < GRAVEL_SHARE:
            self._still = gravelled(random, self._still)
        paint_shapes(random, self._still, random.choice([0, 0, 2, 6]))  # Signs, doors, parked cars.
        self._scenery, self._conditions = (
            [make(random, shape, frames) for name, make in kind.items() if name in troubles]
            for kind in (SCENERY, CONDITIONS)
        )
        self._specimen: Effect | None = None
        if specimens := [name for name in SPECIMENS if name in troubles]:
            self._still = _slide(random, shape)
            if random.random() < COLLOID_SHARE:  # Bright field.
                self._still = 140 + (self._still - self._still.mean()) * random.uniform(0.03, 0.4)
            draw = _particles if specimens[0] == "particles" else _cells
            self._specimen, figures = draw(random, shape, frames), 0
        size = min(shape) * log_uniform(random, random.choice([0.015, 0.06, 0.15, 0.3]), 1)
        kind = str(random.choice(KINDS))
        if figures is None:
            figures = int(log_uniform(random, 1.5, 3 + min(3 * min(shape) / size, 25)))

        def cutout() -> Pixels | None:
            wanted = len(cutouts) and random.random() < 0.7
            return cutouts[int(random.integers(len(cutouts)))] if wanted else None

        self._figures = [
            Figure(
                random,
                shape,
                frames,
                size * log_uniform(random, 0.5, 1.5),
                each,
                photographs,
                cutout(),
            )
            for each in random.choice([kind, kind, kind, *KINDS], figures)
        ]
        self._foam = None
        if "water" in troubles and random.random() < 0.25:
            self._foam = np.clip(60 + 40 * smooth_noise(random, shape, 2, 3), 0, None)
        self._sun, self._camera = Sun.at_random(random), _Camera.at_random(random, footage is None)
        self._opacity = random.choice([1, random.uniform(0.12, 0.6)], p=(0.87, 0.13))
        self._places = pan(random, shape, frames) if "pan" in troubles else None

    def __len__(self) -> int:
        return self._frames

    def __iter__(self) -> Iterator[LabelledFrame]:
        return (self[index] for index in range(self._frames))

    def __getitem__(self, index: int) -> LabelledFrame:
        frame, mask = self.observe(index)
        background = self._camera.develop(
            self.framed(self._exposed(self._stage(index), index), index)
        )
        return LabelledFrame(frame, cv2.convertScaleAbs(background.clip(0)), mask)

    def observe(self, index: int) -> tuple[Pixels, Mask]:
        """Return a frame and its mask, which takes half as long as with its background."""
        picture = self._stage(index)
        mask, shadows = np.zeros(picture.shape[:2], bool), np.zeros(picture.shape[:2], np.float32)
        for figure in self._figures:
            figure.cast_shadow(shadows, index, self._sun)
        if self._figures:
            picture *= 1 - cv2.merge([shadows * depth * self._opacity for depth in self._sun.depth])
        if self._foam is not None:
            wakes = np.zeros_like(shadows)
            for figure in self._figures:
                figure.leave_wake(wakes, index)
            picture += (cv2.blur(wakes, (5, 3)) * np.roll(self._foam, 7 * index))[..., None]
        for figure in self._figures:
            figure.draw(picture, mask, index, self._opacity)
        if self._specimen:
            shown = self._specimen(picture, index)
            picture, mask = shown[..., :3].copy(), shown[..., 3] > 1
        random = np.random.default_rng([self._seed, 1 + index])
        frame = self._camera.record(self.framed(self._exposed(picture, index), index), random)
        return frame, self.framed(mask.view(np.uint8), index).view(np.bool_)

    def framed(self, scene: Pixels, index: int) -> Pixels:
        """Return a float32 picture or uint8 labels as the camera, which may move, sees them."""
        if self._places is None:
            return scene
        kind = cv2.INTER_NEAREST if scene.dtype == np.uint8 else cv2.INTER_CUBIC
        return np.asarray(
            cv2.remap(scene, self._places(index), None, kind, None, cv2.BORDER_REFLECT)
        )

    def _stage(self, index: int) -> Pixels:
        picture = (self._still if self._footage is None else self._footage[index]).astype("f")
        for effect in self._scenery:
            picture = effect(picture, index).astype(np.float32, copy=False)
        return picture

    def _exposed(self, picture: Pixels, index: int) -> Pixels:
        for effect in self._conditions:
            picture = effect(picture, index).astype(np.float32, copy=False)
        return picture


class _Camera(NamedTuple):
    blur: float
    grey: bool
    contrast: float
    noise: float  # Levels.
    quality: int | None  # Of JPEG coding.

    @classmethod
    def at_random(cls, random: Generator, whole: bool) -> _Camera:
        """Unless it is `whole`, the picture has been through a real lens and sensor already."""
        return cls(
            random.choice([0, 0, 0.5, 0.7, 1.1]) * whole,
            random.random() < 0.3,
            random.choice([1, 1, 1, random.uniform(0.2, 1)]),
            log_uniform(random, 0.3, 8) * (whole or random.random() < 0.3),
            int(random.integers(45, 96)) if random.random() < 0.5 * whole else None,
        )

    def develop(self, picture: Pixels) -> Pixels:
        if self.blur:
            picture = cv2.GaussianBlur(picture, (0, 0), self.blur)
        if self.grey:
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return np.asarray(110 + (picture.clip(0, 255) - 110) * np.float32(self.contrast))

    def record(self, picture: Pixels, random: Generator) -> Pixels:
        channels = 1 if self.grey or self.quality is None else 3
        grain = random.standard_normal((*picture.shape[:2], channels), np.float32)
        noisy = self.develop(picture) + grain * np.float32(self.noise * self.contrast**0.5)
        frame = cv2.convertScaleAbs(noisy.clip(0))
        if self.quality is None:
            return np.asarray(frame)
        coded = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, self.quality])[1]
        return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))


def _slide(random: Generator, shape: Shape) -> Pixels:
    """A dim, uneven field, with the glare of a wall."""
    field = log_uniform(random, 15, 150) * np.exp(
        random.uniform(0.1, 0.5) * smooth_noise(random, shape, 70)
    )
    field *= 1 + random.uniform(0, 0.12) * smooth_noise(random, shape, log_uniform(random, 6, 25))
    glare = np.exp(-((12 * smooth_noise(random, shape, 120)) ** 2)) * random.choice([0, 110])
    return np.dstack([field + glare] * 3).astype(np.float32)


def _particles(random: Generator, shape: Shape, frames: int) -> Effect:
    """Adds specks to a picture, and a fourth plane that is above 1 on them."""
    count = int(shape[0] * shape[1] * log_uniform(random, 0.00001, 0.03)) + 1
    radius = log_uniform(random, 0.6, min(2.5, 0.15 * (shape[0] * shape[1] / count) ** 0.5 + 0.1))
    starts, speeds = random.random((2, count, 2)) * shape
    speeds *= log_uniform(random, 0.005, 1)
    peak = log_uniform(random, 20, 160)
    powers = 2 * np.pi * radius**2 * peak * random.uniform(0.5, 1.2, count)
    sign = random.choice([1, 1, -0.6])
    paths = None
    if random.random() < COLLOID_SHARE:  # Faint and dark, they jiggle about and drift together.
        steps = random.normal(random.normal(0, 0.1, 2), 1, (JIGGLES, count, 2))
        paths, sign = log_uniform(random, 0.25, 1.2) * steps.cumsum(axis=0), -25 / peak

    def moved(index: int) -> Pixels:
        if paths is None:
            return np.asarray(index * speeds)
        whole, part = divmod(index * (JIGGLES - 1) / frames, 1)
        return np.asarray((1 - part) * paths[int(whole)] + part * paths[int(whole) + 1])

    def effect(picture: Pixels, index: int) -> Pixels:
        points = np.zeros(shape, np.float32)
        np.add.at(points, tuple(((starts + moved(index)) % shape).astype(int).T), powers)
        specks = cv2.GaussianBlur(points, (0, 0), radius)[..., None]
        return np.dstack([picture + float(sign) * specks, specks / (0.23 * peak)])

    return effect


def _cells(random: Generator, shape: Shape, frames: int) -> Effect:
    """Adds cells that flash and fade in place, and a fourth plane that is above 1 on them."""
    count, radius = int(random.integers(5, 30)), random.uniform(2.5, 7)
    centres, levels = (
        (random.random((count, 2)) * shape[::-1]).astype(int),
        np.zeros((frames, count)),
    )
    decay = random.uniform(0.6, 0.9)
    for index in range(1, frames):
        levels[index] = decay * levels[index - 1] + (
            random.random(count) < 0.1 * (1 - decay)
        ) * random.uniform(0.3, 1, count)

    def effect(picture: Pixels, index: int) -> Pixels:
        discs = np.zeros(shape, np.float32)
        for centre, level in zip(centres.tolist(), levels[index].tolist(), strict=True):
            cv2.circle(discs, centre, round(radius), (level,), cv2.FILLED)
        rise = cv2.GaussianBlur(discs, (0, 0), radius * 0.3)[..., None]
        return np.dstack([picture * (1 + rise), rise / 0.12])

    return effect
