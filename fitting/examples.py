"""Labelled crops of cues, from drawn scenes and from real footage with troubles laid over it.

    python -m fitting.examples DATA OUT.npz --source drawn|a|b --clips N [--first-seed N]

The cues come from the product's own learning, with the weights that it has now; `--rounds 0` needs
none. `a` and `b` are the two halves of the labelled sequences.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.harness import Array, load_frames
from benchmarks.labelled import FOREGROUND, SHADOW, Labelled
from fitting import HALVES
from rpca_video.background.grid import GRID_PIXELS, Grid
from rpca_video.background.learning import prepare
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.compute.threads import limit_threads, serial_blas, serial_opencv
from rpca_video.foreground import cues_of
from rpca_video.foreground.cues import CUE_COUNT
from rpca_video.foreground.maps import channels
from rpca_video.foreground.statistics import CONTEXT
from rpca_video.frames import UINT8, Layout
from rpca_video.methods.model import ROUNDS, Interval, SceneModel, learn_scene
from rpca_video.methods.planner import Planner
from rpca_video.methods.sampling import SAMPLE_FRAMES
from rpca_video.options import SeparationOptions, SolverOptions
from rpca_video.steps import Task
from rpca_video.synth.troubled import SPECIMENS, TroubledScene
from rpca_video.synth.troubles import SCENERY, TROUBLES
from rpca_video.video import array_source

CROP = 128  # Pixels a side: four cells of the network's coarsest stage.
STEPS = 16  # Of a stored cue, to its unit.
UNSCORED = 2
FRAMES, CROPS = 7, 2  # From each clip, and from each of those frames.
TROUBLE_CHANCE = 0.11  # Of each kind, so that most clips have one or two.
RESTLESS = "sway", "water"  # These are the hardest, and twice as likely.
MOVING_SHARE = 0.14
TINY_SHARE = 0.2
KNOWN_SHARE = 0.1  # Of the drawn clips: the empty scene is given.
EARLY_SHARE = 0.2  # Of the clips: their model is an online one, of a few earlier frames.


class Clip(NamedTuple):
    scene: TroubledScene
    labels: Array | None  # 0, 1 or UNSCORED for the footage's own objects.
    moving: bool

    def frame(self, index: int) -> tuple[Array, Array]:
        frame, mask = self.scene.observe(index)
        own = 0 if self.labels is None else self.scene.framed(self.labels[index], index)
        return frame, np.where(mask, 1, own).astype(np.uint8)


class View:
    """Frames that are flipped, recoloured and scaled when they are asked for."""

    def __init__(self, frames: Array, size: tuple[int, int], order: Array | None) -> None:
        self._frames, self._size, self._order = frames, size, order

    def __getitem__(self, index: int) -> Array:
        if self._order is None:
            return cv2.resize(
                self._frames[index], self._size, interpolation=cv2.INTER_NEAREST_EXACT
            )
        frame = cv2.resize(self._frames[index], self._size, interpolation=cv2.INTER_AREA)
        return frame[..., self._order]


@cache
def photographs(data: Path) -> list[Array]:
    """Frames of the clips that are in neither half."""
    clips = sorted(data.glob("clips/*.*"))
    firsts = [load_frames(clip, 1, first=first)[0] for clip in clips for first in (0, 9)]
    return [np.broadcast_to(np.atleast_3d(each), (*each.shape[:2], 3)) for each in firsts]


@cache
def sequence(data: Path, name: str) -> tuple[Array, Array]:
    """Return a sequence's frames and labels on its working grid."""
    clip = Labelled.load(next(data.glob(f"*/{name}")))
    height, width = clip.labels.shape[1:]
    size = Grid(Layout("rgb", width, height, UINT8)).shape[::-1]
    kinds = np.full(256, UNSCORED, np.uint8)
    kinds[: SHADOW + 1], kinds[FOREGROUND] = 0, 1
    frames, labels = clip.frames, kinds[clip.labels]
    if width * height > GRID_PIXELS:
        frames = np.array([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in frames])
        cover = [
            cv2.resize(np.float32(each == 1), size, interpolation=cv2.INTER_AREA) for each in labels
        ]
        labels = np.uint8(np.array(cover) > 0.3)
    return np.broadcast_to(frames.reshape(*labels.shape, -1), (*labels.shape, 3)), labels


