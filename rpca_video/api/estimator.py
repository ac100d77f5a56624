"""`rv.RobustPCA`: the matrix decomposition as a scikit-learn transformer."""

from __future__ import annotations

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.compute.blocks import Array
from rpca_video.compute.statistics import MAD_TO_DEVIATION
from rpca_video.errors import OptionError
from rpca_video.options import require_positive
from rpca_video.solvers import as_matrix, decompose
from rpca_video.solvers.factors import leading_factors
from rpca_video.solvers.stable import rank_threshold
from rpca_video.solvers.workspace import SINGLE_RESOLUTION

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "RobustPCA needs scikit-learn 1.6 or later; install rpca-video[sklearn]"
    ) from error

HUBER_LIMIT = 1.0  # In deviations of a sample's residual. A low one withstands more outliers.
OUTLIER_LIMIT = 4.0  # The same. Entries beyond it have no say in the last steps.
PROJECTION_STEPS = 300  # Enough when nine entries in ten are missing.
PROJECTION_TOL = 1e-9  # Of a sample's norm.


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Principal component analysis that gross errors in single entries do not disturb.

    A row is a sample, and NaN is a missing entry. `fit` finds the errors with `rv.decompose`,
    and takes the principal components of the data without them.

    Args:
        n_components: how many to keep; by default those that stand out from the noise.
        noise: the deviation of the noise in every entry, "auto", or None for exact data.
        lam, tol, max_iter: as in `rv.decompose`.

    Attributes:
        components_, mean_, n_components_, singular_values_, explained_variance_,
            explained_variance_ratio_: as in scikit-learn's PCA.
        low_rank_, sparse_: the parts of the training data.
        noise_: the deviation of its noise.
        n_iter_: the solver's iterations.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        noise: float | Literal["auto"] | None = "auto",
        lam: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.noise = noise
        self.lam = lam
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the components of (samples, features). `y` is not used."""
        require_positive("n_components", self.n_components, whole=True)
        samples = self._validated(X, reset=True)
        if (self.n_components or 1) > min(samples.shape):
            raise OptionError(
                f"n_components={self.n_components} is too many for n_samples={len(samples)} "
                f"and n_features={samples.shape[1]}; give at most {min(samples.shape)}"
            )
        missing = np.isnan(samples)
        method = "irpca" if missing.any() else "alm"
        parts = decompose(
            samples, method, noise=self.noise, lam=self.lam, tol=self.tol, max_iter=self.max_iter
        )
        if not parts.converged:
            message = f"no convergence in {parts.iterations} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.low_rank_, self.sparse_ = parts.low_rank, parts.sparse
        self.noise_, self.n_iter_ = parts.noise, parts.iterations

        cleaned = np.where(missing, parts.low_rank, samples - parts.sparse)
        self.mean_ = cleaned.mean(axis=0)
        cleaned -= self.mean_
        _, values, components = leading_factors(cleaned, self.n_components or max(1, parts.rank))
        # The mean may have been one of the low-rank part's components.
        floor = max(parts.noise * rank_threshold(*samples.shape), SINGLE_RESOLUTION * values[0])
        count = self.n_components or max(1, int(np.count_nonzero(values > floor)))
        self.n_components_ = self._n_features_out = count
        self.singular_values_, self.components_ = values[:count], components[:count]
        self.explained_variance_ = self.singular_values_**2 / max(1, len(samples) - 1)
        self.explained_variance_ratio_ = self.singular_values_**2 / (np.vdot(cleaned, cleaned) or 1)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return (samples, components): coordinates that a sample's own errors do not sway."""
        check_is_fitted(self)
        samples = self._validated(X, reset=False)
        centred = np.subtract(samples, self.mean_, dtype=np.float64)
        return _project(centred, self.components_, self.noise_).astype(samples.dtype)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the samples that these coordinates stand for, free of errors and noise."""
        check_is_fitted(self)
        samples: Array = check_array(X) @ self.components_ + self.mean_
        return samples

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _validated(self, X: ArrayLike, *, reset: bool) -> Array:
        accepted = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
        types = [np.float64, np.float32]
        return as_matrix(validate_data(self, X, reset=reset, dtype=types, **accepted))


def _project(samples: Array, components: Array, noise: float) -> Array:
    """Fit each row by itself: with Huber's loss, and then by least squares on its inliers."""
    observed = ~np.isnan(samples)
    samples = np.where(observed, samples, 0)
    tolerances = PROJECTION_TOL * np.linalg.norm(samples, axis=1)
    coordinates = np.zeros((len(samples), len(components)))
    for refit in False, True:
        active = np.flatnonzero(observed.any(axis=1))
        for _ in range(PROJECTION_STEPS):
            if not len(active):
                break
            seen = observed[active]
            rest = (samples[active] - coordinates[active] @ components) * seen
            size = np.abs(rest)
            deviation = np.maximum(MAD_TO_DEVIATION * _row_medians(size, seen), noise)
            if refit:
                rest *= size <= OUTLIER_LIMIT * deviation
            else:
                rest = rest.clip(-HUBER_LIMIT * deviation, HUBER_LIMIT * deviation)
            step = rest @ components.T
            coordinates[active] += step
            active = active[np.linalg.norm(step, axis=1) > tolerances[active]]
    return coordinates


def _row_medians(sizes: Array, observed: Array) -> Array:
    """Return (rows, 1). The unobserved sizes are 0, so they sort first."""
    middle = sizes.shape[1] - (observed.sum(axis=1, keepdims=True) + 1) // 2
    return np.take_along_axis(np.sort(sizes, axis=1), middle, axis=1)
