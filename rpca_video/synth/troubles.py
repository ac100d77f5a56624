"""What real footage does that is no foreground, drawn at random.

A trouble is made from a random generator, the view's shape and the number of frames. It takes a
float32 RGB picture and the frame's index, and returns the changed picture. Bare numbers here are
the drawing.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from rpca_video.frames import Pixels
from rpca_video.synth.textures import (
    Shape,
    fractal_noise,
    log_uniform,
    patch_of,
    random_colour,
    smooth_noise,
)

Effect = Callable[[Pixels, int], Pixels]
Trouble = Callable[[Generator, Shape, int], Effect]


def sway(random: Generator, shape: Shape, frames: int) -> Effect:
    """A tree in gusts of wind."""
    crown, size = patch_of(random, shape, random.uniform(0.1, 0.6)), log_uniform(random, 2, 14)
    leaves = np.clip(
        3 * (fractal_noise(random, shape, size) + 3 * crown - random.uniform(2.3, 3.6)), 0, 1
    )
    lit = np.exp(random.uniform(0.1, 0.6) * fractal_noise(random, shape, size))
    colour = random_colour(random)
    foliage = _dimmed(np.full((*shape, 3), 0.35 * colour + 0.35 * colour.mean()), lit)
    tree = np.dstack([foliage, leaves * crown])
    bright_sky = crown * np.float32(random.choice([0, 0.8]))
    flows = np.array(
        [[smooth_noise(random, shape, reach) for _ in "xy"] for reach in (200, 60, 25, 8)]
    )
    gusts = log_uniform(random, 0.6, 11) * np.exp(0.8 * _wander(random, frames, frames / 5))
    swings = np.array([_wander(random, frames, 3) * gusts / (1 + n / 2) for n in range(4)], "f")
    rows, columns = np.indices(shape, np.float32)
    own = random.random() < 0.4  # The view's own texture sways, like grass.

    def effect(picture: Pixels, index: int) -> Pixels:
        across, down = np.tensordot(swings[:, index], flows, 1) * (crown if own else 1)
        moved = cv2.remap(
            picture if own else tree,
            columns + across,
            rows + down / 2,
            cv2.INTER_LINEAR,
            None,
            cv2.BORDER_REFLECT,
        )
        if own:
            return np.asarray(moved)
        behind = picture + _dimmed(240 - picture, bright_sky)
        return _blend(behind, moved[..., :3], moved[..., 3])

    return effect


def water(random: Generator, shape: Shape, frames: int) -> Effect:
    """Ripples, glints and breaking waves."""
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    top, bottom = shape[0] * random.uniform((-0.2, 0.6), (0.5, 1.6))
    region = np.clip(np.minimum(rows - top, bottom - rows) / 5, 0, 1) * np.ones(shape, "f")
    size, stretch = log_uniform(random, 1.2, 5), log_uniform(random, 1.5, 8)
    ripples = _evolving(random, frames, 1.5, lambda: fractal_noise(random, shape, size, stretch))
    swell = _evolving(random, frames, frames / 6, lambda: smooth_noise(random, shape, 14, 6))
    strength, foam = log_uniform(random, 3, 25), random.choice([0, 40, 100])
    glints = random.choice([0, 100, 250]), random.uniform(1.2, 2.4)
    surface, opacity = np.full((*shape, 3), random_colour(random)), random.choice([0, 0.9])

    def effect(picture: Pixels, index: int) -> Pixels:
        ripple = ripples(index)
        change = strength * ripple + foam * np.clip(swell(index) + 0.4 * ripple - 1.7, 0, 1)
        change += glints[0] * np.clip(ripple - glints[1], 0, 1)
        return _blend(picture, surface, region * np.float32(opacity)) + _rgb(change * region)

    return effect


def sky(random: Generator, shape: Shape, frames: int) -> Effect:
    """Clouds that change their shape above the horizon."""
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    skyline = shape[0] * (
        random.uniform(0.15, 0.6) + 0.03 * smooth_noise(random, (1, shape[1]), 20)
    )
    region, size = np.clip(skyline - rows, 0, 1), log_uniform(random, 12, 60)
    clouds = _evolving(
        random,
        frames,
        log_uniform(random, 1, frames),
        lambda: fractal_noise(random, shape, size, 3),
    )
    blue, white = (np.full((*shape, 3), 60 + 0.8 * random_colour(random)) for _ in range(2))
    sharpness = log_uniform(random, 0.2, 1.2)
    return lambda picture, index: _blend(
        picture, _blend(blue, white, np.clip(0.3 + sharpness * clouds(index), 0, 1)), region
    )


def shake(random: Generator, shape: Shape, frames: int) -> Effect:
    """A camera on a pole, which blurs when it moves fast."""
    reach, turn = log_uniform(random, 0.7, 7), random.uniform(0, 0.6)
    moves = random.normal(0, (reach, reach / 2, turn), (frames, 3))
    smears = random.integers(1, 2 + int(reach), (frames, 2)).tolist()

    def effect(picture: Pixels, index: int) -> Pixels:
        motion = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), moves[index, 2], 1)
        motion[:, 2] += moves[index, :2]
        moved = cv2.warpAffine(picture, motion, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        return np.asarray(cv2.blur(moved, smears[index]))

    return effect


def exposure(random: Generator, shape: Shape, frames: int) -> Effect:
    """Exposure and white balance that wander."""
    pace = log_uniform(random, 2, frames)
    tints = np.array([_wander(random, frames, pace) for _ in range(3)]).T * random.uniform(0, 0.06)
    gains = np.exp(tints + _wander(random, frames, pace)[:, None] * random.uniform(0.02, 0.3))
    return lambda picture, index: np.asarray(cv2.transform(picture, np.diag(gains[index])))


def clouds(random: Generator, shape: Shape, frames: int) -> Effect:
    """Sun that comes and goes in patches, and with it the scene's own hard shadows."""
    size = min(shape) * log_uniform(random, 0.15, 3)
    cover = _evolving(
        random, frames, frames / random.uniform(2, 12), lambda: smooth_noise(random, shape, size, 2)
    )
    shade = np.clip(
        4 * (fractal_noise(random, shape, log_uniform(random, 8, 60), 2) + random.uniform(0.3, 2)),
        0,
        1,
    )
    sun = _rgb(shade) * np.float32(random.uniform(0.2, 1) * np.array([1.1, 1, 0.8]))
    sharpness = log_uniform(random, 0.5, 4)
    return lambda picture, index: (
        picture * (0.7 + _dimmed(sun, np.clip(0.5 + sharpness * cover(index), 0, 1)))
    )


