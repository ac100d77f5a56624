"""The singular value decomposition of a matrix whose rank is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rpca_video.compute.blocks import Array, Blocking


class Factors(NamedTuple):
    """A matrix as `left * values @ right`, in the order of `numpy.linalg.svd`."""

    left: Array  # (rows, rank), with orthonormal columns.
    values: Array  # (rank,), descending.
    right: Array  # (rank, columns), with orthonormal rows. The largest entry of each is positive.


def leading_factors(matrix: Array, rank: int) -> Factors:
    """Return the leading singular triplets, from the Gram matrix of the shorter side."""
    wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if wide else matrix
    unit = np.float64(max(tall.max(), -tall.min()) or 1)  # Keeps squares within range.
    blocks = (tall[span] / unit for span in Blocking(*tall.shape).spans)
    gram = np.asarray(sum(block.T @ block for block in blocks))
    basis = np.linalg.eigh(gram)[1][:, ::-1][:, :rank].astype(matrix.dtype)
    # Dividing by the singular values would leave the vectors of the small ones askew.
    long, values, turn = np.linalg.svd(tall @ basis, full_matrices=False)
    left, right = (basis @ turn.T, long.T) if wide else (long, turn @ basis.T)
    signs = np.sign(np.take_along_axis(right, np.abs(right).argmax(axis=1)[:, None], axis=1))
    return Factors(left * signs.T, values, right * signs)
