"""Principal component pursuit by the inexact augmented Lagrange multiplier method.

Minimises |L|_* + lambda |S|_1 with L + S = D (Lin, Chen and Ma 2010). With the penalty mu and
the multiplier Y, the whole state is one matrix, S + Y / mu: clipping it at `cut` = lambda / mu
gives Y / mu, and the rest is S.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.jit import kernel
from rpca_video.compute.shrinkage import Shrinker
from rpca_video.solvers.problem import Problem
from rpca_video.solvers.result import Iterate

# The first cut, in mean deviations from the row medians. It is about the size of the largest
# outliers, so the iterations that the usual start spends with S = 0 are skipped.
FIRST_CUT = 16.0
MIN_FIRST_CUT = 1.0  # In mean row medians, for a matrix whose rows hardly vary.
RELAXATION = 1.5  # Over-relaxed steps (Eckstein and Bertsekas 1992); 1.8 oscillates.
PENALTY_GROWTH = 1.55
# Slower growth ends nearer the optimum, and on a small matrix iterations cost next to nothing.
SMALL_ENTRIES, SMALL_PENALTY_GROWTH = 10_000, 1.05
# Where most entries are in S, there is no exact support to find. Then the residual is moved into
# S as soon as that costs the objective under this many times the tolerance.
CLOSING_COST = 1500.0
MAX_LEADING_SHARE = 10.0  # Or a pedestal under the data would inflate that objective.
NEGLIGIBLE = 4.0  # Entries of S below this many tolerances of the largest value are zero.
# A Gram matrix resolves singular values down to these shares of the matrix's norm.
SINGLE_RESOLUTION, DOUBLE_RESOLUTION = 3e-5, 1e-7
SINGLE_RESIDUAL = 2e-6  # Below this, float32 rounding shows in the residual.


@kernel
def _write_target(data: Array, state: Array, cut: float, target: Array) -> None:
    """Overwrite `target` with D - S + Y / mu."""
    data, state, target = data.ravel(), state.ravel(), target.ravel()
    for i in range(data.size):
        dual = min(max(state[i], -cut), cut)
        target[i] = data[i] - state[i] + dual + dual


@kernel
def _update(
    data: Array, low_rank: Array, state: Array, settings: Array
) -> tuple[float, float, float, float]:
    """Step S and Y in `state`. Return |R|_F^2, |R|_1, |S|_1 and |S|_0, with R = D - L - S."""
    cut, shrink, relaxation, zero, one = settings
    data, low_rank, state = data.ravel(), low_rank.ravel(), state.ravel()
    squares = absolutes = sparse_sum = support = zero
    for i in range(data.size):
        rest = data[i] - low_rank[i]
        old_sparse = state[i] - min(max(state[i], -cut), cut)
        moved = state[i] + relaxation * (rest - old_sparse)
        dual = min(max(moved, -cut), cut)
        sparse = moved - dual
        state[i] = sparse + shrink * dual
        squares += (rest - sparse) * (rest - sparse)
        absolutes += abs(rest - sparse)
        sparse_sum += abs(sparse)
        support += one if sparse != zero else zero
    return squares, absolutes, sparse_sum, support


class _State:
    """The solver's matrices at one working precision."""

    def __init__(self, problem: Problem, dtype: type, earlier: _State | None = None) -> None:
        self.problem, self.dtype = problem, dtype
        self.data, deviation, self.norm = problem.load(dtype)
        level = float(np.abs(problem.offset).mean())
        self.cut: float = (
            earlier.cut if earlier else max(FIRST_CUT * deviation, MIN_FIRST_CUT * level)
        )
        self.state: list[Array] = problem.blocking.zeros(dtype)
        start = earlier.state if earlier else self.data  # L starts at the row medians.
        problem.blocking.map(lambda block: np.copyto(self.state[block], start[block]))
        self.shrinker = Shrinker(
            problem.blocking, problem.offset, dtype, self._target(self.data, self.state, self.cut)
        )

    def _target(self, data: list[Array], state: list[Array], cut: float) -> partial[None]:
        return partial(_write_block, data, state, self.dtype(cut))

    def step(self, growth: float) -> Array:
        """Take one iteration, grow the penalty, and return the sums of `_update`."""
        settings: Array = np.array([self.cut, 1 / growth, RELAXATION, 0, 1], self.dtype)
        threshold, low_rank = self.cut / self.problem.lam, self.shrinker.low_rank
        self.cut /= growth
        return self.shrinker.step(
            threshold,
            lambda block: _update(self.data[block], low_rank[block], self.state[block], settings),
            self._target(self.data, self.state, self.cut),
        )

    def parts(self, closed: bool, negligible: float) -> tuple[Array, Array]:
        """Return L and S; when `closed`, S is all of D - L."""
        low_rank, cut = self.shrinker.low_rank, self.cut

        def keep_sparse(block: int) -> None:
            state = self.state[block]
            if closed:
                np.subtract(self.data[block], low_rank[block], out=state)
            else:
                state -= np.clip(state, -cut, cut)
                state[np.abs(state) < negligible + 1e-6 * cut] = 0  # With rounding in `state`.

        self.problem.blocking.map(keep_sparse)
        del self.shrinker, self.data  # Makes room for the results.
        return (
            self.problem.assemble(low_rank, add_offset=True),
            self.problem.assemble(self.state, add_offset=False),
        )


def _write_block(data: list[Array], state: list[Array], cut: float, block: int, out: Array) -> None:
    _write_target(data[block], state[block], cut, out)


def iterate_alm(problem: Problem, tol: float) -> Iterator[Iterate]:
    """Yield inexact-ALM iterates, in float32 for as long as that is precise enough."""
    small = problem.size <= SMALL_ENTRIES
    growth = SMALL_PENALTY_GROWTH if small else PENALTY_GROWTH
    state = _State(problem, np.float64 if small else np.float32)
    while True:
        at_limit = state.cut / problem.lam < DOUBLE_RESOLUTION * state.norm
        squares, absolutes, sparse_sum, support = state.step(1.0 if at_limit else growth)
        values = state.shrinker.singular_values
        detail = values[1:].sum() + problem.lam * sparse_sum
        objective = detail + min(values[:1].sum(), MAX_LEADING_SHARE * detail)
        closed = (
            not small
            and support > problem.size / 2
            and problem.lam * absolutes < CLOSING_COST * tol * objective
        )
        residual = 0.0 if closed else math.sqrt(squares) / state.norm
        yield Iterate(residual, values, partial(state.parts, closed, NEGLIGIBLE * tol))

        blurred = state.cut / problem.lam < SINGLE_RESOLUTION * state.shrinker.target_norm
        settled = residual < SINGLE_RESIDUAL and support <= problem.size / 2
        if state.dtype is np.float32 and (blurred or settled):
            del state.shrinker, state.data
            state = _State(problem, np.float64, state)
