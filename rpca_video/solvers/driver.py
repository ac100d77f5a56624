"""The one loop that runs a solver: tolerance, iteration cap, history and progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.threads import serial_blas
from rpca_video.errors import InputError
from rpca_video.options import COMPLETING_SOLVERS, SolverOptions, cannot_complete, stopping_rule
from rpca_video.solvers.alm import iterate_alm, iterate_completion
from rpca_video.solvers.baselines import iterate_apg, iterate_ist, iterate_pca
from rpca_video.solvers.problem import Decomposition, Iterate, Problem
from rpca_video.solvers.rirpca import iterate_rirpca
from rpca_video.solvers.stable import STABLE_TOL, iterate_stable

Noise = float | Literal["auto"] | None


class Solver(NamedTuple):
    iterate: Callable[[Problem, SolverOptions], Iterator[Iterate]]
    matrices: int = 3  # Of the problem's size, which may all turn float64.
    whole_rows: bool = False  # It works along each row, so no row may be cut.
    centred: bool = False  # Its singular values leave out the rows' means.


SOLVERS = {
    "alm": Solver(iterate_alm),
    "rirpca": Solver(iterate_rirpca, whole_rows=True),
    "irpca": Solver(iterate_alm),
    "mc": Solver(iterate_completion),
    "apg": Solver(iterate_apg, matrices=5),
    "ist": Solver(iterate_ist, matrices=4),
    "pca": Solver(iterate_pca, centred=True),
}
STABLE_SOLVERS = "alm", "irpca", "mc"  # Their models have a form with noise in every entry.


def solve(
    matrix: Array,
    method: str,
    options: SolverOptions,
    progress: Callable[[int], None] = lambda iteration: None,
    missing: Array | None = None,
    noise: Noise = None,
) -> Decomposition:
    """Decompose a real 2-D array, telling `progress` the number of each finished iteration.

    Entries that are NaN, or true in `missing`, were not observed. `noise` is for the
    `STABLE_SOLVERS`.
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
        if noise:
            tol = options.tol or STABLE_TOL
            deviation = None if noise == "auto" else float(noise)
            iterates = iterate_stable(problem, deviation, sparse=method != "mc")
        else:
            iterates = solver.iterate(problem, options)
        for iterate in iterates:
            history.append(iterate.residual)
            progress(len(history))
            converged = bool(iterate.may_stop and iterate.residual <= tol)
            if converged or len(history) == max_iter:
                break
        low_rank, sparse = iterate.parts()
    return Decomposition(
        low_rank,
        sparse,
        iterate.singular_values * problem.unit,
        converged,
        tuple(history),
        problem.restore(low_rank, sparse) if completes else None,
        iterate.noise * problem.unit if noise in (None, "auto") else float(noise or 0),
        solver.centred,
    )
