"""The experiment of Lee, Lee and Lee (2014)

A 50×800 matrix arrives column by column, and the first 100 columns start each method. The paper
gives neither rank nor outliers; here the rank is 3, 5% of the entries have errors within ±10, and
the noise is 0.01. The SNR is that of the low-rank part over the last 700 columns, averaged over
seeds. "Ours" is `rv.OnlineSeparator` on 5×10 frames, refreshes included. PCP per frame is
timed on every tenth column and scaled up; its plain ALM is the tests' float64 reference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import rpca_video as rv
from benchmarks.harness import Array, Table, main, timed
from tests.solvers.reference import plain_alm

ROWS, COLUMNS, FIRST, RANK = 50, 800, 100, 3
SEEDS, STRIDE = 3, 10


def planted(seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(ROWS, RANK)) @ rng.normal(size=(RANK, COLUMNS))
    outliers = (rng.random(truth.shape) < 0.05) * rng.uniform(-10, 10, truth.shape)
    return truth + outliers + rng.normal(0, 0.01, truth.shape), truth


def per_frame(data: Array, solve: Callable[[Array], Array], window: int) -> Array:
    ends = range(FIRST + 1, COLUMNS + 1, STRIDE)
    return np.array([solve(data[:, max(0, end - window) : end])[:, -1] for end in ends]).T


def online(data: Array, projection: str) -> Array:
    with rv.OnlineSeparator(projection=projection) as separator:
        columns = [separator.update(column.reshape(5, 10)).background.ravel() for column in data.T]
    return np.array(columns).T[:, FIRST:]


def plain(data: Array) -> Array:
    return plain_alm(data)[0]


def tuned(data: Array) -> Array:
    return rv.decompose(data).low_rank


# Each gives the low-rank part of every column after the first ones, or of every tenth.
METHODS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "offline PCP": (lambda data: tuned(data)[:, FIRST:], 1),
    "PCP per frame, moving window, plain ALM": (lambda d: per_frame(d, plain, FIRST), STRIDE),
    "PCP per frame, growing window, plain ALM": (lambda d: per_frame(d, plain, COLUMNS), STRIDE),
    "PCP per frame, moving window, our ALM": (lambda d: per_frame(d, tuned, FIRST), STRIDE),
    "PCP per frame, growing window, our ALM": (lambda d: per_frame(d, tuned, COLUMNS), STRIDE),
    "least-squares projection": (lambda data: online(data, "least-squares"), 1),
    "ours": (lambda data: online(data, "robust"), 1),
}


def tables(data: Path) -> Iterator[Table]:
    results = {}
    online(planted(0)[0], "robust")  # Loads the kernels.
    for name, (method, stride) in METHODS.items():
        runs = []
        for matrix, truth in map(planted, range(SEEDS)):
            found, seconds = timed(lambda: method(matrix))  # noqa: B023
            truth = truth[:, FIRST::stride]
            runs.append(
                (10 * np.log10(np.sum(truth**2) / np.sum((found - truth) ** 2)), seconds * stride)
            )
        results[name] = np.mean(runs, axis=0)
    rows = [
        [name, f"{snr:.1f} dB", f"{seconds:.2f} s", f"{seconds / results['ours'][1]:.3g}×"]
        for name, (snr, seconds) in results.items()
    ]
    yield Table("Online against offline", ["Method", "SNR", "Time", "Time ÷ ours"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
