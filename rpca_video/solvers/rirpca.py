"""Regularised incomplete robust PCA (Shi, Zheng and Yang 2015).

Minimises |L|_* + lambda |S|_1 + tau sum |x_(i+1) - x_i|^2 over the columns of X, with L + S = X
and X = D where observed. This is ALM on X, whose missing entries are refitted in each iteration.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rpca_video.compute.blocks import Array, Scalar
from rpca_video.compute.jit import kernel
from rpca_video.options import DEFAULT_TAU, SolverOptions
from rpca_video.solvers.alm import iterate_variant
from rpca_video.solvers.lagrangian import Variant
from rpca_video.solvers.problem import Iterate, Problem
from rpca_video.solvers.workspace import Workspace

FIRST_PENALTY, PENALTY_GROWTH = 1.25, 1.1  # The paper's; the first is over the spectral norm.
MIN_SPREAD = 1e-6  # Of the largest value: a constant matrix has none to divide by.


@kernel
def _smooth(
    data: Array,
    low_rank: Array,
    state: Array,
    missing: Array,
    offset: Array,
    threshold: Scalar,
    weight: Scalar,
) -> None:
    """Overwrite the missing entries of `data`, (frames, pixels), with their best values.

    They solve x_t + w (2 x_t - x_(t-1) - x_(t+1)) = L + S - Y / mu with w = 2 tau / mu, which
    is tridiagonal for each pixel. Thomas's algorithm runs on all pixels at once, along memory.
    It carries one minus the usual ratio, so that a large w causes no cancellation.
    `offset` is what each frame is stored relative to.
    """
    zero, one = data.dtype.type(0), data.dtype.type(1)
    frames, pixels = data.shape
    slack = np.zeros((frames + 1, pixels), data.dtype)
    carried = np.zeros(pixels, data.dtype)
    for t in range(frames):
        ahead, level = (weight if t + 1 < frames else zero), offset[t]
        for i in range(pixels):
            dual = min(max(state[t, i], -threshold), threshold)
            wanted = low_rank[t, i] + level + state[t, i] - dual - dual
            excess = one + weight * slack[t, i]
            inverse = one / (excess + ahead)
            known, gap = data[t, i], missing[t, i]
            solved = (wanted + weight * carried[i]) * inverse
            slack[t + 1, i] = excess * inverse if gap else one
            carried[i] = solved if gap else known + level
            data[t, i] = solved - level if gap else known
    for t in range(frames - 2, -1, -1):
        level = offset[t + 1]
        for i in range(pixels):
            data[t, i] += (one - slack[t + 1, i]) * (data[t + 1, i] + level)


def iterate_rirpca(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield RIRPCA's iterates. Time runs along the rows of the caller's matrix."""
    space, missing = Workspace(problem), problem.missing
    # The option weighs squares against absolute values, so it is taken in units of the spread.
    tau_per_lambda = (options.tau or DEFAULT_TAU) / max(problem.spread(), MIN_SPREAD)
    # An offset for each pixel cancels in differences along time; one for each frame does not.
    offset = problem.offset if problem.transposed else np.zeros(problem.blocking.columns)

    def refit(block: int, low_rank: Array, state: Array, threshold: float) -> None:
        if missing is not None:
            blocks = space.data[block], low_rank, state, missing[block]
            data, low_rank, state, gaps = (b.T if problem.transposed else b for b in blocks)
            typed_threshold, weight = space.scalars(threshold, 2 * tau_per_lambda * threshold)
            _smooth(
                data, low_rank, state, gaps, offset.astype(space.dtype), typed_threshold, weight
            )

    first_threshold = problem.lam * problem.spectral_norm() / FIRST_PENALTY
    variant = Variant(first_threshold, PENALTY_GROWTH, relaxation=1.0, refit=refit)
    return iterate_variant(space, variant, options)
