"""Statistics over a stack of pictures: quantiles, weighted means and principal components."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.frames import Pixels

MEDIAN_PICTURES = 9  # Enough for a first, rough picture of a view.
FALLBACK_WEIGHT = 1e-3  # Far below the least uint8 weight, so it counts only where all are 0.
MAD_TO_DEVIATION = 1.4826  # A normal deviation, in median absolute deviations.


def median(pictures: Pixels | Sequence[Pixels]) -> Pixels:
    """Return the median of a few pictures, evenly spaced along the first axis."""
    return quantile(pictures, 0.5, MEDIAN_PICTURES)


def quantile(pictures: Pixels | Sequence[Pixels], quantile: float, most: int) -> Pixels:
    """Return a pixelwise quantile of up to `most` pictures, evenly spaced along the first axis."""
    order = [pictures[i].copy() for i in evenly_spaced(len(pictures), most)]
    wanted, spare = int(quantile * len(order)), np.empty_like(order[0])
    # A bubble sort of whole pictures, which is ten times as fast as np.quantile.
    for start in range(wanted + 1):
        for i in range(len(order) - 1, start, -1):
            np.minimum(order[i - 1], order[i], out=spare)
            np.maximum(order[i - 1], order[i], out=order[i])
            order[i - 1], spare = spare, order[i - 1]
    return np.asarray(order[wanted])


def weighted_mean(weighted: Iterable[tuple[Pixels, Pixels]], fallback: Pixels) -> Pixels:
    """Average pairs of a float32 picture and uint8 weights; with no weight, give `fallback`.

    The weights have the shape of the pictures' last axes.
    """
    sums, total = fallback * np.float32(FALLBACK_WEIGHT), None
    for picture, weights in weighted:
        if total is None:
            total = np.full(weights.size, FALLBACK_WEIGHT, np.float32)
        planes = -1, weights.size
        _accumulate(picture.reshape(planes), weights.ravel(), sums.reshape(planes), total)
    if total is None:
        return fallback
    return np.divide(sums, total.reshape(weights.shape), out=sums)


@kernel
def _accumulate(planes: Pixels, weights: Pixels, sums: Pixels, total: Pixels) -> None:
    for plane in range(len(planes)):
        once = np.float32(plane == 0)
        for i in range(len(weights)):
            sums[plane, i] += np.float32(weights[i]) * planes[plane, i]
            total[i] += np.float32(weights[i]) * once


class PrincipalComponents(NamedTuple):
    energies: Pixels  # Squared singular values, descending.
    coefficients: Pixels  # (samples, components), with orthonormal columns.


def principal_components(rows: Pixels) -> PrincipalComponents:
    """Return the PCA of a few long rows, uncentred, from their small Gram matrix."""
    energies, coefficients = np.linalg.eigh((rows @ rows.T).astype(np.float64, copy=False))
    return PrincipalComponents(energies[::-1], coefficients[:, ::-1])
