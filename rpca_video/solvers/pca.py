"""Classical principal component analysis: least squares, which outliers ruin.

L is the mean column plus the leading components of the centred matrix, and S is the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.shrinkage import Shrinker
from rpca_video.options import SolverOptions
from rpca_video.solvers.problem import Problem
from rpca_video.solvers.result import Iterate
from rpca_video.solvers.workspace import DOUBLE_RESOLUTION

RETAINED_VARIANCE = 0.99  # The customary share, which sets the rank unless one is given.


def iterate_pca(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield the one iterate. Its singular values are those of the components, without the mean."""
    blocking = problem.blocking
    data, _, norm = problem.load(np.float64)
    means = _means(problem, data)

    def centre(block: int, out: Array) -> None:
        np.subtract(data[block], means(block), out=out)

    def split(block: int) -> tuple[()]:
        low_rank[block] += means(block)
        data[block] -= low_rank[block]
        return ()

    shrinker = Shrinker(blocking, np.zeros(blocking.rows), np.float64, centre)
    low_rank, values = shrinker.low_rank, shrinker.target_values()
    values = values[values > DOUBLE_RESOLUTION * max(values[0], DOUBLE_RESOLUTION * norm)]
    variance = np.cumsum(values**2)
    enough = 1 + int(np.count_nonzero(variance < RETAINED_VARIANCE * variance.max(initial=0)))
    shrinker.truncate(min(options.rank or enough, len(values)), split)
    yield Iterate(
        0.0,
        shrinker.singular_values,
        lambda: (
            problem.assemble(low_rank, add_offset=True),
            problem.assemble(data, add_offset=False),
        ),
    )


def _means(problem: Problem, data: list[Array]) -> Callable[[int], Array]:
    """Return what gives a block of the means of the caller's rows, stored as `data` is."""
    if not problem.transposed:
        return [block.mean(axis=0) for block in data].__getitem__
    offset, spans = problem.offset, problem.blocking.spans
    means = sum(block.sum(axis=1, keepdims=True) for block in data) / len(offset) + offset.mean()
    return lambda block: means - offset[spans[block]]
