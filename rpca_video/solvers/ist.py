"""Principal component pursuit by iterative thresholding (after Cai, Candès and Shen 2010).

Dual ascent on |L|_* + lambda |S|_1 + (|L|_F^2 + |S|_F^2) / (2 t) with L + S = D. Given the
multiplier Y, L is its singular values thresholded at t, and S its entries at lambda t.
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

# t, in spectral norms of D. The squares bias a lower one; iterations grow in step with a higher.
THRESHOLD = 10.0
STEP = 0.9  # The dual's gradient has Lipschitz constant 2, so steps below 1 converge.


@kernel
def _update(
    data: Array, low_rank: Array, sparse: Array, dual: Array, zero: Array, settings: Array
) -> tuple[float]:
    """Overwrite S, and step Y. Return |D - L - S|_F^2. Like L, Y is stored plus `zero`."""
    cut, step, squares = settings
    for t in range(data.shape[0]):
        for i in range(data.shape[1]):
            multiplier = dual[t, i] - zero[i]
            sparse[t, i] = multiplier - min(max(multiplier, -cut), cut)
            rest = data[t, i] - low_rank[t, i] - sparse[t, i]
            dual[t, i] += step * rest
            squares += rest * rest
    return (squares,)


def iterate_ist(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield iterative thresholding iterates, from Y = 0."""
    space = Workspace(problem)
    dual, sparse = space.matrix(space.zero), space.matrix()
    space.aim(partial(copy_block, dual))
    threshold = THRESHOLD * problem.spectral_norm()

    def update(block: int) -> tuple[float]:
        low_rank, zero = space.shrinker.low_rank[block], space.zero(block).astype(space.dtype)
        settings = space.scalars(problem.lam * threshold, STEP, 0)
        return _update(space.data[block], low_rank, sparse[block], dual[block], zero, settings)

    while True:
        (squares,) = space.shrinker.step(threshold, update)
        residual = math.sqrt(squares) / space.norm
        yield Iterate(residual, space.shrinker.singular_values, partial(space.parts, sparse))

        # Y is that many times larger than D, and so is its rounding.
        space.keep_precise(threshold, settled=residual < THRESHOLD * SINGLE_RESIDUAL)
