"""Masks and plates beside the peers

F-measure by the CDnet rules, pooled over the frames of a sequence that have a true mask, with one
set of defaults for all. **The shipped weights were fitted on these sequences**, so the figures to
expect of other footage are the held-out ones further down. The median thresholds at 30 levels; it,
MOG2 and KNN get a 7×7 median filter. SuBSENSE is `pybgs`'s. On clips of under 400 frames and on
those with a true plate, MOG2, KNN and SuBSENSE keep the better of a first and a second pass, while
`online` has one causal pass. The gap is from `auto` to the best peer. A plate's bad pixels are more
than 20 grey levels off.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.harness import Array, Table, main, sequences
from benchmarks.labelled import Labelled, method_for, ours


def measure(folder: Path) -> tuple[list[float], list[float] | None]:
    """Return each method's F-measure, and the bad shares of two plates if there is a true one."""
    clip = Labelled.load(folder)
    auto = method_for(clip.frames)
    scores = [
        clip.f_measure(step.mask for step in auto.steps()),
        clip.f_measure(ours(clip.frames, "online")),
        *(peers.f_measure(folder, peer) for peer in peers.PACKAGES),
    ]
    if clip.plate is None:
        return scores, None
    plates = auto.summary().plate, peers.median_plate(clip.frames)
    return scores, [clip.bad_share(plate) for plate in plates]


def with_mean(
    figures: dict[str, Sequence[float]], cells: Callable[[Array], list[str]]
) -> list[list[str]]:
    rows = [[name, *cells(each)] for name, each in figures.items()]
    mean = ["mean", *cells(np.mean(list(figures.values()), axis=0))]
    return [*rows, [f"**{cell}**" for cell in mean]]


def score_cells(scores: Array) -> list[str]:
    auto, _, *others = scores
    return [*(f"{score:.3f}" for score in scores), f"{auto - max(others):+.3f}"]


def tables(data: Path) -> Iterator[Table]:
    plates = {}
    for group in ("sequences", "hard"):
        scores = {}
        for folder in sequences(data, group):
            scores[folder.name], shares = measure(folder)
            if shares:
                plates[folder.name] = shares
        header = ["Sequence", "auto", "online", *peers.PACKAGES, "Gap"]
        yield Table(f"F-measure on `{group}/`", header, with_mean(scores, score_cells))
    rows = with_mean(plates, lambda shares: [f"{share:.2%}" for share in shares])
    yield Table("Bad pixels in the plate", ["Sequence", "auto", "median"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
