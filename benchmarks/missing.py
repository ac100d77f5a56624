"""Missing pixels

The recovery error is |D - X|_F / |D|_F over the whole clip D and its completion X.
The filling's constants were chosen on parts of these clips.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import rpca_video as rv
from benchmarks.harness import Array, Table, as_matrix, main, sequences, small_clips
from benchmarks.labelled import Labelled
from rpca_video.compute.threads import parallel_map
from tests.solvers.reference import relative_error, scattered

SHARES = 0.2, 0.4, 0.6, 0.8
SEEDS = 10
BLOCK_SIDE, LOST_BLOCKS = 16, 0.2  # A codec's macroblocks, and the share of them that is lost.
INPAINT_RADIUS = 3  # Pixels; the usual choice.
PAPER_MARGINS = {"`irpca`": "2.55 to 5.34", "`mc`": "more than over `irpca`"}


def by_solver(method: str, frames: Array, observed: Array) -> Array:
    parts = rv.decompose(as_matrix(frames), method, observed=as_matrix(observed))
    return parts.restored.T.reshape(frames.shape)


def by_separating(method: str, frames: Array, observed: Array) -> Array:
    return rv.separate(frames, method, observed=observed).restored


def by_inpainting(frames: Array, observed: Array) -> Array:
    def inpaint(index: int) -> Array:
        known, holes = frames[index] * observed[index], (~observed[index]).view(np.uint8)
        return cv2.inpaint(known, holes, INPAINT_RADIUS, cv2.INPAINT_NS)

    return np.array(parallel_map(inpaint, range(len(frames))))


METHODS: dict[str, Callable[[Array, Array], Array]] = {
    **{f"`{method}`": partial(by_solver, method) for method in ("mc", "irpca", "rirpca")},
    "`cv2.inpaint`": by_inpainting,
    **{f"`{method}`": partial(by_separating, method) for method in ("auto", "online")},
}


def error(method: str, frames: Array, observed: Array) -> float:
    return relative_error(METHODS[method](frames, observed), frames.astype(float))


def lost_blocks(shape: tuple[int, ...]) -> Array:
    count, height, width = shape
    blocks = scattered((count, -(-height // BLOCK_SIDE), -(-width // BLOCK_SIDE)), 1 - LOST_BLOCKS)
    return blocks.repeat(BLOCK_SIDE, axis=1).repeat(BLOCK_SIDE, axis=2)[:, :height, :width]


def bootstrap_tables(frames: Array, seeds: int) -> Iterator[Table]:
    errors = {
        method: np.array(
            [
                [
                    error(method, frames, scattered(frames.shape, share, seed))
                    for seed in range(seeds)
                ]
                for share in SHARES
            ]
        )
        for method in METHODS
        if method != "`online`"
    }
    shares = [f"{share:.0%} observed" for share in SHARES]
    yield Table(
        f"Recovery error on Bootstrap: mean ± standard deviation of {seeds} seeds",
        ["Method", *shares],
        [
            [method, *(f"{row.mean():.4f} ± {row.std():.4f}" for row in table)]
            for method, table in errors.items()
        ],
    )
    yield Table(
        "How far RIRPCA's error is below the others', in percentage points",
        ["Below", *shares, "In the paper"],
        [
            [
                method,
                *(f"{100 * row.mean():+.2f}" for row in errors[method] - errors["`rirpca`"]),
                paper,
            ]
            for method, paper in PAPER_MARGINS.items()
        ],
    )


def other_losses_table(clips: dict[str, Array]) -> Table:
    methods = "`rirpca`", "`cv2.inpaint`", "`auto`", "`online`"
    rows = []
    for name, frames in clips.items():
        for loss, observed in [
            ("half of the pixels", scattered(frames.shape, 0.5)),
            (
                f"{LOST_BLOCKS:.0%} of the {BLOCK_SIDE}×{BLOCK_SIDE} blocks",
                lost_blocks(frames.shape),
            ),
        ]:
            rows.append([name, loss, *(f"{error(each, frames, observed):.4f}" for each in methods)])
    return Table("Recovery error on other clips and losses", ["Clip", "Lost", *methods], rows)


def masks_table(data: Path) -> Table:
    def scores(folder: Path) -> list[float]:
        clip = Labelled.load(folder).shortened()
        runs = (rv.iterate(clip.frames, drop=drop) for drop in (None, 0.5))
        return [clip.f_measure(step.mask for step in steps) for steps in runs]

    whole, half = np.transpose([scores(folder) for folder in sequences(data)])
    row = [f"{score:.3f}" for score in (whole.mean(), half.mean(), max(whole - half))]
    return Table(
        "Mean F-measure of `auto` on `sequences/`, with every fourth frame of the long ones",
        ["Whole", "Half of the pixels missing", "Greatest drop"],
        [row],
    )


def tables(data: Path, seeds: int = SEEDS) -> Iterator[Table]:
    clips = small_clips(data)
    yield from bootstrap_tables(clips["Bootstrap"], seeds)
    yield other_losses_table(clips)
    yield masks_table(data)


if __name__ == "__main__":
    main(tables, __doc__)
