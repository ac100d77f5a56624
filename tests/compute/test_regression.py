import numpy as np
import pytest

from rpca_video.compute import regression


def reweighted_least_squares(terms, target, weights):
    damping = np.diag(regression.DAMPING * np.square(terms).sum(axis=1))
    spreads = np.geomspace(regression.MIN_SPREAD, 256, 257)[1:]
    for _ in range(regression.ROUNDS):
        residual = target - weights @ terms
        inlier = np.quantile(np.abs(residual), regression.INLIER_SHARE, method="inverted_cdf")
        spread = spreads[np.searchsorted(spreads, inlier)]
        weighted = terms / (1 + (residual / (regression.CUTOFF * spread)) ** 2) ** 2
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
