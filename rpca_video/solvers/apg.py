"""Principal component pursuit by accelerated proximal gradient.

Minimises mu (|L|_* + lambda |S|_1) + |D - L - S|_F^2 / 2 while mu falls towards 0
(Lin, Ganesh, Wright, Wu, Chen and Ma 2009).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from rpca_video.compute.blocks import Array
from rpca_video.compute.jit import kernel
from rpca_video.options import SolverOptions
from rpca_video.solvers.problem import Problem
from rpca_video.solvers.result import Iterate
from rpca_video.solvers.workspace import SINGLE_RESIDUAL, Workspace, copy_block

# The usual continuation: mu starts at this share of the spectral norm, and falls by this factor.
FIRST_WEIGHT, WEIGHT_DECAY = 0.99, 0.9


@kernel
def _update(
    data: Array, low_rank: Array, previous: Array, sparse: Array, target: Array, settings: Array
) -> tuple[float]:
    """Step S, then extrapolate both parts and take the gradient step. Return |D - L - S|_F^2.

    The points that L and S are thresholded from add up to D, so `target` holds only the first.
    """
    cut, momentum, half, squares = settings
    data, low_rank, previous = data.ravel(), low_rank.ravel(), previous.ravel()
    sparse, target = sparse.ravel(), target.ravel()
    for i in range(data.size):
        moved = data[i] - target[i]
        new_sparse = moved - min(max(moved, -cut), cut)
        low_rank_ahead = low_rank[i] + momentum * (low_rank[i] - previous[i])
        sparse_ahead = new_sparse + momentum * (new_sparse - sparse[i])
        target[i] = half * (data[i] + low_rank_ahead - sparse_ahead)
        previous[i], sparse[i] = low_rank[i], new_sparse
        rest = data[i] - low_rank[i] - new_sparse
        squares += rest * rest
    return (squares,)


def iterate_apg(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield accelerated proximal gradient iterates, from L = S = 0."""
    space = Workspace(problem)
    previous, sparse = space.matrix(space.zero), space.matrix()
    target = space.matrix(lambda block: (space.data[block] + space.zero(block)) / 2)
    space.aim(partial(copy_block, target))

    def update(settings: Array, block: int) -> tuple[float]:
        matrices = space.data, space.shrinker.low_rank, previous, sparse, target
        data, low_rank, *own = (matrix[block] for matrix in matrices)
        return _update(data, low_rank, own[0], own[1], own[2], settings)

    threshold, pace = FIRST_WEIGHT * problem.spectral_norm() / 2, 1.0
    while True:
        last_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
        settings = space.scalars(problem.lam * threshold, (last_pace - 1) / pace, 0.5, 0)
        (squares,) = space.shrinker.step(threshold, partial(update, settings))
        residual = math.sqrt(squares) / space.norm
        yield Iterate(residual, space.shrinker.singular_values, partial(space.parts, sparse))

        threshold *= WEIGHT_DECAY
        space.keep_precise(threshold, settled=residual < SINGLE_RESIDUAL)
