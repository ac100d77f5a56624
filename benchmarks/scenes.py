"""Scenes

Clips spliced from the real sequences, and what the check costs a clip of one view.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.harness import Array, Table, main, sequences, timed
from benchmarks.labelled import Labelled, f_measure
from rpca_video.methods import METHODS
from rpca_video.options import SeparationOptions
from rpca_video.scenes.segmentation import SceneSearch
from rpca_video.steps import Task
from rpca_video.video import Source, array_source, open_source
from rpca_video.video.paths import frames_path

SIZE = 320, 240
SECOND = 25  # Frames.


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
    whole = Labelled.load(data / "sequences" / piece.sequence)
    clip = whole.part(slice(piece.first, piece.first + piece.frames))
    return (
        np.array([cv2.resize(frame, SIZE) for frame in clip.frames]),
        np.array([cv2.resize(each, SIZE, interpolation=cv2.INTER_NEAREST) for each in clip.labels]),
    )


def separate(frames: Array) -> tuple[Array, Array]:
    """Return the masks, and each frame's scene."""
    steps = METHODS["auto"](Task(array_source(frames)), SeparationOptions()).steps()
    masks, scenes = zip(*((step.mask, step.scene) for step in steps), strict=True)
    return np.array(masks), np.array(scenes)


def mean_f(masks: Array, labels: Array, views: Array) -> float:
    """Pool the counts over each view, and average the views."""
    shown = (views == view for view in np.unique(views))
    return float(np.mean([f_measure(masks[each], labels[each]) or 0 for each in shown]))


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
    search = SceneSearch(Task(source), wanted)
    for _ in search.watch(source.frames()):
        pass
    return search.conclude().count


def check_cost(source: Source) -> tuple[int, float]:
    """Time the first pass with and without the check: two whole runs differ more by chance."""
    count, checked = timed(lambda: first_pass(source, None), repeats=3)
    _, unchecked = timed(lambda: first_pass(source, 1), repeats=3)
    steps = METHODS["auto"](Task(source), SeparationOptions(scenes=1)).steps()
    _, run = timed(lambda: sum(1 for _ in steps))
    return count, (checked - unchecked) / run


def single_views(data: Path) -> Table:
    paths = [*sequences(data), data / "bootstrap200.npy", *sorted(data.glob("clips/*.mp4"))]
    found = (check_cost(open_source(frames_path(path), planar=True)) for path in paths)
    counts, shares = zip(*found, strict=True)
    costs = (f"{share:.1%}" for share in np.quantile(shares, [0, 0.5, 1]))
    header = ["Clips", "Found to have one scene", "The check adds: least", "Median", "Most"]
    title = "Clips of one view, against a separation that writes nothing"
    return Table(title, header, [[len(paths), counts.count(1), *costs]])


def tables(data: Path) -> Iterator[Table]:
    yield spliced(data)
    yield single_views(data)


if __name__ == "__main__":
    main(tables, __doc__)