@cache
def cutouts(data: Path, half: str) -> list[Array]:
    """Return about as many of each sequence's larger objects, as square RGBA."""
    found = []
    for frames, labels in (sequence(data, name) for name in HALVES[half]):
        shown = np.flatnonzero((labels[:, ::4, ::4] == 1).any(axis=(1, 2)))
        for index in shown[evenly_spaced(len(shown), 20)]:
            _, parts, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(labels[index] == 1))
            part = 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()
            left, top, width, height, area = boxes[part]
            if area > 400:
                whole = np.dstack([frames[index], (parts == part) * np.uint8(255)])
                side = max(width, height)
                padding = (side - height, 0), (0, side - width), (0, 0)
                found.append(np.pad(whole[top : top + height, left : left + width], padding))
    return found


def troubles(random: Generator, chance: float) -> list[str]:
    if random.random() < chance * 1.5:
        return [str(random.choice(SPECIMENS, p=(0.7, 0.3))), "exposure"]
    if random.random() < MOVING_SHARE:
        return ["pan", *(name for name in ("exposure", "focus") if random.random() < 0.3)]
    return [name for name in TROUBLES if random.random() < chance * (1 + (name in RESTLESS))]


def drawn_clip(data: Path, random: Generator, half: str | None = None) -> Clip:
    """With a `half`, its scenes and its objects are drawn from too."""
    shape = int(random.integers(CROP, 190)), int(random.integers(CROP, 260))
    if random.random() < TINY_SHARE:
        shape = int(random.integers(24, 80)), int(random.integers(32, 100))
    frames, seed = int(random.integers(30, 150)), int(random.integers(2**32))
    kinds = troubles(random, TROUBLE_CHANCE)
    frames = min(frames, 50) if "pan" in kinds else frames
    pictures, objects = photographs(data), []
    if half:
        pictures = [sequence(data, name)[0][0] for name in HALVES[half]]
        objects = cutouts(data, half)
    scene = TroubledScene(shape, frames, seed, kinds, photographs=pictures, cutouts=objects)
    return Clip(scene, None, "pan" in kinds)


