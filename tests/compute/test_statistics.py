import numpy as np
import pytest

from rpca_video.compute import regression
from rpca_video.compute.sampling import take_sample
from rpca_video.compute.statistics import principal_components


def reweighted_least_squares(terms, target, weights):
    damping = np.diag(regression.DAMPING * np.square(terms).sum(axis=1))
    spreads = np.geomspace(regression.MIN_SPREAD, 256, 257)[1:]
    for _ in range(regression.ROUNDS):
        residual = target - weights @ terms
        inlier = np.quantile(np.abs(residual), regression.INLIER_SHARE, method="inverted_cdf")
        spread = spreads[np.searchsorted(spreads, inlier)]
        weighted = terms / (1 + (residual / (regression.REACH * spread)) ** 2) ** 2
        weights = weights + np.linalg.solve(weighted @ terms.T + damping, weighted @ residual)
    return weights


@pytest.mark.parametrize("outliers", [0, 0.4])
def test_robust_fit_is_reweighted_least_squares(outliers):
    random = np.random.default_rng(0)
    terms, truth = random.standard_normal((3, 501), np.float32), np.float32([5, -2, 1])
    target = truth @ terms + random.standard_normal(501, np.float32)
    target[random.random(501) < outliers] += 60
    weights, residual = np.zeros(3, np.float32), target.copy()
    regression.robust_fit(terms, residual, weights)
    np.testing.assert_allclose(weights, reweighted_least_squares(terms, target, np.zeros(3)), 1e-3)
    np.testing.assert_allclose(weights, truth, atol=0.3)
    np.testing.assert_allclose(residual, target - weights @ terms, atol=1e-3)


def test_principal_components_are_the_left_singular_vectors():
    rows = np.random.default_rng(0).standard_normal((5, 40))
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    energies, coefficients = principal_components(rows)
    np.testing.assert_allclose(energies, values**2)
    np.testing.assert_allclose(np.abs(coefficients.T @ left), np.eye(5), atol=1e-9)


@pytest.mark.parametrize("length", [1, 5, 100, 1001])
def test_a_sample_of_unknown_length_is_even_and_has_both_ends(length):
    sample = take_sample(iter(range(length)), held=20, count=10)
    assert (sample[0], sample[-1], len(set(sample))) == (0, length - 1, min(length, 10))
    assert np.diff(sample, prepend=0).max() <= length / 4 + 1