def lamps(random: Generator, shape: Shape, frames: int) -> Effect:
    """Lamps that are switched, each with its pool of light and perhaps in view."""
    ambient, pools = random.uniform(0.25, 0.8), []
    for _ in range(random.integers(1, 4)):
        centre, radius = random.random(2) * shape, min(shape) * log_uniform(random, 0.12, 1.2)
        pool = _spot(shape, centre, radius * random.uniform(0.7, 1.4, 2))
        if random.random() < 0.4:
            pool *= 0.4 + 0.6 * patch_of(random, shape, 0.7)
        bulb = np.clip(6 * _spot(shape, centre, random.uniform(2, 10, 2)) - 1, 0, 1)
        glow = _rgb(bulb) * np.float32(250 * (radius > min(shape) / 3 and random.random() < 0.8))
        colour = np.float32(random.uniform(0.3, 0.9) * random.normal(1, 0.1, 3))
        lit = _wander(random, frames, frames / random.uniform(1, 6))
        pools.append(
            (_rgb(pool) * colour, glow, lit > np.quantile(lit, random.uniform(0.15, 0.85)))
        )

    def effect(picture: Pixels, index: int) -> Pixels:
        on = [(pool, glow) for pool, glow, lit in pools if lit[index]]
        return picture * sum((pool for pool, _ in on), ambient) + sum(glow for _, glow in on)

    return effect


