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
from rpca_video.solvers.lagrangian import Iteration, Variant
from rpca_video.solvers.problem import Iterate, Problem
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
# Noise adds to the support at every cut. Without it, exact steps converge sooner than coasting.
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
    iteration = Iteration(space, variant)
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
