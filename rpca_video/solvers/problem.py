"""What solvers take and give: `Problem`, `Iterate` and `Decomposition`.

A problem is the caller's matrix made tall, scaled to unit size, centred, and split into blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from rpca_video.compute.blocks import Array, Blocking
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.errors import InputError
from rpca_video.solvers.factors import Factors, leading_factors

OFFSET_COLUMNS = 31  # A row's offset is the median of this many entries: near enough, and cheap.


class Problem:
    """The matrix D = unit * (offset + data), transposed if it is wide.

    Entries that are NaN, or true in `missing`, are never read: `data` is 0 there.
    With `whole_rows`, each of the caller's rows lies within one block.
    """

    def __init__(
        self, matrix: Array, lam: float | None, missing: Array | None, *, whole_rows: bool
    ) -> None:
        self.transposed = matrix.shape[0] < matrix.shape[1]
        self._matrix = self._tall(matrix)
        self.blocking = Blocking(*self._matrix.shape, uncut=whole_rows and self.transposed)
        self.lam = lam or 1 / math.sqrt(self.blocking.rows)
        self.size = self.observed = matrix.size
        self.result_dtype = np.result_type(matrix.dtype, np.float32)
        self.missing: list[Array] | None = None  # In blocks; None if nothing is.

        self._mark(missing)
        largest = np.max(self.blocking.map(self._largest))
        if np.isnan(largest):
            self._mark(np.isnan(matrix) if missing is None else np.isnan(matrix) | missing)
            largest = np.max(self.blocking.map(self._largest))
        if np.isinf(largest):
            raise InputError("the matrix holds infinite values; make them NaN or numbers")
        if not self.observed:
            raise InputError("the matrix has no observed entry; check which way round the mask is")
        # A power of two divides exactly, and keeps squares within range at any scale of values.
        self.unit = math.ldexp(1.0, math.frexp(largest)[1] - 1)
        self.is_zero = bool(largest == 0)
        medians = self._medians if self.missing is None else self._observed_medians
        self.offset = np.concatenate(self.blocking.map(medians))

    def _tall(self, matrix: Array) -> Array:
        return matrix.T if self.transposed else matrix

    def _mark(self, missing: Array | None) -> None:
        if missing is not None and missing.any():
            self.missing = [self._tall(missing)[span].T.copy() for span in self.blocking.spans]
            self.observed = self.size - int(np.count_nonzero(missing))

    def _values(self, block: int) -> Array:
        """Return a block of the caller's values, with 0 for the missing."""
        values = self._matrix[self.blocking.spans[block]].T
        return values if self.missing is None else np.where(self.missing[block], 0, values)

    def _largest(self, block: int) -> float:
        values = self._values(block)
        return max(float(values.max()), -float(values.min()))

    def _medians(self, block: int) -> Array:
        columns = self.blocking.columns
        chosen = evenly_spaced(columns, OFFSET_COLUMNS)
        values = self._matrix[self.blocking.spans[block]][:, chosen] / np.float64(self.unit)
        values = values.astype(np.float32, order="C")  # Exact in either working precision.
        values.sort()
        return np.asarray(values[:, len(chosen) // 2], np.float64)

    def _observed_medians(self, block: int) -> Array:
        """Use every column, since a sample of them might hold none of a row's observations."""
        assert self.missing is not None
        missing = self.missing[block].T
        values = np.where(missing, np.inf, self._values(block).T / np.float64(self.unit))
        values = values.astype(np.float32, order="C")
        values.sort()
        counts = self.blocking.columns - missing.sum(axis=1)
        return np.where(counts, values[np.arange(len(values)), counts // 2], np.float64(0))

    def load(self, dtype: DTypeLike) -> tuple[list[Array], float, float]:
        """Return the blocks of `data`, their mean absolute value, and the norm of D / unit."""
        data = self.blocking.zeros(dtype)
        exact = np.result_type(self.result_dtype, dtype)

        def fill(block: int) -> tuple[float, float]:
            values = np.divide(self._values(block), self.unit, dtype=exact, order="C")
            offset = self.offset[self.blocking.spans[block]]
            np.subtract(values, offset.astype(exact), out=data[block])
            if self.missing is not None:
                data[block] *= ~self.missing[block]
            return float(np.abs(data[block]).sum()), float(np.vdot(values, values))

        absolute, square = np.sum(self.blocking.map(fill), axis=0)
        return data, absolute / self.observed, math.sqrt(square)

    def spectral_norm(self) -> float:
        """Return the largest singular value of D / unit, with 0 for its missing entries."""

        def gram(share: range) -> Array:
            blocks = (self._values(block) / np.float64(self.unit) for block in share)
            return np.asarray(sum(values @ values.T for values in blocks))

        return math.sqrt(np.linalg.eigvalsh(sum(self.blocking.map_shares(gram)))[-1])

    def spread(self) -> float:
        """Return the standard deviation of the observed entries of D / unit."""

        def sums(block: int) -> tuple[float, float]:
            values = self._values(block) / np.float64(self.unit)
            return float(values.sum()), float(np.square(values).sum())

        mean, square = np.sum(self.blocking.map(sums), axis=0) / self.observed
        return math.sqrt(max(0.0, square - mean**2))

    def assemble(self, blocks: list[Array], *, add_offset: bool) -> Array:
        """Return blocks as one matrix, in the caller's shape and units."""
        whole = np.empty((self.blocking.columns, self.blocking.rows), self.result_dtype)

        def fill(block: int) -> None:
            span = self.blocking.spans[block]
            values = blocks[block].astype(np.result_type(blocks[block], whole), copy=False)
            if add_offset:
                values = values + self.offset[span].astype(values.dtype)
            np.multiply(values, self.unit, out=whole[:, span])

        self.blocking.map(fill)
        return self._tall(whole.T)

    def restore(self, low_rank: Array, sparse: Array) -> Array:
        """Return the caller's matrix with the sum of the parts in its missing entries."""
        restored: Array = low_rank + sparse
        for block, span in enumerate(self.blocking.spans):
            observed = True if self.missing is None else ~self.missing[block].T
            np.copyto(self._tall(restored)[span], self._matrix[span], where=observed)
        return restored


@dataclass(frozen=True)
class Iterate:
    """A solver's state after one step; valid until it takes the next."""

    residual: float
    singular_values: Array  # Of the low-rank part, in the problem's units.
    parts: Callable[[], tuple[Array, Array]]  # Gives (low rank, sparse) and ends the solver.
    noise: float = 0.0  # Its deviation, in the problem's units.
    may_stop: bool = True  # False while a stage of the solver is still to come.


@dataclass(frozen=True)
class Decomposition:
    """A matrix as `low_rank + sparse`, and noise if that was allowed for."""

    low_rank: Array
    sparse: Array
    singular_values: Array  # Those of `low_rank` above zero, descending.
    converged: bool
    history: tuple[float, ...]  # The residual after each iteration.
    _restored: Array | None = None
    noise: float = 0.0  # The deviation that was given or estimated.
    _centred: bool = False  # The singular values leave out the rows' means.

    @cached_property
    def factors(self) -> Factors:
        """The singular value decomposition of `low_rank`: `left * values @ right`."""
        return leading_factors(self.low_rank, self.rank + self._centred)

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
        """The Frobenius norm of `matrix - low_rank - sparse`, relative to the matrix's.

        With noise, which is not meant to vanish, it is the last step, in deviations of the noise.
        """
        return self.history[-1] if self.history else 0.0
