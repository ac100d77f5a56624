import numpy as np
import pytest

from rpca_video.errors import InputError, OptionError
from rpca_video.solvers import decompose
from tests.solvers.reference import noisy_video, objective, plain_alm, planted, relative_error


@pytest.mark.parametrize(("size", "share"), [(500, 0.05), (500, 0.1), (1000, 0.05), (1000, 0.1)])
def test_recovers_rank_and_support_exactly(size, share):
    low_rank, sparse = planted(size, size, size // 20, share)
    parts = decompose(low_rank + sparse)
    assert parts.converged
    assert parts.rank == size // 20
    assert np.array_equal(parts.sparse != 0, sparse != 0)
    assert relative_error(parts.low_rank, low_rank) < 1e-5


@pytest.mark.parametrize("shape", [(900, 120), (120, 900), (70, 70)])
@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1, 1e12, 1e200])
def test_recovers_any_shape_at_any_scale(shape, scale):
    low_rank, sparse = planted(*shape, 3, 0.05)
    parts = decompose((low_rank + sparse) * scale)
    assert parts.rank == 3
    assert relative_error(parts.low_rank / scale, low_rank) < 1e-5
    assert np.array_equal(parts.sparse != 0, sparse != 0)


def test_recovers_a_matrix_large_enough_to_reuse_singular_vectors():
    low_rank, sparse = planted(15_000, 100, 3, 0.05)
    parts = decompose(low_rank + sparse)
    assert (parts.rank, parts.converged) == (3, True)
    assert relative_error(parts.low_rank, low_rank) < 3e-5
    assert np.array_equal(parts.sparse != 0, sparse != 0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int64, np.float16, np.float32])
def test_recovers_whole_numbers_of_any_type(dtype):
    rng = np.random.default_rng(0)
    low_rank = rng.integers(1, 8, (400, 2)) @ rng.integers(1, 8, (2, 90))
    data = (low_rank + 100 * (rng.random(low_rank.shape) < 0.05)).astype(dtype)
    before = data.copy()
    parts = decompose(data)
    assert parts.rank == 2
    assert relative_error(parts.low_rank, low_rank) < 1e-5
    assert np.array_equal(data, before)


@pytest.mark.parametrize(("offset", "pixels"), [(0, 1500), (30_000, 1500), (0, 25_000)])
def test_matches_plain_alm_on_noisy_video(offset, pixels):
    data = noisy_video(pixels) + offset
    reference, _ = plain_alm(data, growth=1.1)
    parts = decompose(data)
    assert objective(data, parts.low_rank) < objective(data, reference) * (1 + 2e-4)
    assert np.sqrt(np.mean((parts.low_rank - reference) ** 2)) < 0.3  # The noise is 2.
    assert relative_error(parts.low_rank + parts.sparse, data) < 1e-7
    values = np.linalg.svd(parts.low_rank, compute_uv=False)[: parts.rank]
    np.testing.assert_allclose(parts.singular_values, values, atol=1e-6 * values[0])


@pytest.mark.parametrize(("shape", "lam"), [((9, 6), None), ((7, 7), 0.5), ((5, 12), None)])
def test_matches_an_interior_point_solver(shape, lam):
    import cvxpy

    data = np.random.default_rng(2).normal(size=shape) + 2
    low_rank = cvxpy.Variable(shape)
    weight = lam or max(shape) ** -0.5
    cost = cvxpy.normNuc(low_rank) + weight * cvxpy.sum(cvxpy.abs(data - low_rank))
    optimum = cvxpy.Problem(cvxpy.Minimize(cost)).solve(cvxpy.CLARABEL)
    parts = decompose(data, lam=lam)
    assert objective(data, parts.low_rank, lam) == pytest.approx(optimum, rel=1e-5)
    assert relative_error(parts.low_rank, low_rank.value) < 1e-2


@pytest.mark.parametrize("stop", [{"max_iter": 5}, {"max_iter": 6}, {"tol": 1e-2}, {"tol": 3e-4}])
def test_a_large_matrix_stopped_early_has_its_true_singular_values(stop):
    parts = decompose(noisy_video(25_000), **stop)
    values = np.linalg.svd(parts.low_rank, compute_uv=False)[: parts.rank]
    np.testing.assert_allclose(parts.singular_values, values, atol=1e-6 * values[0])


def test_stopping_at_the_cap_is_not_converged():
    data = noisy_video()
    parts = decompose(data, max_iter=3)
    assert (parts.iterations, parts.converged) == (3, False)
    assert parts.residual == pytest.approx(
        relative_error(parts.low_rank + parts.sparse, data), rel=1e-3
    )


@pytest.mark.parametrize("value", [0, 77])
@pytest.mark.parametrize("shape", [(20, 5), (4000, 30)])
def test_a_constant_matrix_is_all_low_rank(value, shape):
    parts = decompose(np.full(shape, value))
    assert parts.converged
    assert parts.rank == (value != 0)
    np.testing.assert_allclose(parts.low_rank, value, rtol=1e-6)
    assert not parts.sparse.any()


@pytest.mark.parametrize(
    "matrix", [np.ones(4), np.ones((0, 3)), [[1, np.inf], [0, 1]], [["a"]], [[1j, 2]]]
)
def test_refuses_what_is_not_a_real_matrix(matrix):
    with pytest.raises(InputError, match="the matrix"):
        decompose(matrix)


@pytest.mark.parametrize("setting", [{"lam": -1}, {"tol": np.nan}, {"max_iter": 1.5}, {"rank": 2}])
def test_refuses_senseless_settings(setting):
    with pytest.raises(OptionError):
        decompose(np.eye(3), **setting)
