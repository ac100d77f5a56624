"""Principal component pursuit by the inexact augmented Lagrange multiplier method.

Minimises |L|_* + lambda |S|_1 with L + S = D (Lin, Chen and Ma 2010). This module steers the
penalty, and `lagrangian` takes the steps.

Other weights on S give other models. A weight of 0 lifts the constraint from a missing entry,
which is incomplete RPCA. An infinite weight on all the others makes that matrix completion.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from rpca_video.options import SolverOptions, stopping_rule
from rpca_video.solvers.lagrangian import AlmState, Variant
from rpca_video.solvers.problem import Iterate, Problem
from rpca_video.solvers.workspace import (
    DOUBLE_RESOLUTION,
    SINGLE_RESIDUAL,
    SMALL_ENTRIES,
    Workspace,
)

# The first soft threshold on S, in mean deviations from the row medians. It is about the size of
# the largest outliers, so the iterations that the usual start spends with S = 0 are skipped.
FIRST_THRESHOLD = 16.0
MIN_FIRST_THRESHOLD = 1.0  # In mean row medians, for a matrix whose rows hardly vary.
PENALTY_GROWTH = 1.55
# Slower growth ends nearer the optimum. A small matrix needs that, and can afford it: between
# these numbers of entries, the growth is at most between these.
SMALL_GROWTH = (1000, SMALL_ENTRIES), (1.05, PENALTY_GROWTH)
# Missing entries follow the observed ones at a rate near the share that is observed, and a penalty
# that outruns them freezes them. So with gaps it grows by this times that share.
INCOMPLETE_GROWTH = 0.3
# Where most entries are in S, there is no exact support to find. Then the constraint is closed,
# by moving the residual into S, once that costs the objective under this many times the tolerance.
CLOSING_COST = 1500.0
MAX_LEADING_SHARE = 10.0  # Or a pedestal under the data would inflate that objective.
# On a matrix this large, every other iteration reuses the last one's singular vectors, and a
# slower growth makes up for that. The last iterations must be exact, so it ends at a residual of
# this size or this many tolerances.
REUSE_ENTRIES, REUSE_GROWTH = 1_500_000, 1.5
REUSE_RESIDUAL, REUSE_TOLERANCES = 1e-4, 30.0
# Noise adds to the support at every step. Without noise, exact steps converge sooner than reuse.
NOISY_SUPPORT_GROWTH = 1.02
# Within this factor of closing, L hardly moves any more, and the penalty may grow by this.
NEAR_CLOSING, CLOSING_GROWTH = 30.0, 1.8
NEGLIGIBLE = 4.0  # Entries of S below this many tolerances of the largest value are zero.


def iterate_variant(
    space: Workspace, variant: Variant, options: SolverOptions
) -> Iterator[Iterate]:
    """Yield inexact-ALM iterates."""
    problem, (tol, max_iter) = space.problem, stopping_rule("alm", options)
    growth = min(variant.growth, float(np.interp(problem.size, *SMALL_GROWTH)))
    state = AlmState(space, variant)
    may_reuse, last_support = variant.may_reuse, 0.0
    for number in count(1):
        at_limit = state.threshold / problem.lam < DOUBLE_RESOLUTION * space.norm
        exact = not space.shrinker.reusing_vectors
        reuse_next = may_reuse and exact and 1 < number < max_iter - 1
        sums = state.step(1.0 if at_limit else growth, reuse_next=reuse_next)
        squares, absolutes, sparse_sum, support = sums
        values = space.shrinker.singular_values
        detail = values[1:].sum() + problem.lam * sparse_sum
        objective = detail + min(values[:1].sum(), MAX_LEADING_SHARE * detail)
        dense = support > problem.observed / 2
        cost, allowed = problem.lam * absolutes, CLOSING_COST * tol * objective
        closed = dense and exact and not space.small and cost < allowed
        residual = 0.0 if closed else math.sqrt(squares) / space.norm
        yield Iterate(residual, values, partial(state.parts, closed, NEGLIGIBLE * tol))
        far = residual > max(REUSE_RESIDUAL, REUSE_TOLERANCES * tol) and cost > allowed
        if variant.may_reuse and dense and cost < NEAR_CLOSING * allowed:
            growth = CLOSING_GROWTH
        noisy = dense or support > NOISY_SUPPORT_GROWTH * last_support
        may_reuse, last_support = may_reuse and far and noisy, support
        settled = residual < SINGLE_RESIDUAL and not dense
        space.keep_precise(state.threshold / problem.lam, settled=settled)


def iterate_alm(
    problem: Problem, options: SolverOptions, *, sparse_weight: float = 1.0
) -> Iterator[Iterate]:
    """Yield iterates for min |L|_* + `sparse_weight` lambda |S|_1 with L + S = D where observed."""
    space = Workspace(problem)
    level = float(np.abs(problem.offset).mean())
    first_threshold = max(FIRST_THRESHOLD * space.deviation, MIN_FIRST_THRESHOLD * level)
    variant = Variant(
        first_threshold, PENALTY_GROWTH, free=problem.missing, sparse_weight=sparse_weight
    )
    if problem.missing is not None:
        variant = replace(variant, growth=1 + INCOMPLETE_GROWTH * problem.observed / problem.size)
    elif sparse_weight == 1 and problem.size >= REUSE_ENTRIES:
        variant = replace(variant, growth=REUSE_GROWTH, may_reuse=True)
    return iterate_variant(space, variant, options)


def iterate_completion(problem: Problem, options: SolverOptions) -> Iterator[Iterate]:
    """Yield iterates for min |L|_* with L = D where observed."""
    return iterate_alm(problem, options, sparse_weight=math.inf)
