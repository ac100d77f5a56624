"""A tall matrix cut into blocks of rows that fit a core's cache."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rpca_video.compute.threads import parallel_map, thread_count

Array = NDArray[Any]
R = TypeVar("R")

BLOCK_ENTRIES = 200_000  # 800 kB of float32: a block's few arrays stay in cache between steps.
MIN_BLOCK_ROWS = 256  # BLAS loses speed on thinner products.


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
