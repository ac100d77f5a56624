"""Scenes

Clips spliced from the real sequences, and what the check costs a clip of one view.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.harness import Array, Table, load_frames, main, sequences, timed
from rpca_video.options import SeparationOptions
from rpca_video.pipeline.job import frames_path
from rpca_video.report.scores import MaskScore
from rpca_video.separation import Summary, Task, separate_clip
from rpca_video.separation.scenes import SceneSearch
from rpca_video.video import Source, array_source, open_source

SIZE = 320, 240
SECOND = 25  # Frames.
FOREGROUND, UNSCORED = 255, (85, 170)


class Piece(NamedTuple):
    sequence: str
    first: int  # From 0.
    frames: int


SPLICES = [
    [Piece("highway", 700, 200), Piece("office", 570, 200)],
    [Piece("CAVIAR2", 0, 150), Piece("HallAndMonitor", 0, 150), Piece("CAVIAR2", 150, 150)],
    [
        Piece("canoe", 800, 140),
        Piece("HumanBody2", 300, SECOND),
        Piece("traffic", 900, 150),
        Piece("canoe", 940, 110),
    ],
    [
        Piece("Board", 0, 110),
        Piece("HighwayI", 0, 130),
        Piece("Board", 110, 118),
        Piece("highway", 900, SECOND),
        Piece("CaVignal", 0, 258),
    ],
    [
        Piece("office", 570, 120),
        Piece("traffic", 950, 120),
        Piece("highway", 800, 120),
        Piece("HighwayI", 200, SECOND),
        Piece("HumanBody2", 0, 160),
        Piece("traffic", 1070, 90),
        Piece("office", 690, 100),
    ],
]


def load_piece(data: Path, piece: Piece) -> tuple[Array, Array]:
    """Return the frames and their true labels, at the common size."""
    folder = data / "sequences" / piece.sequence
    frames = load_frames(folder, piece.frames, first=piece.first)
    numbers = range(piece.first + 1, piece.first + piece.frames + 1)
    labels = (cv2.imread(str(folder / f"groundtruth/gt{n:06d}.png"), 0) for n in numbers)
    return (
        np.array([cv2.resize(frame, SIZE) for frame in frames]),
        np.array([cv2.resize(each, SIZE, interpolation=cv2.INTER_NEAREST) for each in labels]),
    )


def separate(frames: Array) -> tuple[Array, Array]:
    """Return the masks, and each frame's scene."""
    steps = separate_clip(Task(array_source(frames)), SeparationOptions(), Summary())
    masks, scenes = zip(*((step.mask, step.scene) for step in steps), strict=True)
    return np.array(masks), np.array(scenes)


def mean_f(masks: Array, labels: Array, views: Array) -> float:
    """Pool the counts over each view, and average the views."""
    scores = [MaskScore() for _ in range(views.max())]
    for mask, truth, view in zip(masks, labels, views, strict=True):
        scores[view - 1].add(mask, truth == FOREGROUND, ~np.isin(truth, UNSCORED))
    return float(np.mean([score.describe()["f_measure"] or 0 for score in scores]))


def spliced(data: Path) -> Table:
    rows = []
    for pieces in SPLICES:
        clips, truths = zip(*(load_piece(data, piece) for piece in pieces), strict=True)
        names = list(dict.fromkeys(piece.sequence for piece in pieces))
        numbers = [names.index(piece.sequence) + 1 for piece in pieces]
        views, labels = np.repeat(numbers, list(map(len, clips))), np.concatenate(truths)
        masks, scenes = separate(np.concatenate(clips))
        apart = np.concatenate([separate(clip)[0] for clip in clips])
        rows.append(
            [
                ", ".join(f"{piece.sequence} ({piece.frames})" for piece in pieces),
                f"{scenes.max()} of {len(names)}",
                f"{np.mean(scenes == views):.2%}",
                f"{mean_f(masks, labels, views):.3f}",
                f"{mean_f(apart, labels, views):.3f}",
            ]
        )
    header = ["Pieces (frames)", "Scenes", "Frames right", "Mean F", "Mean F, pieces apart"]
    return Table("Spliced clips", header, rows)


def first_pass(source: Source, wanted: int | None) -> int:
    search = SceneSearch(Task(source), wanted, lambda warning: None)
    for _ in search.watch(source.frames()):
        pass
    return search.conclude().count


def check_cost(source: Source) -> list[object]:
    """Time the first pass with and without the check: two whole runs differ more by chance."""
    count, checked = timed(lambda: first_pass(source, None), repeats=2)
    _, unchecked = timed(lambda: first_pass(source, 1), repeats=2)
    steps = separate_clip(Task(source), SeparationOptions(scenes=1), Summary())
    _, run = timed(lambda: sum(1 for _ in steps))
    return [count, f"{run:.2f}", f"{(checked - unchecked) / run:.1%}"]


def single_views(data: Path) -> Table:
    paths = [*sequences(data), data / "bootstrap200.npy", *sorted(data.glob("clips/*.mp4"))]
    rows = [[path.stem, *check_cost(open_source(frames_path(path), planar=True))] for path in paths]
    header = ["Clip", "Scenes", "Seconds to separate, writing nothing", "The check adds"]
    return Table("Clips of one view", header, rows)


def tables(data: Path) -> Iterator[Table]:
    yield spliced(data)
    yield single_views(data)


if __name__ == "__main__":
    main(tables, __doc__)
