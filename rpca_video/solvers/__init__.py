"""Matrix decompositions. No frames and no paths."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.options import SOLVER_SETTINGS, SolverOptions
from rpca_video.solvers.driver import solve
from rpca_video.solvers.result import Decomposition

__all__ = ["Decomposition", "decompose", "solve"]


def decompose(
    matrix: ArrayLike,
    method: str = "alm",
    *,
    lam: float | None = None,
    rank: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
) -> Decomposition:
    """Split a 2-D array into a low-rank and a sparse part. The array is not modified.

    `lam` weighs the sparse part (default: 1 / sqrt of the longer side). The solver stops when the
    relative residual is at most `tol`, or after `max_iter` iterations with `converged` false.
    The parts are float32 for float32 and 8- or 16-bit input, and float64 otherwise.
    """
    options = SolverOptions(lam=lam, rank=rank, tol=tol, max_iter=max_iter)
    options.check(method, SOLVER_SETTINGS)
    array = np.asarray(matrix)
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"the matrix must be 2-D and not empty, but its shape is {array.shape}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"the matrix must hold real numbers, not {array.dtype}")
    return solve(array, method, options)
