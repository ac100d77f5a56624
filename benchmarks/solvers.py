"""The solvers side by side

Each at its defaults. The plain RIRPCA is the tests' float64 reference, with a full SVD.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rpca_video as rv
from benchmarks.harness import Table, as_matrix, load_frames, main, timed
from rpca_video.options import DEFAULT_TAU
from tests.solvers import reference

SIZE, RANK, CORRUPTED = 300, 15, 0.05  # As in Candès et al. 2011, but small enough for `ist`.
ITERATIONS, OBSERVED = 100, 0.6
UNREACHABLE_TOL = 1e-30  # So that both sides take every iteration.


def planted_table() -> Table:
    low_rank, sparse = reference.planted(SIZE, SIZE, RANK, CORRUPTED)
    rows = []
    for method in ("alm", "apg", "ist", "pca"):
        solve = partial(rv.decompose, low_rank + sparse, method)
        if method != "pca":
            solve(max_iter=1)  # Loads the kernels.
        parts, seconds = timed(solve, repeats=1 if method == "ist" else 2)
        error = reference.relative_error(parts.low_rank, low_rank)
        rows.append([f"`{method}`", parts.rank, f"{error:.1e}", parts.iterations, f"{seconds:.2f}"])
    return Table(
        f"A planted {SIZE}×{SIZE} matrix of rank {RANK} with {CORRUPTED:.0%} outliers",
        ["Method", "Rank", "Relative error of L", "Iterations", "Seconds"],
        rows,
    )


def rirpca_table(data: Path) -> Table:
    matrix = as_matrix(load_frames(data / "bootstrap200.npy")).astype(float)
    observed = reference.scattered(matrix.shape, OBSERVED)
    weight = reference.smoothness_weight(matrix, observed, DEFAULT_TAU)
    plain = partial(reference.plain_rirpca, matrix, observed, DEFAULT_TAU, ITERATIONS)
    (low_rank, whole), slow = timed(plain)
    runs = [("Plain NumPy with a full SVD", ITERATIONS, slow, low_rank, whole)]
    for name, settings in [
        ("`rirpca`", {"tol": UNREACHABLE_TOL, "max_iter": ITERATIONS}),
        ("`rirpca` at its defaults", {}),
    ]:
        solve = partial(rv.decompose, matrix, "rirpca", observed=observed, **settings)
        parts, seconds = timed(solve, repeats=3)
        runs.append((name, parts.iterations, seconds, parts.low_rank, parts.restored))
    return Table(
        f"RIRPCA on Bootstrap with {OBSERVED:.0%} of the pixels observed",
        ["Solver", "Iterations", "Seconds", "Speed-up", "Objective", "Recovery error"],
        [
            [
                name,
                iterations,
                f"{seconds:.2f}",
                f"{slow / seconds:.1f}×",
                f"{reference.rirpca_objective(whole, low_rank, weight):.0f}",
                f"{reference.relative_error(whole, matrix):.4f}",
            ]
            for name, iterations, seconds, low_rank, whole in runs
        ],
    )


def tables(data: Path) -> Iterator[Table]:
    yield planted_table()
    yield rirpca_table(data)


if __name__ == "__main__":
    main(tables, __doc__)
