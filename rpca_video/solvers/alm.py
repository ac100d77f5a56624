"""Principal component pursuit by the inexact augmented Lagrange multiplier method.

Minimises |L|_* + lambda |S|_1 with L + S = D (Lin, Chen and Ma 2010). With the penalty mu and
the multiplier Y, the whole state is one matrix, S + Y / mu: clipping it at `cut` = lambda / mu
gives Y / mu, and the rest is S.

Other weights on S give other models. A weight of 0 lifts the constraint from a missing entry,
which is incomplete RPCA. An infinite weight on all the others makes that matrix completion.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.jit import kernel
from rpca_video.compute.shrinkage import Target
from rpca_video.options import SolverOptions, stopping_rule
from rpca_video.solvers.problem import Problem
from rpca_video.solvers.result import Iterate
from rpca_video.solvers.workspace import (
    DOUBLE_RESOLUTION,
    SINGLE_RESIDUAL,
    SMALL_ENTRIES,
    Workspace,
)

# The first cut, in mean deviations from the row medians. It is about the size of the largest
# outliers, so the iterations that the usual start spends with S = 0 are skipped.
FIRST_CUT = 16.0
MIN_FIRST_CUT = 1.0  # In mean row medians, for a matrix whose rows hardly vary.
RELAXATION = 1.5  # Over-relaxed steps (Eckstein and Bertsekas 1992); 1.8 oscillates.
PENALTY_GROWTH = 1.55
# Slower growth ends nearer the optimum. A small matrix needs that, and can afford it: between
# these numbers of entries, the growth is at most between these.
SMALL_GROWTH = (1000, SMALL_ENTRIES), (1.05, PENALTY_GROWTH)
# Missing entries follow the observed ones at a rate near the share that is observed, and a penalty
# that outruns them freezes them. So with gaps it grows by this times that share.
GAPPED_GROWTH = 0.3
# Where most entries are in S, there is no exact support to find. Then the residual is moved into
# S as soon as that costs the objective under this many times the tolerance.
CLOSING_COST = 1500.0
MAX_LEADING_SHARE = 10.0  # Or a pedestal under the data would inflate that objective.
# On a matrix this large, every other iteration reuses the last one's singular vectors, and a
# slower growth makes up for that. The last iterations must be exact, so it ends at a residual of
# this size or this many tolerances.
COASTING_ENTRIES, COASTING_GROWTH = 1_500_000, 1.5
COASTING_RESIDUAL, COASTING_TOLERANCES = 1e-4, 30.0
# Over-relaxed on both steps of a pair, the iteration swings, so the exact step takes it all.
RELAXATION_BEFORE_COASTING = 1.8
# Noise adds to the support at every cut. Without it, exact steps converge sooner than coasting.
NOISY_SUPPORT_GROWTH = 1.02
# Within this factor of closing, L hardly moves any more, and the penalty may grow by this.
NEAR_CLOSING, CLOSING_GROWTH = 30.0, 1.8
NEGLIGIBLE = 4.0  # Entries of S below this many tolerances of the largest value are zero.


@dataclass(frozen=True)
class Variant:
    """What sets one use of the iteration apart from another."""

    first_cut: float
    growth: float
    relaxation: float = RELAXATION
    free: list[Array] | None = None  # Blocks that are true where S has no weight.
    stiffness: float = 1.0  # The weight of S elsewhere, in lambdas.
    coasts: bool = False  # It may reuse singular vectors.
    # Rewrites a block of D before S is stepped, given its number, L, the state and the cut.
    refit: Callable[[int, Array, Array, float], None] | None = None


@kernel
def _write_target(data: Array, state: Array, free: Array | None, cuts: Array, out: Array) -> None:
    """Overwrite `out` with D - S + Y / mu."""
    full_cut, zero = cuts
    data, state, out = data.ravel(), state.ravel(), out.ravel()
    for i in range(data.size):
        cut = full_cut
        if free is not None:
            cut = zero if free[i] else full_cut
        dual = min(max(state[i], -cut), cut)
        out[i] = data[i] - state[i] + dual + dual


@kernel
def _update(
    data: Array, low_rank: Array, state: Array, free: Array | None, settings: Array
) -> tuple[float, float, float, float]:
    """Step S and Y in `state`. Return |R|_F^2, |R|_1, |S|_1 and |S|_0, with R = D - L - S."""
    full_cut, shrink, relaxation, zero, one = settings
    data, low_rank, state = data.ravel(), low_rank.ravel(), state.ravel()
    squares = absolutes = sparse_sum = support = zero
    for i in range(data.size):
        cut = full_cut
        if free is not None:
            cut = zero if free[i] else full_cut
        rest = data[i] - low_rank[i]
        old_sparse = state[i] - min(max(state[i], -cut), cut)
        moved = state[i] + relaxation * (rest - old_sparse)
        dual = min(max(moved, -cut), cut)
        sparse = moved - dual
        state[i] = sparse + shrink * dual
        if free is not None:
            rest, sparse = (zero, zero) if free[i] else (rest, sparse)
        squares += (rest - sparse) * (rest - sparse)
        absolutes += abs(rest - sparse)
        sparse_sum += abs(sparse)
        support += one if sparse != zero else zero
    return squares, absolutes, sparse_sum, support


class _Iteration:
    """The state matrix and the cut."""

    def __init__(self, space: Workspace, variant: Variant) -> None:
        self._space, self._variant = space, variant
        self._state = space.matrix(space.data.__getitem__)  # L starts at the row medians.
        self._free = [
            None if variant.free is None else variant.free[block].ravel()
            for block in range(len(self._state))
        ]
        self.cut = variant.first_cut
        space.aim(self._target())

    def _target(self) -> Target:
        """It holds no reference to `self`: a cycle would keep the matrices alive."""
        data, state, free = self._space.data, self._state, self._free
        cuts = self.cut * self._variant.stiffness, 0
        return lambda block, out: _write_target(
            data[block], state[block], free[block], np.array(cuts, out.dtype), out
        )

    def step(self, growth: float, *, coast: bool) -> Array:
        """Take one iteration, grow the penalty, and return the sums of `_update`."""
        space, variant, cut = self._space, self._variant, self.cut
        relaxation = variant.relaxation
        if coast or space.shrinker.coasting:
            relaxation = RELAXATION_BEFORE_COASTING if coast else 1.0
        settings = space.scalars(cut * variant.stiffness, 1 / growth, relaxation, 0, 1)

        def update(block: int) -> tuple[float, ...]:
            low_rank, state = space.shrinker.low_rank[block], self._state[block]
            if variant.refit is not None:
                variant.refit(block, low_rank, state, cut)
            return _update(space.data[block], low_rank, state, self._free[block], settings)

        self.cut /= growth
        return space.shrinker.step(cut / space.problem.lam, update, self._target(), coast=coast)

    def parts(self, closed: bool, negligible: float) -> tuple[Array, Array]:
        """Return L and S; when `closed`, S is all of D - L."""
        space, free, cut = self._space, self._variant.free, self.cut * self._variant.stiffness

        def keep_sparse(block: int) -> None:
            state = self._state[block]
            if closed:
                np.subtract(space.data[block], space.shrinker.low_rank[block], out=state)
            else:
                state -= np.clip(state, -cut, cut)
                state[np.abs(state) < negligible + 1e-6 * cut] = 0  # With rounding in `state`.
            if free is not None:
                state[free[block]] = 0

        space.problem.blocking.map(keep_sparse)
        return space.parts(self._state)


def iterate_variant(
    space: Workspace, variant: Variant, options: SolverOptions
) -> Iterator[Iterate]:
    """Yield inexact-ALM iterates."""
    problem, (tol, max_iter) = space.problem, stopping_rule("alm", options)
    growth = min(variant.growth, float(np.interp(problem.size, *SMALL_GROWTH)))
    iteration = _Iteration(space, variant)
    may_coast, last_support = variant.coasts, 0.0
    for number in count(1):
        at_limit = iteration.cut / problem.lam < DOUBLE_RESOLUTION * space.norm
        exact = not space.shrinker.coasting
        coast = may_coast and exact and 1 < number < max_iter - 1
        sums = iteration.step(1.0 if at_limit else growth, coast=coast)
        squares, absolutes, sparse_sum, support = sums
        values = space.shrinker.singular_values
        detail = values[1:].sum() + problem.lam * sparse_sum
        objective = detail + min(values[:1].sum(), MAX_LEADING_SHARE * detail)
        dense = support > problem.observed / 2
        cost, allowed = problem.lam * absolutes, CLOSING_COST * tol * objective
        closed = dense and exact and not space.small and cost < allowed
        residual = 0.0 if closed else math.sqrt(squares) / space.norm
        yield Iterate(residual, values, partial(iteration.parts, closed, NEGLIGIBLE * tol))
        far = residual > max(COASTING_RESIDUAL, COASTING_TOLERANCES * tol) and cost > allowed
        if variant.coasts and dense and cost < NEAR_CLOSING * allowed:
            growth = CLOSING_GROWTH
        noisy = dense or support > NOISY_SUPPORT_GROWTH * last_support
        may_coast, last_support = may_coast and far and noisy, support
        settled = residual < SINGLE_RESIDUAL and not dense
        space.keep_precise(iteration.cut / problem.lam, settled=settled)


def iterate_alm(
    problem: Problem, options: SolverOptions, *, stiffness: float = 1.0
) -> Iterator[Iterate]:
    """Yield iterates for min |L|_* + `stiffness` lambda |S|_1 with L + S = D where observed."""
    space = Workspace(problem)
    level = float(np.abs(problem.offset).mean())
    first_cut = max(FIRST_CUT * space.deviation, MIN_FIRST_CUT * level)
    variant = Variant(first_cut, PENALTY_GROWTH, free=problem.missing, stiffness=stiffness)
    if problem.missing is not None:
        variant = replace(variant, growth=1 + GAPPED_GROWTH * problem.observed / problem.size)
    elif stiffness == 1 and problem.size >= COASTING_ENTRIES:
        variant = replace(variant, growth=COASTING_GROWTH, coasts=True)
    return iterate_variant(space, variant, options)


def iterate_completion(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield iterates for min |L|_* with L = D where observed."""
    return iterate_alm(problem, options, stiffness=math.inf)
