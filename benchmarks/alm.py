"""The ALM solver against pyrpca

`rv.decompose` at its defaults (median of nine) on three real 200-frame matrices. The objective is
taken at the feasible point that each low-rank part defines; below zero, ours is the better.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pyrpca import rpca_pcp_ialm

import rpca_video as rv
from benchmarks.harness import Array, Table, as_matrix, main, small_clips, timed
from tests.solvers.reference import objective

# Ours is short enough for one disturbance to show, so it runs before, between and after the peers.
REPEATS = 3


def compare(matrix: Array) -> list[str]:
    lam, single = max(matrix.shape) ** -0.5, matrix.astype(np.float32)
    parts = rv.decompose(matrix, method="alm")

    def own() -> list[float]:
        return [timed(lambda: rv.decompose(matrix, method="alm"))[1] for _ in range(REPEATS)]

    seconds = own()
    (low_rank, _), default = timed(lambda: rpca_pcp_ialm(matrix, lam, verbose=False))
    seconds += own()
    (rough, _), loosened = timed(lambda: rpca_pcp_ialm(single, lam, tol=1e-5, verbose=False))
    ours = np.median(seconds + own())
    gaps = (
        objective(matrix, parts.low_rank) / objective(matrix, each) - 1
        for each in (low_rank, rough)
    )
    return [
        "×".join(map(str, matrix.shape)),
        f"{ours:.2f} s",
        f"{default:.1f} s ({default / ours:.1f}×)",
        f"{loosened:.1f} s ({loosened / ours:.1f}×)",
        " and ".join(f"{gap:+.1e}" for gap in gaps),
    ]


def tables(data: Path) -> Iterator[Table]:
    yield Table(
        "ALM at its defaults against pyrpca, on the same float64 matrix",
        ["Clip", "Size", "Ours", "pyrpca", "pyrpca, float32 at 1e-5", "Objective against theirs"],
        [
            [name, *compare(as_matrix(frames).astype(np.float64))]
            for name, frames in small_clips(data).items()
        ],
    )


if __name__ == "__main__":
    main(tables, __doc__)
