"""A tall matrix in cache-sized blocks of rows, and singular value thresholding on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rpca_video.compute.threads import parallel_blas, parallel_map, thread_count

Array = NDArray[Any]
Scalar = Any  # A NumPy float of the arrays' type; a Python float would promote a kernel to float64.
R = TypeVar("R")

BLOCK_ENTRIES = 200_000  # 800 kB of float32: a block's few arrays stay in cache between steps.
MIN_BLOCK_ROWS = 256  # BLAS loses speed on thinner products.

PARALLEL_COLUMNS = 700  # From here, eigenvectors take longer than BLAS's threads spin afterwards.

Target = Callable[[int, Array], None]  # Writes the numbered block of a matrix into the array.
Update = Callable[[int], Sequence[float]]  # Uses a block of the result; returns sums.


class Blocking:
    """How a (rows, columns) matrix is cut.

    Each block is stored transposed and contiguous, as (columns, rows of the block), so that
    kernels run along memory however few columns there are.
    """

    def __init__(self, rows: int, columns: int, *, uncut: bool = False) -> None:
        self.rows, self.columns = rows, columns
        size = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // columns, columns // 2)
        count = 1 if uncut else math.ceil(rows / size)
        if count > 1:  # As many for each core, all of one size.
            count = math.ceil(count / thread_count()) * thread_count()
        size = math.ceil(rows / count / 16) * 16
        self.spans = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]

    def zeros(self, dtype: DTypeLike) -> list[Array]:
        """Return the blocks of a new matrix of zeros."""
        n = self.columns
        memory = np.zeros(self.rows * n, dtype)
        return [memory[span.start * n : span.stop * n].reshape(n, -1) for span in self.spans]

    def map_shares(self, work: Callable[[range], R]) -> list[R]:
        """Give each core a share of the block numbers. The shares are the same on every run."""
        count = len(self.spans)
        cores = min(thread_count(), count)
        shares = [
            range(count * core // cores, count * (core + 1) // cores) for core in range(cores)
        ]
        return parallel_map(work, shares, thread_count()) if cores > 1 else [work(shares[0])]

    def map(self, work: Callable[[int], R]) -> list[R]:
        """Call `work` with each block's number, on all cores."""
        shares = self.map_shares(lambda share: [work(block) for block in share])
        return [result for share in shares for result in share]


class Shrinker:
    """Thresholds the singular values of one target matrix after another.

    The right singular vectors come from the small Gram matrix, so a step is two matrix products.
    A single sweep rebuilds a block, lets the solver update its state there, and adds the block of
    the next target to the next Gram matrix, all while the block is in cache.

    Targets and results are relative to `offset`, one value for each row. Squaring the
    whole matrix in float32 would drown the small singular values; the offset carries most
    of its size and is put back in float64.
    """

    def __init__(self, blocking: Blocking, offset: Array, dtype: DTypeLike, target: Target) -> None:
        self._blocking, self._offset, self._dtype, self.target = blocking, offset, dtype, target
        self.low_rank = blocking.zeros(dtype)
        self.singular_values: Array = np.empty(0)  # Those of `low_rank` above zero, descending.
        self.reusing_vectors = False  # The coming step reuses the last one's singular vectors.
        grams = blocking.map_shares(lambda share: self._sweep(share, target)[0])
        self._gram: Array = np.asarray(sum(grams))

    @property
    def target_norm(self) -> float:
        """The Frobenius norm of the coming target, without the offset."""
        return float(np.sqrt(np.trace(self._gram[:-1, :-1])))

    def target_values(self) -> Array:
        """Return the singular values of the coming target, descending."""
        squares = np.linalg.eigvalsh(self._whole_gram())[::-1]
        return np.asarray(np.sqrt(squares.clip(0)))

    def step(
        self,
        threshold: float,
        update: Update,
        next_target: Target | None = None,
        *,
        reuse_next: bool = False,
    ) -> Array:
        """Overwrite `low_rank` with the thresholded target; return the totals of `update`.

        With `reuse_next`, the next step reuses this one's singular vectors, which saves nearly
        half of its work. It is then inexact, and its `singular_values` are this step's.
        """
        if self.reusing_vectors:
            values = self.singular_values[::-1] + threshold
        else:
            squares, vectors = self._eigenpairs()
            kept = squares > threshold**2
            values, self._vectors = np.sqrt(squares[kept]), vectors[:, kept]
        self.reusing_vectors = reuse_next
        factors = self._factors(values, self._vectors, threshold)
        return self._advance(factors, update, next_target or self.target)

    def truncate(self, rank: int, update: Update) -> Array:
        """Like `step`, but keep the largest singular values whole and drop the others."""
        squares, vectors = self._eigenpairs()
        kept = slice(len(squares) - rank, None)
        factors = self._factors(np.sqrt(squares[kept]), vectors[:, kept], 0.0)
        return self._advance(factors, update, self.target)

    def _eigenpairs(self) -> tuple[Array, Array]:
        wide = self._blocking.columns >= PARALLEL_COLUMNS
        with parallel_blas() if wide else nullcontext():
            return np.linalg.eigh(self._whole_gram())

    def _whole_gram(self) -> Array:
        """Return the Gram matrix of the target with its offset."""
        inner, cross, outer = self._gram[:-1, :-1], self._gram[-1, :-1], self._gram[-1, -1]
        return np.asarray(inner + cross + cross[:, None] + outer)

    def _advance(self, factors: list[Array], update: Update, next_target: Target) -> Array:
        factors = [factor.astype(self._dtype) for factor in factors]

        def rebuild(block: int, scratch: Array) -> Sequence[float]:
            self.target(block, scratch[:-1])
            inner = scratch if len(factors) == 1 else factors[1] @ scratch
            np.matmul(factors[0], inner, out=self.low_rank[block])
            return update(block)

        shares = self._blocking.map_shares(lambda share: self._sweep(share, next_target, rebuild))
        if not self.reusing_vectors:
            self._gram = np.asarray(sum(gram for gram, _ in shares))
        self.target = next_target
        return np.asarray(np.sum([sums for _, share in shares for sums in share], axis=0))

    def _factors(self, values: Array, vectors: Array, threshold: float) -> list[Array]:
        """Return one or two matrices whose product maps a block, offset last, to its result."""
        self.singular_values = values[::-1] - threshold
        columns = len(vectors)
        left = np.column_stack([vectors * (1 - threshold / values), np.full(columns, -1.0)])
        right = np.zeros((len(values) + 1, columns + 1))
        right[:-1, :-1], right[:-1, -1], right[-1, -1] = vectors.T, vectors.sum(axis=0), 1
        return [left, right] if 2.2 * len(right) < columns else [left @ right]  # The cheaper form.

    def _sweep(
        self,
        share: range,
        target: Target,
        rebuild: Callable[[int, Array], Sequence[float]] | None = None,
    ) -> tuple[Array, list[Sequence[float]]]:
        size = self._blocking.columns + 1
        gram, product = np.zeros((size, size)), np.empty((size, size), self._dtype)
        memory = np.empty(size * self._blocking.spans[0].stop, self._dtype)
        sums = []
        for block in share:
            offset = self._offset[self._blocking.spans[block]]
            scratch = memory[: size * len(offset)].reshape(size, -1)
            scratch[-1] = offset
            if rebuild is not None:
                sums.append(rebuild(block, scratch))
            if not self.reusing_vectors:
                target(block, scratch[:-1])
                gram += np.matmul(scratch, scratch.T, out=product)
        return gram, sums
