"""A moving camera

No weight or picture from `moving/` went into the network, but the registration was developed on it.
A window of three quarters of the view's side is moved over 200 frames from the middle of each of
`sequences/`: it pans across, zooms out to the whole view, or wobbles and rolls. "Unmoved" is the
whole fixed view's mask, seen through the same window. The background's error is its mean distance
from the input, in grey levels, more than 10 pixels from any object or shadow label. The timed clip
is such a window, panning across a 1080p clip of people and back.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks import peers
from benchmarks.accuracy import with_mean
from benchmarks.commands import separate
from benchmarks.harness import Array, Table, in_scratch, main, sequences, write_resized
from benchmarks.labelled import FOREGROUND, SHADOW, UNSCORED, Labelled, method_for, ours
from benchmarks.speed import FRAMES, HD, PEOPLE

LENGTH, SIDE = 200, 0.75
# For a share of the clip's time: the window's offset within its freedom, its zoom, and its roll.
MOVES: dict[str, Callable[[float], tuple[float, float, float, float]]] = {
    "pan": lambda t: (2 * t - 1, t - 0.5, 1, 0),
    "zoom": lambda t: (0, 0, SIDE**t, 0),
    "wobble": lambda t: (0.5 * np.sin(23 * t), 0.5 * np.sin(31 * t + 1), 1, 2 * np.sin(17 * t)),
}


def through_window(pictures: Array, move: str, interpolation: int) -> Array:
    whole = np.array(pictures.shape[2:0:-1])
    size, seen = (SIDE * whole).astype(int), []
    for time, picture in zip(np.linspace(0, 1, len(pictures)), pictures, strict=True):
        *offset, zoom, roll = MOVES[move](time)
        centre = (whole - 1 + (whole - size) * offset) / 2
        warp = cv2.getRotationMatrix2D(centre.tolist(), roll, zoom)
        warp[:, 2] += (size - 1) / 2 - centre
        seen.append(cv2.warpAffine(picture, warp, size, None, interpolation, cv2.BORDER_REPLICATE))
    return np.array(seen)


def background_error(clip: Labelled, backgrounds: Array) -> float:
    near = np.ones((21, 21), np.uint8)
    marked = np.isin(clip.labels, (SHADOW, FOREGROUND)).view(np.uint8)
    clear = np.array([cv2.dilate(each, near) == 0 for each in marked]) & (clip.labels == 0)
    change = clip.frames.astype(np.float32) - backgrounds
    return float(np.abs(change.reshape(*clear.shape, -1).mean(axis=3))[clear].mean())


def windows(data: Path) -> Table:
    figures = defaultdict(list)
    for folder in sequences(data):
        clip = Labelled.load(folder)
        middle = int(np.median(np.flatnonzero((clip.labels != UNSCORED).any(axis=(1, 2)))))
        clip = clip.part(slice(max(middle - LENGTH // 2, 0), middle + LENGTH // 2))
        fixed = np.array(list(ours(clip.frames))).view(np.uint8)
        for move in MOVES:
            moved = replace(
                clip,
                frames=through_window(clip.frames, move, cv2.INTER_CUBIC),
                labels=through_window(clip.labels, move, cv2.INTER_NEAREST),
            )
            steps = list(method_for(moved.frames).steps())
            figures[move].append([
                moved.f_measure(step.mask for step in steps),
                moved.f_measure(through_window(fixed, move, cv2.INTER_NEAREST) > 0),
                moved.f_measure(ours(moved.frames, "online")),
                background_error(moved, np.array([step.background for step in steps])),
            ])  # fmt: skip
    rows = []
    for move, each in figures.items():
        found, unmoved, online, errors = np.transpose(each)
        scores = (f"{score.mean():.3f}" for score in (found, unmoved, online))
        loss = f"{(unmoved - found).max():.3f}"
        rows.append([move, *scores, loss, f"{errors.mean():.1f}; at most {errors.max():.1f}"])
    header = ["Window", "auto", "Unmoved", "online", "Greatest loss of auto", "Background's error"]
    return Table("Mean F through a moving window", header, rows)


def speed(data: Path, folder: Path) -> Table:
    fixed = write_resized(data / PEOPLE, folder / "fixed.mp4", HD, FRAMES)
    moving = write_resized(data / PEOPLE, folder / "moving.mp4", HD, FRAMES, pan=1 - SIDE)
    separate(moving)
    still, moved = separate(fixed), separate(moving)
    row = [still, moved, f"{moved.seconds / still.seconds:.2f}×"]
    return Table(f"The command on {FRAMES} frames of 1080p", ["Fixed", "Panning", "Ratio"], [row])


def tables(data: Path) -> Iterator[Table]:
    scores = {}
    for folder in sequences(data, "moving"):
        clip = Labelled.load(folder)
        own = clip.f_measure(ours(clip.frames))
        scores[clip.name] = [own, *(peers.f_measure(folder, peer) for peer in peers.PACKAGES)]
    rows = with_mean(scores, lambda each: [f"{score:.3f}" for score in each])
    yield Table("F-measure on `moving/`", ["Sequence", "auto", *peers.PACKAGES], rows)
    yield windows(data)
    yield from in_scratch(data, speed)


if __name__ == "__main__":
    main(tables, __doc__)
