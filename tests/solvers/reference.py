"""Slow, obvious float64 versions of the solvers, and matrices with a known answer."""

import numpy as np


def soft(values, threshold):
    return np.sign(values) * np.maximum(np.abs(values) - threshold, 0)


def shrink_singular_values(matrix, threshold):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return (left * soft(values, threshold)) @ right


def plain_alm(data, growth=1.5, tol=1e-7):
    lam, penalty = max(data.shape) ** -0.5, 1.25 / np.linalg.norm(data, 2)
    sparse, dual = np.zeros((2, *data.shape))
    while True:
        low_rank = shrink_singular_values(data - sparse + dual / penalty, 1 / penalty)
        sparse = soft(data - low_rank + dual / penalty, lam / penalty)
        residual = data - low_rank - sparse
        if np.linalg.norm(residual) <= tol * np.linalg.norm(data):
            return low_rank, sparse
        dual += penalty * residual
        penalty *= growth


def objective(data, low_rank, lam=None):
    """The PCP objective at the feasible point that `low_rank` defines."""
    low_rank = np.asarray(low_rank, float)
    lam = lam or max(data.shape) ** -0.5
    return np.linalg.norm(low_rank, "nuc") + lam * np.abs(data - low_rank).sum()


def planted(rows, columns, rank, share, seed=0):
    """The low-rank and sparse parts of Table 1 in Candès, Li, Ma and Wright 2011."""
    rng = np.random.default_rng(seed)
    low_rank = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    errors = rng.choice([-1.0, 1.0], (rows, columns)) * (rng.random((rows, columns)) < share)
    return low_rank / np.sqrt(rows * columns), errors


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)