def beam(random: Generator, shape: Shape, frames: int) -> Effect:
    """Headlights that sweep over a dark view."""
    ambient, strength = random.uniform(0.25, 0.7), random.uniform(0.3, 1.2)
    radii, pace = np.multiply(shape, random.uniform(0.07, 0.3, 2)), frames / random.uniform(2, 10)
    path = np.array([_wander(random, frames, pace) for _ in "yx"]).T * (0.25, 0.7) + 0.5
    return lambda picture, index: _dimmed(
        picture, ambient + strength * _spot(shape, path[index] * shape, radii)
    )


def bands(random: Generator, shape: Shape, frames: int) -> Effect:
    """Mains light under a rolling shutter."""
    phases = np.linspace(0, 2 * np.pi * random.uniform(1, 7), shape[0], dtype=np.float32)
    depth, speed = random.uniform(0.03, 0.25), log_uniform(random, 0.1, 2)
    return lambda picture, index: (
        picture * (1 + depth * np.sin(phases + speed * index))[:, None, None]
    )


def sundial(random: Generator, shape: Shape, frames: int) -> Effect:
    """A time-lapse: hard shadows cross the view by day, and nights are infrared."""
    rows, columns = np.indices(shape, np.float32)
    day, depth = frames / random.uniform(0.3, 3), random.uniform(0.25, 0.6)
    outline = rows + random.uniform(0, 20) * fractal_noise(random, shape, 40) - shape[0] / 2
    reach, softness = shape[0] * random.uniform(0.1, 0.5), log_uniform(random, 1, 6)
    lit = (rows < shape[0] * random.uniform(0, 0.5)).astype(np.float32)
    lamp = 0.2 + 0.8 * _spot(shape, np.multiply(shape, (0.7, 0.5)), np.multiply(shape, 0.45))
    nights = random.random() < 0.3

    def effect(picture: Pixels, index: int) -> Pixels:
        height, east = (float(f(2 * np.pi * index / day)) for f in (np.sin, np.cos))
        if nights and height < 0:
            return _rgb(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) * lamp)
        edge = outline + east * (0.4 * (columns - shape[1] / 2) + reach)
        sun = np.maximum(np.clip(0.5 + edge / (2 * softness), 0, 1), lit)
        return _dimmed(picture, (0.7 + 0.4 * abs(height)) * (1 - depth + depth * sun))

    return effect


def rain(random: Generator, shape: Shape, frames: int) -> Effect:
    """Streaks of rain or driven snow, each of which lasts a frame."""
    count, length = int(log_uniform(random, 3, 90)), log_uniform(random, 8, 40)
    slant, blur, seed = random.normal(0, 0.3), random.uniform(0.4, 1.1), int(random.integers(2**32))
    brightest = random.uniform(40, 180)

    def effect(picture: Pixels, index: int) -> Pixels:
        streaks, own = np.zeros(shape, np.uint8), np.random.default_rng([seed, index])
        for y, x, reach, level in own.uniform((-length, 0, 0.6, 0.2), (*shape, 1.5, 1), (count, 4)):
            end = int(x + slant * length * reach), int(y + length * reach)
            cv2.line(streaks, (int(x), int(y)), end, (level * brightest,), 1, cv2.LINE_AA)
        return picture + _rgb(cv2.GaussianBlur(streaks.astype(np.float32), (0, 0), blur))

    return effect


def focus(random: Generator, shape: Shape, frames: int) -> Effect:
    """A lens that hunts now and then."""
    hunt = _wander(random, frames, frames / 8)
    blurs = np.clip(hunt - np.quantile(hunt, 0.7), 0, None)
    blurs *= random.uniform(1, 3.5) / max(blurs.max(), 1e-6)
    return lambda picture, index: np.asarray(cv2.GaussianBlur(picture, (0, 0), blurs[index] + 0.1))


