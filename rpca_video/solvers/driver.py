"""The one loop that runs a solver: tolerance, iteration cap, history and progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.threads import serial_blas
from rpca_video.options import DEFAULT_MAX_ITER, DEFAULT_TOL, SolverOptions
from rpca_video.solvers.alm import iterate_alm
from rpca_video.solvers.problem import Problem
from rpca_video.solvers.result import Decomposition, Iterate

SOLVERS: dict[str, Callable[[Problem, float], Iterator[Iterate]]] = {"alm": iterate_alm}


def solve(
    matrix: Array,
    method: str,
    options: SolverOptions,
    progress: Callable[[int], None] = lambda iteration: None,
) -> Decomposition:
    """Decompose a real 2-D array, telling `progress` the number of each finished iteration."""
    tol, max_iter = options.tol or DEFAULT_TOL, options.max_iter or DEFAULT_MAX_ITER
    history = []
    with serial_blas():
        problem = Problem(matrix, options.lam)
        if problem.is_zero:
            low_rank, sparse = np.zeros((2, *matrix.shape), problem.result_dtype)
            return Decomposition(low_rank, sparse, np.empty(0), True, ())
        for iterate in SOLVERS[method](problem, tol):
            history.append(iterate.residual)
            progress(len(history))
            if iterate.residual <= tol or len(history) == max_iter:
                break
        low_rank, sparse = iterate.parts()
    values = iterate.singular_values * problem.unit
    return Decomposition(low_rank, sparse, values, bool(iterate.residual <= tol), tuple(history))
