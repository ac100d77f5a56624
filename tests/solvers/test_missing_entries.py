import numpy as np
import pytest

from rpca_video.errors import InputError
from rpca_video.options import COMPLETING_SOLVERS
from rpca_video.solvers import decompose
from tests.solvers import reference
from tests.solvers.reference import noisy_video, objective, planted, relative_error, scattered

VIDEOS = [(2000, 60), (60, 400)]  # In several blocks, and with more frames than pixels.


@pytest.mark.parametrize(
    ("method", "outliers", "lam"), [("mc", 0, None), ("irpca", 0.03, 150**-0.5)]
)
@pytest.mark.parametrize("shape", [(300, 150), (150, 300)])
def test_half_of_a_planted_matrix_gives_back_all_of_it(method, outliers, lam, shape):
    low_rank, sparse = planted(*shape, 3, outliers)
    observed = scattered(shape, 0.5)
    parts = decompose(low_rank + sparse, method, observed=observed, lam=lam)
    assert (parts.converged, parts.rank) == (True, 3)
    assert relative_error(parts.low_rank, low_rank) < 1e-4
    assert np.array_equal(parts.sparse != 0, (sparse != 0) & observed)


@pytest.mark.parametrize(("method", "weight"), [("irpca", 1), ("mc", np.inf)])
def test_the_baselines_match_their_plain_versions(method, weight):
    data = noisy_video(600, 40)
    observed = scattered(data.shape, 0.6)
    expected = reference.plain_incomplete(data, observed, weight)
    parts = decompose(data, method, observed=observed)
    best = objective(np.where(observed, data, expected), expected)
    assert objective(parts.restored, parts.low_rank) == pytest.approx(best, rel=1e-4)
    assert relative_error(parts.low_rank, expected) < 5e-3


@pytest.mark.parametrize("shape", VIDEOS)
@pytest.mark.parametrize(("share", "tau"), [(0.3, 4), (0.7, 0.1)])
def test_rirpca_matches_its_plain_version(shape, share, tau):
    data, observed = noisy_video(*shape), scattered(shape, share)
    low_rank, whole = reference.plain_rirpca(data, observed, tau)
    parts = decompose(data, "rirpca", observed=observed, tau=tau)
    weight = reference.smoothness_weight(data, observed, tau)
    found = reference.rirpca_objective(parts.restored, parts.low_rank, weight)
    assert parts.converged
    assert found < reference.rirpca_objective(whole, low_rank, weight) * (1 + 3e-4)
    assert relative_error(parts.restored, whole) < 5e-3


@pytest.mark.parametrize("shape", [(9, 6), (5, 10)])
def test_rirpca_matches_an_interior_point_solver(shape):
    import cvxpy

    data, observed = np.random.default_rng(2).normal(size=shape) + 2, scattered(shape, 0.7)
    weight = reference.smoothness_weight(data, observed, 1.0)
    low_rank, whole = cvxpy.Variable(shape), cvxpy.Variable(shape)
    cost = cvxpy.normNuc(low_rank) + max(shape) ** -0.5 * cvxpy.sum(cvxpy.abs(whole - low_rank))
    cost += weight * cvxpy.sum_squares(whole[:, 1:] - whole[:, :-1])
    problem = cvxpy.Problem(cvxpy.Minimize(cost), [whole[observed] == data[observed]])
    optimum = problem.solve(cvxpy.CLARABEL)
    parts = decompose(data, "rirpca", observed=observed, tau=1.0)
    found = reference.rirpca_objective(parts.restored, parts.low_rank, weight)
    assert found == pytest.approx(optimum, rel=1e-4)


def test_rirpca_recovers_foreground_that_irpca_cannot():
    data = noisy_video()
    observed = scattered(data.shape, 0.6)
    smooth, plain = (decompose(data, m, observed=observed).restored for m in ("rirpca", "irpca"))
    assert relative_error(smooth, data) < 0.7 * relative_error(plain, data)


def test_a_huge_tau_interpolates_along_time():
    data = noisy_video(400, 40)
    observed = scattered(data.shape, 0.5)
    restored = decompose(data, "rirpca", observed=observed, tau=1e8).restored
    rows = zip(data, observed, strict=True)
    expected = [np.interp(range(40), np.flatnonzero(seen), row[seen]) for row, seen in rows]
    np.testing.assert_allclose(restored, expected, atol=0.01)


def test_tau_means_the_same_at_any_scale():
    data = noisy_video(400, 40)
    observed = scattered(data.shape, 0.5)
    levels, shares = (decompose(data / s, "rirpca", observed=observed).restored for s in (1, 255))
    np.testing.assert_allclose(255 * shares, levels, atol=0.01)


@pytest.mark.parametrize("method", COMPLETING_SOLVERS)
@pytest.mark.parametrize("shape", [(400, 40), (40, 400)])
def test_observed_entries_return_unchanged_and_the_others_are_never_read(method, shape):
    data, observed = noisy_video(*shape) / 7, scattered(shape, 0.6)
    observed[3], observed[:, 5] = False, False
    expected = decompose(data, method, observed=observed)
    assert np.array_equal(expected.restored[observed], data[observed])
    assert np.isfinite(expected.restored).all()
    for parts in [
        decompose(np.where(observed, data, np.inf), method, observed=observed.astype(int)),
        decompose(np.where(observed, data, np.nan), method),
        decompose(np.ma.array(np.where(observed, data, -1e30), mask=~observed), method),
    ]:
        assert np.array_equal(parts.restored, expected.restored)
        assert np.array_equal(parts.low_rank, expected.low_rank)


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (np.ones((3, 4), bool), r"shape \(3, 4\) but the matrix has shape \(4, 3\)"),
        (np.zeros((4, 3), bool), "no observed entry"),
        (np.full((4, 3), "yes"), "one boolean for each entry"),
    ],
)
def test_a_senseless_mask_is_refused(observed, message):
    with pytest.raises(InputError, match=message):
        decompose(np.ones((4, 3)), "rirpca", observed=observed)
