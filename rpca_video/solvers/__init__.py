"""Matrix decompositions. No frames and no paths."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.options import SOLVER_SETTINGS, SolverOptions
from rpca_video.solvers.driver import solve
from rpca_video.solvers.problem import Decomposition

__all__ = ["Decomposition", "decompose", "solve"]


def decompose(
    matrix: ArrayLike,
    method: str = "alm",
    *,
    observed: ArrayLike | None = None,
    lam: float | None = None,
    rank: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    tau: float | None = None,
) -> Decomposition:
    """Split a 2-D array into a low-rank and a sparse part. The array is not modified.

    `lam` weighs the sparse part (default: 1 / sqrt of the longer side). The solver stops when the
    relative residual is at most `tol`, or after `max_iter` iterations with `converged` false.
    The parts are float32 for float32 and 8- or 16-bit input, and float64 otherwise.

    Entries that are NaN, masked, or false in `observed` are missing. The methods "rirpca", "irpca"
    and "mc" fill them in `restored`; `tau` weighs RIRPCA's smoothness from column to column.
    """
    options = SolverOptions(lam=lam, rank=rank, tol=tol, max_iter=max_iter, tau=tau)
    options.check(method, SOLVER_SETTINGS)
    array = np.asarray(matrix)
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"the matrix must be 2-D and not empty, but its shape is {array.shape}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"the matrix must hold real numbers, not {array.dtype}")
    missing = np.ma.getmaskarray(matrix) if np.ma.isMaskedArray(matrix) else None
    if observed is not None:
        seen = np.asarray(observed)
        if seen.dtype.kind not in "biuf" or seen.shape != array.shape:
            raise InputError(
                f"observed is {seen.dtype} of shape {seen.shape} but the matrix has shape"
                f" {array.shape}; give one boolean for each entry"
            )
        missing = seen == 0 if missing is None else missing | (seen == 0)
    return solve(array, method, options, missing=missing)
