"""One iteration of the inexact augmented Lagrange multiplier method.

With the penalty mu and the multiplier Y, the whole state is one matrix, S + Y / mu: clipping it at
the soft threshold lambda / mu gives Y / mu, and the rest is S.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpca_video.compute.blocks import Array, Scalar, Target
from rpca_video.compute.jit import kernel
from rpca_video.solvers.workspace import Workspace

RELAXATION = 1.5  # Over-relaxed steps (Eckstein and Bertsekas 1992); 1.8 oscillates.
# With reused singular vectors, over-relaxing both steps oscillates, so only the exact one is.
RELAXATION_BEFORE_REUSE = 1.8


@dataclass(frozen=True)
class Variant:
    """What sets one use of the iteration apart from another."""

    first_threshold: float
    growth: float
    relaxation: float = RELAXATION
    free: list[Array] | None = None  # Blocks that are true where S has no weight.
    sparse_weight: float = 1.0  # The weight of S elsewhere, in lambdas.
    may_reuse: bool = False  # It may reuse singular vectors.
    # Rewrites a block of D before S is stepped, given its number, L, the state and the threshold.
    refit: Callable[[int, Array, Array, float], None] | None = None


@kernel
def _write_target(
    data: Array, state: Array, free: Array | None, full_threshold: Scalar, out: Array
) -> None:
    """Overwrite `out` with D - S + Y / mu."""
    zero = data.dtype.type(0)
    data, state, out = data.ravel(), state.ravel(), out.ravel()
    for i in range(data.size):
        threshold = full_threshold
        if free is not None:
            threshold = zero if free[i] else full_threshold
        dual = min(max(state[i], -threshold), threshold)
        out[i] = data[i] - state[i] + dual + dual


@kernel
def _update(
    data: Array,
    low_rank: Array,
    state: Array,
    free: Array | None,
    full_threshold: Scalar,
    shrink: Scalar,
    relaxation: Scalar,
) -> tuple[float, float, float, float]:
    """Step S and Y in `state`. Return |R|_F^2, |R|_1, |S|_1 and |S|_0, with R = D - L - S."""
    zero, one = data.dtype.type(0), data.dtype.type(1)
    data, low_rank, state = data.ravel(), low_rank.ravel(), state.ravel()
    squares = absolutes = sparse_sum = support = zero
    for i in range(data.size):
        threshold = full_threshold
        if free is not None:
            threshold = zero if free[i] else full_threshold
        rest = data[i] - low_rank[i]
        old_sparse = state[i] - min(max(state[i], -threshold), threshold)
        moved = state[i] + relaxation * (rest - old_sparse)
        dual = min(max(moved, -threshold), threshold)
        sparse = moved - dual
        state[i] = sparse + shrink * dual
        if free is not None:
            rest, sparse = (zero, zero) if free[i] else (rest, sparse)
        squares += (rest - sparse) * (rest - sparse)
        absolutes += abs(rest - sparse)
        sparse_sum += abs(sparse)
        support += one if sparse != zero else zero
    return squares, absolutes, sparse_sum, support


class AlmState:
    """The matrix S + Y / mu, and the soft threshold lambda / mu."""

    def __init__(self, space: Workspace, variant: Variant) -> None:
        self._space, self._variant = space, variant
        self._state = space.matrix(space.data.__getitem__)  # L starts at the row medians.
        self._free = [
            None if variant.free is None else variant.free[block].ravel()
            for block in range(len(self._state))
        ]
        self.threshold = variant.first_threshold
        space.set_target(self._target())

    def _target(self) -> Target:
        """It holds no reference to `self`: a cycle would keep the matrices alive."""
        data, state, free = self._space.data, self._state, self._free
        threshold = self.threshold * self._variant.sparse_weight
        return lambda block, out: _write_target(
            data[block], state[block], free[block], out.dtype.type(threshold), out
        )

    def step(self, growth: float, *, reuse_next: bool) -> Array:
        """Take one iteration, grow the penalty, and return the sums of `_update`."""
        space, variant, threshold = self._space, self._variant, self.threshold
        relaxation = variant.relaxation
        if reuse_next or space.shrinker.reusing_vectors:
            relaxation = RELAXATION_BEFORE_REUSE if reuse_next else 1.0
        full_threshold, shrink, relaxed = space.scalars(
            threshold * variant.sparse_weight, 1 / growth, relaxation
        )

        def update(block: int) -> tuple[float, ...]:
            low_rank, state = space.shrinker.low_rank[block], self._state[block]
            if variant.refit is not None:
                variant.refit(block, low_rank, state, threshold)
            data, free = space.data[block], self._free[block]
            return _update(data, low_rank, state, free, full_threshold, shrink, relaxed)

        self.threshold /= growth
        return space.shrinker.step(
            threshold / space.problem.lam, update, self._target(), reuse_next=reuse_next
        )

    def parts(self, closed: bool, negligible: float) -> tuple[Array, Array]:
        """Return L and S; when `closed`, S is all of D - L."""
        space, free = self._space, self._variant.free
        threshold = self.threshold * self._variant.sparse_weight

        def keep_sparse(block: int) -> None:
            state = self._state[block]
            if closed:
                np.subtract(space.data[block], space.shrinker.low_rank[block], out=state)
            else:
                state -= np.clip(state, -threshold, threshold)
                rounding = 1e-6 * threshold
                state[np.abs(state) < negligible + rounding] = 0
            if free is not None:
                state[free[block]] = 0

        space.problem.blocking.map(keep_sparse)
        return space.parts(self._state)
