"""Stable principal component pursuit (Zhou, Li, Wright, Candès and Ma 2010), and its refit.

Minimises |L|_* + lambda |S|_1 + |D - L - S|_F^2 / (2 mu), where mu is the spectral norm of the
noise. That solution shrinks both parts, and leaves the tails of the noise in S. So it is then
refitted without shrinkage, under a loss that gives the outliers next to no weight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rpca_video.compute.blocks import Array
from rpca_video.compute.statistics import MAD_TO_DEVIATION
from rpca_video.solvers.problem import Iterate, Problem
from rpca_video.solvers.workspace import DOUBLE_RESOLUTION, Workspace, copy_block

STABLE_TOL = 0.003  # The root mean square of the last step, in deviations of the noise.
# The deviation that sets mu starts at this many mean deviations of the data from its row medians,
# and then follows the residual's. It falls by no more than this factor in a step, or L would lag.
FIRST_DEVIATION, FASTEST_DECAY = 4.0, 0.7
# While an entry of L moves by more than this many deviations in a step, mu waits for it.
LAGGING = 2.0
SETTLED = 0.1  # In deviations. The refit begins when no entry moves by more.
STEADY = 0.99  # A deviation that falls by less than this factor has arrived.
PRECISION_MARGIN = 0.01  # Rounding must stay this far below mu, or it passes for components.
FALSE_DISCOVERY_RATE = 0.002  # The share of the entries of S that may be noise.
MEDIAN_STRIDE = 7  # Entries between those that give a large block's median.


class _Sums(NamedTuple):
    """What a step did to L and found in the residual D - L, added up over the blocks."""

    moved: float  # Squares.
    furthest: float  # Each block's largest move.
    uphill: float  # Positive if the momentum went against the gradient.
    median: float  # Each block's median absolute residual.
    inliers: float  # Squares of the residuals within the limit.
    pull: float  # Squares of the gradient.
    outliers: float  # The number of residuals beyond the limit.


class _Descent:
    """Accelerated proximal gradient steps on L, with restarts (O'Donoghue and Candès 2015)."""

    def __init__(self, space: Workspace, limit: float) -> None:
        self._space, self.limit, self._steps = space, limit, 0
        self._previous, self._ahead = space.matrix(), space.matrix()
        self._target = space.matrix(lambda block: space.data[block].clip(-limit, limit))
        space.set_target(partial(copy_block, self._target))

    def shrink(self, threshold: float) -> _Sums:
        """Take a step of stable PCP: with S eliminated, its loss is Huber's."""
        return self._step(partial(self._space.shrinker.step, threshold), _huber)

    def refit(self, rank: int) -> _Sums:
        return self._step(partial(self._space.shrinker.truncate, rank), _redescending)

    def restart(self) -> None:
        self._steps = 0

    def parts(self) -> tuple[Array, Array]:
        def keep_sparse(block: int) -> None:
            rest = self._residual(block, self._space.shrinker.low_rank[block])
            self._target[block][...] = np.where(np.abs(rest) > self.limit, rest, 0)

        self._space.problem.blocking.map(keep_sparse)
        return self._space.parts(self._target)

    def _step(self, take: Callable[..., Array], gradient: Callable[[Array, float], Array]) -> _Sums:
        momentum = self._steps / (self._steps + 3)
        sums = _Sums(*take(partial(self._update, gradient=gradient, momentum=momentum)))
        self._steps = 0 if sums.uphill > 0 else self._steps + 1
        blocks = len(self._target)
        return sums._replace(furthest=sums.furthest / blocks, median=sums.median / blocks)

    def _update(
        self, block: int, gradient: Callable[[Array, float], Array], momentum: float
    ) -> _Sums:
        low_rank, ahead = self._space.shrinker.low_rank[block], self._ahead[block]
        move = low_rank - self._previous[block]
        uphill = np.vdot(ahead - low_rank, move)
        self._previous[block][...], ahead[...] = low_rank, low_rank + momentum * move
        rest = self._residual(block, ahead)
        pull = gradient(rest, self.limit)
        np.add(ahead, pull, out=self._target[block])
        size = np.abs(rest)
        outliers = size > self.limit
        # An exact zero is a missing entry or a constant row, and says nothing of the noise.
        sample = size.ravel()[:: 1 if self._space.small else MEDIAN_STRIDE]
        median = np.median(sample[sample > 0]) if sample.any() else 0
        size[outliers] = 0
        moves = np.vdot(move, move), np.abs(move).max(), uphill
        squares = np.vdot(size, size), np.vdot(pull, pull)
        return _Sums(*map(float, (*moves, median, *squares, np.count_nonzero(outliers))))

    def _residual(self, block: int, low_rank: Array) -> Array:
        rest: Array = self._space.data[block] - low_rank
        missing = self._space.problem.missing
        return rest if missing is None else rest * ~missing[block]


def _huber(residual: Array, limit: float) -> Array:
    return residual.clip(-limit, limit)


def _redescending(residual: Array, limit: float) -> Array:
    """Unlike plain rejection, this lets an entry that was wrongly rejected draw L back."""
    return np.asarray(residual / np.maximum(np.square(residual / limit), 1))


def iterate_stable(
    problem: Problem, noise: float | None, *, sparse: bool = True
) -> Iterator[Iterate]:
    """Yield the iterates of stable PCP with a falling mu, then those of the refit.

    `noise` is a deviation in the caller's units, or None to estimate it. Without `sparse`, S is 0.
    L + S is not meant to reach D, so an iterate's residual is its step, in noise deviations.
    """
    space = Workspace(problem)
    rows, columns = problem.blocking.rows, problem.blocking.columns
    root_share = math.sqrt(problem.observed / problem.size)
    spectral = (math.sqrt(rows) + math.sqrt(columns)) * root_share  # The norm of unit noise.
    weight = problem.lam / root_share if sparse else math.inf
    least = max((noise or 0) / problem.unit, DOUBLE_RESOLUTION * space.norm / spectral)
    deviation = following = max(FIRST_DEVIATION * space.deviation, least)
    descent = _Descent(space, weight * spectral * deviation)

    def iterate(sums: _Sums, *, may_stop: bool) -> Iterate:
        step = math.sqrt(sums.moved / problem.size) / deviation
        return Iterate(step, space.shrinker.singular_values, descent.parts, deviation, may_stop)

    while True:
        descent.limit = weight * spectral * following  # Of the next step's target.
        threshold = spectral * deviation
        sums = descent.shrink(threshold)
        yield iterate(sums, may_stop=False)
        deviation = following
        wanted = least
        if noise is None:  # Without what shrinking L has added to the residual.
            bias = len(space.shrinker.singular_values) * threshold**2 / problem.size
            wanted = math.sqrt(max((MAD_TO_DEVIATION * sums.median) ** 2 - bias, least**2))
        if wanted > STEADY * deviation and sums.furthest < SETTLED * deviation:
            break
        if sums.furthest < LAGGING * deviation:
            following = min(max(wanted, FASTEST_DECAY * deviation), deviation)
        space.keep_precise(PRECISION_MARGIN * spectral * deviation, settled=False)

    # Components are only dropped from here on: a new one would go on to fit the outliers.
    rank, earlier_rank = len(space.shrinker.singular_values), -1
    while True:
        # Missing entries magnify a component of noise by the inverse of the observed share.
        spread = max(deviation * root_share, math.sqrt(sums.pull / problem.size)) / root_share**2
        threshold = spread * rank_threshold(rows, columns)
        rank = min(rank, int(np.count_nonzero(space.shrinker.target_values() > threshold)))
        if rank != earlier_rank:
            descent.restart()
        if sparse:
            descent.limit = deviation * _outlier_threshold(sums.outliers, problem.observed)
        sums, earlier_deviation = descent.refit(rank), deviation
        freedom = problem.observed - sums.outliers - rank * (rows + columns - rank)
        if noise is None and freedom > 0:
            deviation = max(math.sqrt(sums.inliers / freedom), least)
        steady = rank == earlier_rank and deviation > STEADY * earlier_deviation
        yield iterate(sums, may_stop=steady)
        earlier_rank = rank


def rank_threshold(rows: int, columns: int) -> float:
    """Return the singular value below which unit noise outweighs a component.

    This is the optimal hard threshold of Gavish and Donoho (2014).
    """
    ratio = min(rows, columns) / max(rows, columns)
    excess = 8 * ratio / (ratio + 1 + math.sqrt(ratio**2 + 14 * ratio + 1))
    return math.sqrt((2 * (ratio + 1) + excess) * max(rows, columns))


def _outlier_threshold(outliers: float, entries: int) -> float:
    """Return Benjamini and Hochberg's threshold, in deviations, given the last count beyond it."""
    return -NormalDist().inv_cdf(FALSE_DISCOVERY_RATE * max(outliers, 1) / entries / 2)