def jitter(random: Generator, shape: Shape, frames: int) -> Effect:
    """Shake of about a pixel, and shimmering air, which leave the objects' outlines in place."""
    shifts = random.normal(0, log_uniform(random, 0.1, 0.8), (frames, 2)).astype(np.float32)
    air = _evolving(random, frames, 1, lambda: smooth_noise(random, shape, 15))
    rows, columns = np.indices(shape, np.float32)
    shimmer = random.uniform(0, 0.4)

    def effect(picture: Pixels, index: int) -> Pixels:
        across, down = columns + shifts[index, 0], rows + shifts[index, 1] + shimmer * air(index)
        return np.asarray(
            cv2.remap(picture, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        )

    return effect


def fog(random: Generator, shape: Shape, frames: int) -> Effect:
    """Haze that thickens with distance."""
    far, near = sorted(random.uniform(0.08, 0.7, 2))
    clear = np.linspace(far, near, shape[0], dtype=np.float32)[:, None, None]
    airlight = random.uniform(90, 220)
    return lambda picture, index: airlight + (picture - airlight) * clear


def pan(random: Generator, shape: Shape, frames: int) -> Callable[[int], Pixels]:
    """A handheld camera that pans and zooms. It gives where in the scene each pixel looks."""
    time = np.linspace(-0.5, 0.5, frames)[:, None]
    wobble = np.array([_wander(random, frames, frames / 7) for _ in range(4)]).T
    sweep = random.normal(0, (0.5, 0.12, 0.35, 0.03)) * (random.random(4) < (0.8, 0.5, 0.4, 0.5))
    path = time * sweep + wobble * random.uniform(0.003, 0.03) * (1, 1, 0.3, 0.5)
    nearness = patch_of(random, shape, 0.3) + 0.4 * smooth_noise(random, shape, 120)
    nearness *= random.choice([0, 0.02, 0.06])
    rows, columns = np.indices(shape)
    middle = (shape[1] + 1j * shape[0]) / 2
    offsets = columns + 1j * rows - middle

    def places(index: int) -> Pixels:
        across, down, zoom, roll = path[index]
        shift = max(shape) * (across + 1j * down) * (1 + nearness)
        seen = middle + offsets * np.exp(zoom + 1j * roll) + shift
        return np.dstack([seen.real, seen.imag]).astype(np.float32)

    return places


# Those of the first kind lie behind the objects, and the others act on them too.
SCENERY: dict[str, Trouble] = {each.__name__: each for each in (sky, water, sway, shake)}
CONDITIONS: dict[str, Trouble] = {
    each.__name__: each
    for each in (clouds, lamps, beam, sundial, bands, fog, rain, exposure, jitter, focus)
}
TROUBLES = SCENERY | CONDITIONS


def _wander(random: Generator, frames: int, pace: float) -> Pixels:
    """Return a value of about unit deviation for each frame, which is new after `pace` frames."""
    knots = random.standard_normal(int(frames / pace) + 2)
    return np.interp(np.arange(frames) / pace, np.arange(len(knots)), knots)


def _evolving(
    random: Generator, frames: int, pace: float, draw: Callable[[], Pixels]
) -> Callable[[int], Pixels]:
    """Return a field for each frame, which fades from one shifted copy of a drawing to the next."""
    field = draw()
    tiled = np.pad(field, [(0, side) for side in field.shape], "symmetric")
    corners = random.integers(field.shape, size=(int(frames / pace) + 2, 2))
    signs, (height, width) = random.choice([-1, 1], len(corners)).tolist(), field.shape

    def at(index: int) -> Pixels:
        knot, share = int(index / pace), np.pi / 2 * (index / pace % 1)
        first, second = (tiled[y : y + height, x : x + width] for y, x in corners[knot : knot + 2])
        weights = signs[knot] * np.cos(share), signs[knot + 1] * np.sin(share)
        return np.asarray(cv2.addWeighted(first, weights[0], second, weights[1], 0))

    return at


def _spot(shape: Shape, centre: Pixels, radii: Pixels) -> Pixels:
    down, across = (
        np.exp(-(((np.arange(side) - middle) / radius) ** 2))
        for side, middle, radius in zip(shape, centre, radii, strict=True)
    )
    return np.outer(down, across).astype(np.float32)


def _rgb(plane: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(plane.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB))


def _dimmed(picture: Pixels, gain: Pixels) -> Pixels:
    return np.asarray(picture * _rgb(gain))


def _blend(picture: Pixels, other: Pixels, alpha: Pixels) -> Pixels:
    return np.asarray(picture + _dimmed(other - picture, alpha))
