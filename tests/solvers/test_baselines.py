import numpy as np
import pytest

from rpca_video.solvers import decompose
from tests.solvers.reference import (
    noisy_video,
    objective,
    plain_alm,
    plain_apg,
    plain_ist,
    planted,
    relative_error,
)


@pytest.mark.parametrize("method", ["alm", "apg", "ist"])
@pytest.mark.parametrize("shape", [(200, 80), (80, 200)])
def test_the_robust_solvers_recover_the_same_planted_matrix(method, shape):
    low_rank, sparse = planted(*shape, 3, 0.05)
    parts = decompose(low_rank + sparse, method)
    assert (parts.converged, parts.rank) == (True, 3)
    assert relative_error(parts.low_rank, low_rank) < 1e-4
    assert np.array_equal(np.abs(parts.sparse) > 1e-3, sparse != 0)


@pytest.mark.parametrize(("method", "plain"), [("apg", plain_apg), ("ist", plain_ist)])
def test_the_iterates_are_those_of_the_textbook(method, plain):
    data = sum(planted(60, 30, 2, 0.05))
    low_rank, sparse = plain(data, 40)
    parts = decompose(data, method, max_iter=40)

    assert relative_error(parts.low_rank, low_rank) < 1e-8
    assert relative_error(parts.sparse, sparse) < 1e-8


def test_apg_reaches_the_objective_of_plain_alm_on_noisy_video():
    data = noisy_video()
    reference, _ = plain_alm(data, growth=1.1)
    parts = decompose(data, "apg")
    assert parts.converged
    assert objective(data, parts.low_rank) == pytest.approx(objective(data, reference), rel=3e-4)


def test_outliers_ruin_pca_even_at_the_true_rank():
    low_rank, sparse = planted(200, 80, 3, 0.05)
    assert relative_error(decompose(low_rank + sparse, "pca", rank=3).low_rank, low_rank) > 1


@pytest.mark.parametrize("shape", [(3000, 50), (50, 3000)])
@pytest.mark.parametrize("rank", [None, 2])
def test_pca_is_the_truncated_svd_about_the_mean_column(shape, rank):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(shape[0], 20)) * 0.6 ** np.arange(20) @ rng.normal(size=(20, shape[1]))
    data += rng.uniform(0, 100, (shape[0], 1))
    mean = data.mean(axis=1, keepdims=True)
    left, values, right = np.linalg.svd(data - mean, full_matrices=False)
    kept = rank or 1 + np.argmax(np.cumsum(values**2) >= 0.99 * np.sum(values**2))

    parts = decompose(data, "pca", rank=rank)
    assert parts.rank == kept
    expected = mean + left[:, :kept] * values[:kept] @ right[:kept]
    np.testing.assert_allclose(parts.low_rank, expected, atol=1e-8)


def test_pca_keeps_no_more_components_than_there_are():
    low_rank, _ = planted(60, 30, 2, 0)
    assert decompose(low_rank, "pca", rank=99).rank == 2
