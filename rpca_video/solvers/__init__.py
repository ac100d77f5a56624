"""Matrix decompositions. No frames and no paths."""

from __future__ import annotations

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.compute.blocks import Array
from rpca_video.compute.limits import available_memory
from rpca_video.errors import InputError, OptionError
from rpca_video.options import SOLVER_SETTINGS, SolverOptions
from rpca_video.solvers.driver import STABLE_SOLVERS, Noise, solve
from rpca_video.solvers.problem import Decomposition

__all__ = ["Decomposition", "as_matrix", "decompose", "solve"]

DENSE_BYTES = 40  # For each entry: the matrix and the solver's own, in float64.


def decompose(
    matrix: ArrayLike,
    method: str = "alm",
    *,
    observed: ArrayLike | None = None,
    noise: Noise = None,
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

    `noise` is the deviation of noise in every entry, or "auto" to estimate it. The noise is then
    left out of both parts (stable PCP), by the methods "alm", "irpca" and "mc".

    Entries that are NaN, masked, or false in `observed` are missing. The methods "rirpca", "irpca"
    and "mc" fill them in `restored`; `tau` weighs RIRPCA's smoothness from column to column.
    """
    options = SolverOptions(lam=lam, rank=rank, tol=tol, max_iter=max_iter, tau=tau)
    options.check(method, SOLVER_SETTINGS)
    _check_noise(noise, method)
    array = as_matrix(matrix)
    missing = np.ma.getmaskarray(matrix) if np.ma.isMaskedArray(matrix) else None
    if observed is not None:
        seen = _dense(observed)
        if seen.dtype.kind not in "biuf" or seen.shape != array.shape:
            raise InputError(
                f"observed is {seen.dtype} of shape {seen.shape} but the matrix has shape"
                f" {array.shape}; give one boolean for each entry"
            )
        missing = seen == 0 if missing is None else missing | (seen == 0)
    return solve(array, method, options, missing=missing, noise=noise)


def as_matrix(matrix: ArrayLike) -> Array:
    """Return a dense 2-D array of real numbers, or say why there is none."""
    if isinstance(matrix, Iterator):
        raise InputError("the matrix is an iterator; pass its rows as np.array(list(rows))")
    array = _dense(matrix)
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"the matrix must be 2-D and not empty, but its shape is {array.shape}")
    if array.dtype.kind not in "biuf":
        raise InputError(f"the matrix must hold real numbers, not {array.dtype}")
    return array


def _dense(matrix: Any) -> Array:
    """What a SciPy sparse matrix does not store is zero, as in its own arithmetic."""
    if not hasattr(matrix, "toarray"):
        try:
            return np.asarray(matrix)
        except ValueError as error:
            raise InputError("the matrix's rows differ in length; pad them with NaN") from error
    needed = DENSE_BYTES * math.prod(matrix.shape)
    if needed > available_memory():
        raise InputError(
            f"the sparse matrix has a dense low-rank part, and needs {needed / 2**30:.0f} GB of "
            "memory; pass some of its rows or columns"
        )
    return np.asarray(matrix.toarray())


def _check_noise(noise: Any, method: str) -> None:
    if noise is None:
        return
    is_number = isinstance(noise, Real) and not isinstance(noise, bool)
    if not (0 <= noise < math.inf if is_number else isinstance(noise, str) and noise == "auto"):
        raise OptionError(f'noise must be a deviation of 0 or more, or "auto", not {noise!r}')
    if method not in STABLE_SOLVERS:
        takers = ", ".join(STABLE_SOLVERS)
        raise OptionError(f"noise does not apply to method {method}; it applies to {takers}")