def real_clip(data: Path, random: Generator, half: str) -> Clip:
    if random.random() < 0.3:
        return drawn_clip(data, random, half)
    frames, labels = sequence(data, str(random.choice(HALVES[half])))
    scored = np.flatnonzero((labels[:, ::4, ::4] != UNSCORED).any(axis=(1, 2)))
    first = random.integers(scored[len(scored) // 2] + 1) * (random.random() < 0.5)
    zoom = random.choice([1, 1, np.exp(random.uniform(-0.7, 0.3))])
    height, width = (min(int(zoom * side), 200 + 80 * n) for n, side in enumerate(labels.shape[1:]))
    tall, wide = int(height / zoom), int(width / zoom)
    top, left = random.integers(np.subtract(labels.shape[1:], (tall - 1, wide - 1)))
    kinds = [
        each for each in troubles(random, TROUBLE_CHANCE / 2) if each not in (*SPECIMENS, *SCENERY)
    ]
    stride = int(random.integers(1, 4))
    times = slice(first, None)
    if "pan" in kinds:  # Every frame is drawn and tracked, so there are few.
        first = max(random.choice(scored) - 20 * stride, 0)
        times = slice(first, first + 40 * stride, stride if len(frames) > 150 else 1)
    part = np.s_[times, top : top + tall, left : left + wide]
    footage = View(frames[part], (width, height), random.permutation(3))
    scene = TroubledScene(
        (height, width),
        len(frames[part]),
        int(random.integers(2**32)),
        kinds,
        figures=None if random.random() < 0.6 else 0,
        footage=footage,
        photographs=photographs(data),
        cutouts=cutouts(data, half),
    )
    return Clip(scene, View(labels[part], (width, height), None), "pan" in kinds)


def random_clip(data: Path, random: Generator, source: str) -> Clip:
    return drawn_clip(data, random) if source == "drawn" else real_clip(data, random, source)


def learn(clip: Clip, random: Generator, rounds: int) -> list[Interval]:
    """Return models, with the frames that each serves."""
    length, count, first = len(clip.scene), int(random.choice([24, 32, SAMPLE_FRAMES])), 0
    if clip.moving and rounds:
        source = array_source(np.array([clip.scene.observe(i)[0] for i in range(length)]))
        intervals = Planner(Task(source), SeparationOptions(scenes=1)).intervals()
        return [each for each in intervals if each.poses is not None]
    if random.random() < EARLY_SHARE:
        count = int(random.choice([1, 6, 12, 24]))
        length = first = int(min(count * random.uniform(1, 6), 0.7 * length))
        rounds = min(rounds, 1)
    frames = [clip.scene.observe(index)[0] for index in evenly_spaced(length, count)]
    grid = Grid(Layout("rgb", *frames[0].shape[1::-1], UINT8))
    if count == 1:
        model = SceneModel.from_picture(grid, grid.reduce(frames[0]), frames[0])
    else:
        rounds *= random.random() < 0.8  # The first round's masks have only the mean.
        empty = int(clip.labels is None and random.random() < KNOWN_SHARE)
        frames += [clip.scene[0].background] * empty
        sample = prepare(map(grid.reduce, frames), empty)
        model, _ = learn_scene(grid, sample, frames, SolverOptions(), rounds)
    return [] if clip.moving else [Interval(range(first, len(clip.scene)), model)]


def scored_frames(clip: Clip, frames: range, random: Generator) -> Iterator[int]:
    """Yield some that have labels, in a random order."""
    order = random.permutation(frames)[:400].tolist()
    return (i for i in order if clip.labels is None or (clip.labels[i] != UNSCORED).any())


def crops(
    clip: Clip, interval: Interval, random: Generator
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield pooled cues, outline cues and labels, mostly around objects and false alarms."""
    model = interval.model
    for index in islice(scored_frames(clip, interval.frames, random), FRAMES):
        frame, labels = clip.frame(index)
        image = model.grid.reduce(frame)
        fit = model.background.fit(image, interval.pose_of(index))
        found = list(cues_of(image, fit, model.background.noise_of(fit), model.foreground))
        if not found:
            continue
        areas = np.array([cues.prior.size for _, cues in found])
        chosen = found[random.choice(len(found), p=areas / areas.sum())]
        (top, bottom, left, right), (outline, pooled, _) = chosen
        labels, pooled = (
            labels[top:bottom, left:right],
            channels(pooled)[: CUE_COUNT + len(CONTEXT)],
        )
        for _ in range(CROPS):
            alarm = (labels == 0) * outline[1].astype(float) ** 4
            odds = (labels == 1, alarm, 0 * alarm)[random.choice(3, p=(0.45, 0.45, 0.1))] + 1e-9
            place = np.searchsorted(np.cumsum(odds), random.random() * odds.sum())
            corner = np.unravel_index(place, labels.shape) - random.integers(16, CROP - 16, 2)
            y, x = corner.clip(0, np.subtract(labels.shape, CROP).clip(0)) // 2
            half = pooled[:, y : y + CROP // 2, x : x + CROP // 2]
            window = np.s_[..., 2 * y : 2 * y + CROP, 2 * x : 2 * x + CROP]
            yield (
                _stored(half, CROP // 2),
                _stored(outline[window], CROP),
                _padded(labels[window], CROP, UNSCORED),
            )


def _stored(cues: Array, side: int) -> Array:
    return _padded(np.rint(cues * STEPS).clip(-127, 127).astype(np.int8), side, 0)


def _padded(array: Array, side: int, value: int) -> Array:
    padding = [(0, 0)] * (array.ndim - 2) + [(0, side - length) for length in array.shape[-2:]]
    return np.pad(array, padding, constant_values=value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--source", choices=["drawn", *HALVES], required=True)
    parser.add_argument("--clips", type=int, required=True)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    given = parser.parse_args()
    limit_threads(1)
    examples = []
    with serial_blas(), serial_opencv():
        for seed in range(given.first_seed, given.first_seed + given.clips):
            random = np.random.default_rng(seed)
            clip = random_clip(given.data, random, given.source)
            for interval in learn(clip, random, given.rounds):
                examples += crops(clip, interval, random)
    pooled, outline, labels = map(np.array, zip(*examples, strict=True))
    np.savez(given.out, pooled=pooled, outline=outline, labels=labels)


if __name__ == "__main__":
    main()
