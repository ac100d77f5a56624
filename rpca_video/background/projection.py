"""The online model of Lee, Lee and Lee (2014): project each frame on PCP's column space.

It knows nothing of a picture's layout, so it also serves frames too small to have regions.
"""

from __future__ import annotations

import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.model import BackgroundModel
from rpca_video.background.noise import MIN_VARIANCE
from rpca_video.background.registration import Registration
from rpca_video.background.subspace import TOLERANCE
from rpca_video.compute.regression import robust_fit
from rpca_video.compute.statistics import MAD_TO_DEVIATION, principal_components
from rpca_video.frames import Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition, solve

# Of the samples' norm about their mean value, since a pedestal under them may be of any height.
MIN_SINGULAR_VALUE = 0.02  # PCP gives sensor noise many smaller ones.
MAX_RANK = 8


class Projection:
    """Backgrounds in the span of some orthonormal images."""

    def __init__(self, mean: Image, basis: Image, robust: bool) -> None:
        self.mean, self.rank, self._robust = mean, len(basis), robust
        self._basis = np.ascontiguousarray(basis.reshape(len(basis), mean.size), np.float32)

    def fit(self, image: Image, seen: Pixels | None = None) -> tuple[Image, float]:
        """Return the image's background, and 1 for its gain, which the span has taken up."""
        weights = self._basis @ image.ravel()
        if self._robust:
            used = slice(None) if image[1:].any() else slice(image[0].size)
            terms = np.ascontiguousarray(self._basis[:, used])
            for _ in range(2):  # Least squares is a poor start.
                robust_fit(terms, image.ravel()[used].copy(), weights)
        return (weights @ self._basis).reshape(image.shape), 1.0

    def usual(self) -> Image:
        return self.mean


def learn_projection(
    images: Image, solver: SolverOptions, robust: bool
) -> tuple[BackgroundModel, Decomposition]:
    """Run PCP on (samples, 3, height, width) images and keep the leading column space."""
    channels = 3 if images[:, 1:].any() else 1
    matrix = images[:, :channels].reshape(len(images), -1).T
    parts = solve(
        matrix, "alm", SolverOptions(solver.lam, None, solver.tol or TOLERANCE, solver.max_iter)
    )
    low_rank = np.zeros_like(images)
    low_rank[:, :channels] = parts.low_rank.T.reshape(len(images), channels, *images.shape[2:])

    rows = low_rank.reshape(len(images), -1).astype(np.float64)
    energies, coefficients = principal_components(rows)
    variation = parts.low_rank.size * parts.low_rank.var(dtype=np.float64)
    strong = np.count_nonzero(energies > MIN_SINGULAR_VALUE**2 * variation) if variation else 1
    rank = min(solver.rank or min(int(strong), MAX_RANK), parts.rank)
    basis = (coefficients[:, :rank] / np.sqrt(energies[:rank]))[:, ::-1].T @ rows

    spread = MAD_TO_DEVIATION * np.median(np.abs(images - low_rank), axis=0)
    noise = np.stack([spread[0] ** 2, spread[1] ** 2 + spread[2] ** 2]) + MIN_VARIANCE
    subspace = Projection(np.median(low_rank, axis=0), basis, robust)
    return BackgroundModel(subspace, noise, Registration(subspace.mean[0]), shaky=False), parts
