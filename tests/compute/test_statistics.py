import numpy as np
import pytest

from rpca_video.compute.statistics import principal_components, quantile, weighted_mean


def test_principal_components_are_the_left_singular_vectors():
    rows = np.random.default_rng(0).standard_normal((5, 40))
    left, values, _ = np.linalg.svd(rows, full_matrices=False)
    energies, coefficients = principal_components(rows)
    np.testing.assert_allclose(energies, values**2)
    np.testing.assert_allclose(np.abs(coefficients.T @ left), np.eye(5), atol=1e-9)


@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.9])
def test_a_quantile_is_a_rank_of_the_sorted_pictures(share):
    pictures = np.random.default_rng(0).integers(256, size=(7, 4, 5), dtype=np.uint8)
    expected = np.sort(pictures, axis=0)[int(share * 7)]
    assert np.array_equal(quantile(pictures, share, most=7), expected)


def test_a_weighted_mean_is_numpys_and_falls_back_where_nothing_has_weight():
    random = np.random.default_rng(0)
    pictures, fallback = random.random((4, 3, 5, 7), np.float32), np.full((3, 5, 7), 0.5, "f4")
    weights = random.integers(1, 256, (4, 5, 7), np.uint8)
    expected = np.average(pictures, 0, np.broadcast_to(weights[:, None], pictures.shape))
    weights[:, 0, 0], expected[:, 0, 0] = 0, 0.5

    found = weighted_mean(zip(pictures, weights, strict=True), fallback)
    np.testing.assert_allclose(found, expected, atol=1e-4)
