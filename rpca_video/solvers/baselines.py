"""The solvers that ALM is compared with: APG, iterative thresholding and plain PCA."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from rpca_video.compute.blocks import Array, Scalar, Shrinker
from rpca_video.compute.jit import kernel
from rpca_video.options import SolverOptions
from rpca_video.solvers.problem import Iterate, Problem
from rpca_video.solvers.workspace import DOUBLE_RESOLUTION, SINGLE_RESIDUAL, Workspace, copy_block

# The usual continuation: mu starts at this share of the spectral norm, and falls by this factor.
APG_FIRST_WEIGHT, APG_WEIGHT_DECAY = 0.99, 0.9

# In spectral norms of D. A lower one biases the solution; iterations grow in step with a higher.
IST_THRESHOLD = 10.0
IST_DUAL_STEP = 0.9  # The dual's gradient has Lipschitz constant 2, so steps below 1 converge.

RETAINED_VARIANCE = 0.99  # The customary share, which sets the rank unless one is given.


@kernel
def _update_apg(
    data: Array,
    low_rank: Array,
    previous: Array,
    sparse: Array,
    target: Array,
    sparse_threshold: Scalar,
    momentum: Scalar,
) -> tuple[float]:
    """Step S, then extrapolate both parts and take the gradient step. Return |D - L - S|_F^2.

    The points that L and S are thresholded from add up to D, so `target` holds only the first.
    """
    half, squares = data.dtype.type(0.5), data.dtype.type(0)
    data, low_rank, previous = data.ravel(), low_rank.ravel(), previous.ravel()
    sparse, target = sparse.ravel(), target.ravel()
    for i in range(data.size):
        moved = data[i] - target[i]
        new_sparse = moved - min(max(moved, -sparse_threshold), sparse_threshold)
        low_rank_ahead = low_rank[i] + momentum * (low_rank[i] - previous[i])
        sparse_ahead = new_sparse + momentum * (new_sparse - sparse[i])
        target[i] = half * (data[i] + low_rank_ahead - sparse_ahead)
        previous[i], sparse[i] = low_rank[i], new_sparse
        rest = data[i] - low_rank[i] - new_sparse
        squares += rest * rest
    return (squares,)


def iterate_apg(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield accelerated proximal gradient iterates, from L = S = 0.

    They minimise mu (|L|_* + lambda |S|_1) + |D - L - S|_F^2 / 2 while mu falls.
    """
    space = Workspace(problem)
    previous, sparse = space.matrix(space.zero), space.matrix()
    target = space.matrix(lambda block: (space.data[block] + space.zero(block)) / 2)
    space.set_target(partial(copy_block, target))

    def update(sparse_threshold: Scalar, momentum: Scalar, block: int) -> tuple[float]:
        matrices = space.data, space.shrinker.low_rank, previous, sparse, target
        data, low_rank, *own = (matrix[block] for matrix in matrices)
        return _update_apg(data, low_rank, own[0], own[1], own[2], sparse_threshold, momentum)

    threshold, pace = APG_FIRST_WEIGHT * problem.spectral_norm() / 2, 1.0
    while True:
        last_pace, pace = pace, (1 + math.sqrt(1 + 4 * pace**2)) / 2
        sparse_threshold, momentum = space.scalars(problem.lam * threshold, (last_pace - 1) / pace)
        (squares,) = space.shrinker.step(threshold, partial(update, sparse_threshold, momentum))
        residual = math.sqrt(squares) / space.norm
        yield Iterate(residual, space.shrinker.singular_values, partial(space.parts, sparse))

        threshold *= APG_WEIGHT_DECAY
        space.keep_precise(threshold, settled=residual < SINGLE_RESIDUAL)


@kernel
def _update_ist(
    data: Array,
    low_rank: Array,
    sparse: Array,
    dual: Array,
    zero: Array,
    sparse_threshold: Scalar,
    step: Scalar,
) -> tuple[float]:
    """Overwrite S, and step Y. Return |D - L - S|_F^2. Like L, Y is stored plus `zero`."""
    squares = data.dtype.type(0)
    for t in range(data.shape[0]):
        for i in range(data.shape[1]):
            multiplier = dual[t, i] - zero[i]
            sparse[t, i] = multiplier - min(max(multiplier, -sparse_threshold), sparse_threshold)
            rest = data[t, i] - low_rank[t, i] - sparse[t, i]
            dual[t, i] += step * rest
            squares += rest * rest
    return (squares,)


def iterate_ist(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield iterative thresholding iterates, from Y = 0.

    They minimise t (|L|_* + lambda |S|_1) + (|L|_F^2 + |S|_F^2) / 2 with L + S = D, by dual ascent.
    """
    space = Workspace(problem)
    dual, sparse = space.matrix(space.zero), space.matrix()
    space.set_target(partial(copy_block, dual))
    threshold = IST_THRESHOLD * problem.spectral_norm()

    def update(block: int) -> tuple[float]:
        low_rank, zero = space.shrinker.low_rank[block], space.zero(block).astype(space.dtype)
        sparse_threshold, step = space.scalars(problem.lam * threshold, IST_DUAL_STEP)
        return _update_ist(
            space.data[block], low_rank, sparse[block], dual[block], zero, sparse_threshold, step
        )

    while True:
        (squares,) = space.shrinker.step(threshold, update)
        residual = math.sqrt(squares) / space.norm
        yield Iterate(residual, space.shrinker.singular_values, partial(space.parts, sparse))

        # Y is that many times larger than D, and so is its rounding.
        space.keep_precise(threshold, settled=residual < IST_THRESHOLD * SINGLE_RESIDUAL)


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
