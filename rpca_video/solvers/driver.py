"""The one loop that runs a solver: tolerance, iteration cap, history and progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.threads import serial_blas
from rpca_video.errors import InputError
from rpca_video.options import COMPLETING_SOLVERS, SolverOptions, cannot_complete, stopping_rule
from rpca_video.solvers.alm import iterate_alm, iterate_completion
from rpca_video.solvers.baselines import iterate_apg, iterate_ist, iterate_pca
from rpca_video.solvers.problem import Decomposition, Iterate, Problem
from rpca_video.solvers.rirpca import iterate_rirpca


class Solver(NamedTuple):
    iterate: Callable[[Problem, SolverOptions], Iterator[Iterate]]
    matrices: int = 3  # Of the problem's size, which may all turn float64.
    whole_rows: bool = False  # It works along each row, so no row may be cut.


SOLVERS = {
    "alm": Solver(iterate_alm),
    "rirpca": Solver(iterate_rirpca, whole_rows=True),
    "irpca": Solver(iterate_alm),
    "mc": Solver(iterate_completion),
    "apg": Solver(iterate_apg, matrices=5),
    "ist": Solver(iterate_ist, matrices=4),
    "pca": Solver(iterate_pca),
}


def solve(
    matrix: Array,
    method: str,
    options: SolverOptions,
    progress: Callable[[int], None] = lambda iteration: None,
    missing: Array | None = None,
) -> Decomposition:
    """Decompose a real 2-D array, telling `progress` the number of each finished iteration.

    Entries that are NaN, or true in `missing`, were not observed.
    """
    solver, (tol, max_iter) = SOLVERS[method], stopping_rule(method, options)
    completes = method in COMPLETING_SOLVERS
    history = []
    with serial_blas():
        problem = Problem(matrix, options.lam, missing, whole_rows=solver.whole_rows)
        if problem.missing is not None and not completes:
            refusal = cannot_complete(method, COMPLETING_SOLVERS)
            raise InputError(f"the matrix has NaN or unobserved entries, and {refusal}")
        if problem.is_zero:
            low_rank, sparse = np.zeros((2, *matrix.shape), problem.result_dtype)
            return Decomposition(low_rank, sparse, np.empty(0), True, ())
        for iterate in solver.iterate(problem, options):
            history.append(iterate.residual)
            progress(len(history))
            if iterate.residual <= tol or len(history) == max_iter:
                break
        low_rank, sparse = iterate.parts()
    return Decomposition(
        low_rank,
        sparse,
        iterate.singular_values * problem.unit,
        bool(iterate.residual <= tol),
        tuple(history),
        problem.restore(low_rank, sparse) if completes else None,
    )
