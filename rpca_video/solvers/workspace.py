"""An iterative solver's matrices: float32 for as long as that is precise enough, then float64."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rpca_video.compute.blocks import Array, Shrinker, Target
from rpca_video.solvers.problem import Problem

SMALL_ENTRIES = 10_000  # Up to here, iterations cost next to nothing in any precision.
# A Gram matrix resolves singular values down to these shares of the matrix's norm.
SINGLE_RESOLUTION, DOUBLE_RESOLUTION = 1e-5, 1e-7
SINGLE_RESIDUAL = 2e-6  # Below this, float32 rounding shows in the residual.


class Workspace:
    """The data and a solver's own matrices, in blocks. The lists outlive a change of precision."""

    shrinker: Shrinker

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.small = problem.size <= SMALL_ENTRIES
        self.dtype: type[np.floating] = np.float64 if self.small else np.float32
        self.data, self.deviation, self.norm = problem.load(self.dtype)
        self._matrices: list[list[Array]] = []

    def matrix(self, start: Callable[[int], Array | float] | None = None) -> list[Array]:
        """Return a new matrix: of zeros, or of what `start` gives for each block's number."""
        blocks = self.problem.blocking.zeros(self.dtype)
        if start is not None:
            self.problem.blocking.map(lambda block: np.copyto(blocks[block], start(block)))
        self._matrices.append(blocks)
        return blocks

    def zero(self, block: int) -> Array:
        """Return what stands for 0 in a block of L, which is kept relative to the row offsets."""
        return -self.problem.offset[self.problem.blocking.spans[block]]

    def scalars(self, *values: float) -> Array:
        """Return numbers for a kernel, which a Python float would promote to float64."""
        return np.array(values, self.dtype)

    def set_target(self, target: Target) -> None:
        """Set the first matrix whose singular values are to be thresholded."""
        self.shrinker = Shrinker(self.problem.blocking, self.problem.offset, self.dtype, target)

    def keep_precise(self, threshold: float, *, settled: bool) -> None:
        """Turn to float64 if the coming threshold needs it, or if the solver has `settled`."""
        blurred = threshold < SINGLE_RESOLUTION * self.shrinker.target_norm
        if self.dtype is np.float64 or not (blurred or settled):
            return
        target, missing = self.shrinker.target, self.problem.missing
        del self.shrinker  # One matrix at a time keeps the peak of memory down.
        self.dtype = np.float64
        for blocks in self._matrices:
            blocks[:] = [block.astype(self.dtype) for block in blocks]
        data, _, self.norm = self.problem.load(self.dtype)
        for block, gaps in enumerate(missing or ()):  # A solver's guesses are not in the problem.
            np.copyto(data[block], self.data[block], where=gaps)
        self.data[:] = data
        self.set_target(target)

    def parts(self, sparse: list[Array]) -> tuple[Array, Array]:
        """Return L and S in the caller's shape and units. This ends the workspace."""
        low_rank = self.shrinker.low_rank
        del self.shrinker
        for blocks in (self.data, *self._matrices):  # Makes room for the results.
            if blocks is not sparse:
                blocks.clear()
        return (
            self.problem.assemble(low_rank, add_offset=True),
            self.problem.assemble(sparse, add_offset=False),
        )


def copy_block(blocks: list[Array], block: int, out: Array) -> None:
    """With `blocks` bound, the `Target` of a solver that stores its target."""
    np.copyto(out, blocks[block])
