"""A caller's matrix in the form that solvers work on: tall, of unit size, centred, in blocks."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import DTypeLike

from rpca_video.compute.blocks import Array, Blocking
from rpca_video.errors import InputError

OFFSET_COLUMNS = 31  # A row's offset is the median of this many entries: near enough, and cheap.


class Problem:
    """The matrix D = unit * (offset + data), transposed if it is wide."""

    def __init__(self, matrix: Array, lam: float | None) -> None:
        self._transposed = matrix.shape[0] < matrix.shape[1]
        self._matrix = matrix.T if self._transposed else matrix
        self.blocking = Blocking(*self._matrix.shape)
        self.lam = lam or 1 / math.sqrt(self.blocking.rows)
        self.size = matrix.size
        self.result_dtype = np.result_type(matrix.dtype, np.float32)

        largest = np.max(self.blocking.map(self._largest))
        if not np.isfinite(largest):
            raise InputError("the matrix holds NaN or infinite values; replace them with numbers")
        # A power of two divides exactly, and keeps squares within range at any scale of values.
        self.unit = math.ldexp(1.0, math.frexp(largest)[1] - 1)
        self.is_zero = bool(largest == 0)
        self.offset = np.concatenate(self.blocking.map(self._medians))

    def _largest(self, block: int) -> float:
        values = self._matrix[self.blocking.spans[block]]
        return max(float(values.max()), -float(values.min()))

    def _medians(self, block: int) -> Array:
        columns = self.blocking.columns
        chosen = np.linspace(0, columns - 1, min(columns, OFFSET_COLUMNS)).astype(int)
        values = self._matrix[self.blocking.spans[block]][:, chosen] / np.float64(self.unit)
        values = values.astype(np.float32, order="C")  # Exact in either working precision.
        values.sort()
        return np.asarray(values[:, len(chosen) // 2], np.float64)

    def load(self, dtype: DTypeLike) -> tuple[list[Array], float, float]:
        """Return the blocks of `data`, their mean absolute value, and the norm of D / unit."""
        data = self.blocking.zeros(dtype)
        exact = np.result_type(self.result_dtype, dtype)

        def fill(block: int) -> tuple[float, float]:
            span = self.blocking.spans[block]
            values = np.divide(self._matrix[span].T, self.unit, dtype=exact, order="C")
            np.subtract(values, self.offset[span].astype(exact), out=data[block])
            return float(np.abs(data[block]).sum()), float(np.vdot(values, values))

        absolute, square = np.sum(self.blocking.map(fill), axis=0)
        return data, absolute / self.size, math.sqrt(square)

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
        return whole if self._transposed else whole.T
