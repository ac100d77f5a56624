"""What a solver yields at each step, and what a caller gets at the end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from rpca_video.compute.blocks import Array


@dataclass(frozen=True)
class Iterate:
    """A solver's state after one step; valid until it takes the next."""

    residual: float
    singular_values: Array  # Of the low-rank part, in the problem's units.
    parts: Callable[[], tuple[Array, Array]]  # Gives (low rank, sparse) and ends the solver.


@dataclass(frozen=True)
class Decomposition:
    """A matrix as `low_rank + sparse`."""

    low_rank: Array
    sparse: Array
    singular_values: Array  # Those of `low_rank` above zero, descending.
    converged: bool
    history: tuple[float, ...]  # The residual after each iteration.
    _restored: Array | None = None

    @property
    def restored(self) -> Array:
        """The matrix, with `low_rank + sparse` in its missing entries."""
        return self.low_rank + self.sparse if self._restored is None else self._restored

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def iterations(self) -> int:
        return len(self.history)

    @property
    def residual(self) -> float:
        """The Frobenius norm of `matrix - low_rank - sparse`, relative to the matrix's."""
        return self.history[-1] if self.history else 0.0
