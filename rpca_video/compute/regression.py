"""Robust linear regression by iteratively reweighted least squares (Geman-McClure weights)."""

from __future__ import annotations

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Pixels

ROUNDS = 5  # Of reweighting; more changes no mask.
INLIER_SHARE = 0.3  # At least this share of the points is taken to fit,
CUTOFF = 4.0  # and a point this many times as far off as those gets a quarter of the weight.
MIN_SPREAD = 0.15  # In the targets' units, so that exact data does not divide by zero.
DAMPING = 1e-3  # Of each step, relative to full weight: what no inlier shows stays as it starts.


@kernel
def robust_fit(terms: Pixels, target: Pixels, weights: Pixels) -> None:
    """Improve `weights` so that `weights @ terms` fits `target`, by reweighted least squares.

    `terms` is (weights, points); all are float32. `target` is overwritten with the residual.
    """
    count, points = terms.shape
    residual = target
    influence, weighted = np.empty(points, np.float32), np.empty(points, np.float32)
    system = np.empty((count, count + 1))
    step, ridge = np.empty(count, np.float32), np.empty(count, np.float32)
    for k in range(count):
        step[k] = weights[k]
        ridge[k] = DAMPING * _dot(terms[k], terms[k]) + 1e-9
    for _ in range(ROUNDS):
        subtract_terms(terms, step, residual)
        scale = np.float32(1 / (CUTOFF * _residual_scale(residual)))
        for i in range(points):
            fall = np.float32(1) + residual[i] * residual[i] * scale * scale
            influence[i] = np.float32(1) / (fall * fall)
        for k in range(count):
            for i in range(points):
                weighted[i] = influence[i] * terms[k, i]
            for j in range(k, count):
                system[k, j] = _dot(weighted, terms[j])
            system[k, k] += ridge[k]
            system[k, count] = _dot(weighted, residual)
        _solve_symmetric(system, step)
        for k in range(count):
            weights[k] += step[k]
    subtract_terms(terms, step, residual)


@kernel
def keep_columns(matrix: Pixels, kept: Pixels, least_share: float) -> Pixels:
    """Return the columns that are flagged. If that is all, or too few, return the matrix itself."""
    count = 0
    for flag in kept:
        count += flag
    if not least_share * len(kept) < count < len(kept):
        return matrix
    memory, place = np.empty(len(matrix) * count + 1, np.float32), np.uint64(0)
    for row in range(len(matrix)):
        for i in range(len(kept)):
            memory[place] = matrix[row, i]
            place += np.uint64(kept[i])
    return memory[:-1].reshape(len(matrix), count)


@kernel
def _dot(a: Pixels, b: Pixels) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def subtract_terms(terms: Pixels, weights: Pixels, residual: Pixels) -> None:
    """Take `weights @ terms` from `residual`, in place."""
    for k in range(len(terms)):
        weight = weights[k]
        for i in range(len(residual)):
            residual[i] -= weight * terms[k, i]


@kernel
def _residual_scale(residual: Pixels) -> float:
    """Return the `INLIER_SHARE` quantile of |residual|, by bisection: counting vectorises."""
    low, high = MIN_SPREAD, 256.0
    for _ in range(8):
        middle = np.float32((low * high) ** 0.5)
        inside = np.float32(0)
        for i in range(len(residual)):
            inside += np.float32(abs(residual[i]) < middle)
        if inside < INLIER_SHARE * len(residual):
            low = float(middle)
        else:
            high = float(middle)
    return high


@kernel
def _solve_symmetric(system: Pixels, out: Pixels) -> None:
    """Solve from the upper triangle and last column. Numba's LAPACK calls would import SciPy."""
    count = len(out)
    for k in range(count):
        for j in range(k + 1, count):
            ratio = system[k, j] / system[k, k]
            for i in range(j, count + 1):
                system[j, i] -= ratio * system[k, i]
    for k in range(count - 1, -1, -1):
        for j in range(k + 1, count):
            system[k, count] -= system[k, j] * out[j]
        out[k] = system[k, count] / system[k, k]
