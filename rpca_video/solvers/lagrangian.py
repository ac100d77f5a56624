"""One iteration of the inexact augmented Lagrange multiplier method.

With the penalty mu and the multiplier Y, the whole state is one matrix, S + Y / mu: clipping it at
`cut` = lambda / mu gives Y / mu, and the rest is S.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpca_video.compute.blocks import Array, Scalar, Target
from rpca_video.compute.jit import kernel
from rpca_video.solvers.workspace import Workspace

RELAXATION = 1.5  # Over-relaxed steps (Eckstein and Bertsekas 1992); 1.8 oscillates.
# Over-relaxed on both steps of a pair, the iteration swings, so the exact step takes it all.
RELAXATION_BEFORE_COASTING = 1.8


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
def _write_target(
    data: Array, state: Array, free: Array | None, full_cut: Scalar, out: Array
) -> None:
    """Overwrite `out` with D - S + Y / mu."""
    zero = data.dtype.type(0)
    data, state, out = data.ravel(), state.ravel(), out.ravel()
    for i in range(data.size):
        cut = full_cut
        if free is not None:
            cut = zero if free[i] else full_cut
        dual = min(max(state[i], -cut), cut)
        out[i] = data[i] - state[i] + dual + dual


@kernel
def _update(
    data: Array,
    low_rank: Array,
    state: Array,
    free: Array | None,
    full_cut: Scalar,
    shrink: Scalar,
    relaxation: Scalar,
) -> tuple[float, float, float, float]:
    """Step S and Y in `state`. Return |R|_F^2, |R|_1, |S|_1 and |S|_0, with R = D - L - S."""
    zero, one = data.dtype.type(0), data.dtype.type(1)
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


class Iteration:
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
        cut = self.cut * self._variant.stiffness
        return lambda block, out: _write_target(
            data[block], state[block], free[block], out.dtype.type(cut), out
        )

    def step(self, growth: float, *, coast: bool) -> Array:
        """Take one iteration, grow the penalty, and return the sums of `_update`."""
        space, variant, cut = self._space, self._variant, self.cut
        relaxation = variant.relaxation
        if coast or space.shrinker.coasting:
            relaxation = RELAXATION_BEFORE_COASTING if coast else 1.0
        full_cut, shrink, relaxed = space.scalars(cut * variant.stiffness, 1 / growth, relaxation)

        def update(block: int) -> tuple[float, ...]:
            low_rank, state = space.shrinker.low_rank[block], self._state[block]
            if variant.refit is not None:
                variant.refit(block, low_rank, state, cut)
            return _update(
                space.data[block], low_rank, state, self._free[block], full_cut, shrink, relaxed
            )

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
