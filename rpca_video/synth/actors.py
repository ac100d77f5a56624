"""What moves in the street. Each figure faces right, with y up from the ground under it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from rpca_video.synth.drawing import NEAR_PAVEMENT, ROAD, Paint, Painter, shade

# Shares of the clip at which the van comes in, has stopped, drives on and is gone.
VAN_SCHEDULE = 0.08, 0.30, 0.58, 0.80
_OFFSTAGE = 320  # Scene units beyond the edge at which a figure and its shadow are out of view.
# The gray is close to the asphalt's on purpose: real objects do not all stand out.
_CAR_PAINTS = (200, 44, 40), (120, 124, 132), (40, 96, 176), (232, 232, 228), (30, 130, 110)
_COATS = (226, 84, 48), (48, 66, 120), (240, 200, 60), (132, 60, 136), (40, 140, 150), (70, 70, 74)
_SKINS = (236, 192, 160), (190, 136, 98), (120, 80, 56)
_GLASS = 48, 66, 84


@dataclass(frozen=True)
class Actor:
    draw: Callable[[Painter, float], None]  # Also given the distance covered, for legs and wheels.
    position: Callable[[float], float]  # From seconds to scene units.
    ground: float
    size: float
    direction: int


def cast(span: float, seconds: float, random: Generator) -> list[Actor]:
    """Return the actors from far to near, for a street `span` units wide."""
    actors = []
    lap = span + 2 * _OFFSTAGE

    def passing(start: float, speed: float) -> Callable[[float], float]:
        return lambda time: (start + speed * time) % lap - _OFFSTAGE

    for number, coat in enumerate(random.permutation(_COATS).tolist()):
        near, direction = number >= len(_COATS) / 2, 1 if number % 2 else -1
        size = random.uniform(0.92, 1.05) * (1.4 if near else 0.9)
        ground = (NEAR_PAVEMENT + 35 if near else ROAD - 42) + 14 * (number % 3)
        start = lap * (number % 3 + random.uniform(0.2, 0.8)) / 3
        walk = passing(start, direction * size * random.uniform(85, 115))
        person = partial(_person, coat=coat, skin=_SKINS[random.integers(len(_SKINS))])
        actors.append(Actor(person, walk, ground, size, direction))
    speed = random.uniform(380, 460)
    for number, paint in enumerate(random.permutation(_CAR_PAINTS)[:2].tolist()):
        drive = passing(lap * (number + random.uniform(0.3, 0.7)) / 2, -speed)
        actors.append(Actor(partial(_car, paint=paint), drive, ROAD + 78, 1.0, -1))

    def deliver(time: float) -> float:
        comes, stops, leaves, gone = VAN_SCHEDULE
        to_go = np.interp(time / seconds, (comes, stops), (1, 0)) ** 2
        gone_by = np.interp(time / seconds, (leaves, gone), (0, 1)) ** 2
        return float(span / 2 + (gone_by - to_go) * lap / 2)

    actors.append(Actor(_van, deliver, NEAR_PAVEMENT - 32, 1.15, 1))
    return sorted(actors, key=lambda actor: actor.ground)


def _person(painter: Painter, distance: float, coat: Paint, skin: Paint) -> None:
    trousers = 46, 52, 72
    for side, light in (math.pi, 0.75), (0.0, 1.0):
        phase = distance / 16 + side
        swing, lift = math.sin(phase), max(0.0, math.cos(phase))
        knee, foot = (11 * swing + 6 * lift, 28), (20 * swing, 4 + 5 * lift)
        painter.stroke((0, 54), knee, 12, shade(trousers, light))
        painter.stroke(knee, foot, 9, shade(trousers, light))
        painter.stroke(foot, (foot[0] + 7, foot[1] - 1), 7, (30, 26, 26))
        if not side:
            painter.stroke((0, 58), (1, 84), 22, coat)
        painter.disc((3 - 17 * swing, 54), 4, skin)
        painter.stroke((1, 86), (2 - 15 * swing, 60), 8, shade(coat, 0.8 * light))
    painter.disc((1, 106), 10, (52, 38, 30))
    painter.disc((4, 103), 8, skin)


def _car(painter: Painter, distance: float, paint: Paint) -> None:
    roof = [(-104, 56), (-74, 92), (22, 94), (62, 60)]
    painter.polygon([(-128, 16), (-130, 50), *roof, (120, 50), (130, 36), (128, 16)], paint)
    painter.box(-128, 15, 256, 12, shade(paint, 0.6))
    painter.box(-124, 47, 238, 3, shade(paint, 1.2))
    painter.polygon([(-88, 60), (-68, 86), (-28, 87), (-28, 60)], _GLASS)
    painter.polygon([(-21, 60), (-21, 87), (19, 87), (50, 60)], shade(_GLASS, 1.3))
    painter.box(-25, 26, 1, 34, shade(paint, 0.6))
    _lights_and_wheels(painter, distance)


def _van(painter: Painter, distance: float) -> None:
    paint = 242, 186, 40
    front = [(62, 128), (98, 76), (126, 64), (130, 16)]
    painter.polygon([(-130, 16), (-130, 122), (-124, 128), *front], paint)
    painter.box(-130, 15, 260, 13, (58, 58, 62))
    painter.box(-130, 52, 150, 9, (190, 50, 44))
    painter.disc((-56, 92), 20, (250, 244, 228))
    painter.box(-67, 83, 22, 18, (150, 100, 58))
    painter.polygon([(30, 78), (30, 118), (58, 118), (86, 78)], _GLASS)
    painter.box(21, 28, 1, 96, shade(paint, 0.6))
    _lights_and_wheels(painter, distance)


def _lights_and_wheels(painter: Painter, distance: float) -> None:
    painter.box(116, 38, 12, 9, (255, 246, 210))
    painter.box(-130, 38, 8, 12, (170, 24, 24))
    radius = 22
    for x in -78, 80:
        painter.disc((x, radius), radius, (26, 26, 28))
        painter.disc((x, radius), 12, (186, 190, 196))
        for angle in np.linspace(0, 2 * np.pi, 5, endpoint=False) - distance / radius:
            painter.disc((x + 7 * np.cos(angle), radius + 7 * np.sin(angle)), 2, (70, 72, 76))
