"""Stable PCP, the factors of the low-rank part, and matrices that are no arrays."""

import cvxpy
import numpy as np
import pytest
from scipy import sparse

from rpca_video.errors import InputError, OptionError
from rpca_video.solvers import decompose, stable
from rpca_video.solvers.problem import Problem
from tests.solvers.reference import noisy, relative_error

NOISE = 0.01


@pytest.mark.parametrize("noise", [NOISE, "auto"])
@pytest.mark.parametrize(
    ("shape", "rank", "share"),
    [((200, 200), 5, 0.05), ((60, 400), 8, 0.1), ((150, 150), 3, 0.2), ((1500, 30), 2, 0.05)],
)
def test_the_rank_and_the_support_are_found_in_noise(noise, shape, rank, share):
    data, low_rank, errors = noisy(shape, rank, share, NOISE)
    parts = decompose(data, noise=noise)
    found, planted = parts.sparse != 0, errors != 0
    assert (parts.rank, parts.converged) == (rank, True)
    assert (found & planted).sum() > 0.99 * (found | planted).sum()
    assert (parts.low_rank - low_rank).std() < NOISE / 2
    assert parts.noise == pytest.approx(NOISE, rel=0.05)


def test_the_first_stage_reaches_the_convex_optimum(monkeypatch):
    monkeypatch.setattr(stable, "SETTLED", 1e-4)
    data, _, _ = noisy((16, 12), 1, 0.05, 0.1)
    problem = Problem(data, None, None, whole_rows=False)
    low_rank, errors = cvxpy.Variable((16, 12)), cvxpy.Variable((16, 12))
    mu = 0.1 * (16**0.5 + 12**0.5)
    fit = cvxpy.sum_squares(data - low_rank - errors) / (2 * mu)
    loss = cvxpy.normNuc(low_rank) + problem.lam * cvxpy.sum(cvxpy.abs(errors)) + fit
    cvxpy.Problem(cvxpy.Minimize(loss)).solve("CLARABEL")
    monkeypatch.delattr(stable._Descent, "refit")
    iterates = []
    with pytest.raises(AttributeError, match="refit"):
        iterates.extend(stable.iterate_stable(problem, 0.1))
    assert relative_error(iterates[-1].parts()[0], low_rank.value) < 1e-3


@pytest.mark.parametrize(("method", "share"), [("irpca", 0.05), ("mc", 0)])
def test_noise_and_missing_entries_together(method, share):
    data, low_rank, _ = noisy((150, 120), 3, share, NOISE)
    seen = np.random.default_rng(1).random(data.shape) < 0.5
    parts = decompose(data, method, observed=seen, noise="auto")
    assert parts.rank == 3
    assert (parts.restored - low_rank)[~seen].std() < NOISE
    assert np.array_equal(parts.restored[seen], data[seen])


@pytest.mark.parametrize(
    ("rank", "share", "level"), [(3, 0.05, 0), (3, 0, NOISE), (0, 0.05, NOISE)]
)
def test_a_part_may_be_absent(rank, share, level):
    data, _, errors = noisy((120, 120), rank, share, level)
    parts = decompose(data, noise="auto")
    assert parts.rank == len(parts.factors.values) == rank
    assert np.mean((parts.sparse != 0) != (errors != 0)) < 0.0005


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_scale_of_the_values_does_not_matter(scale):
    data, low_rank, _ = noisy((100, 80), 2, 0.05, NOISE)
    left, values, right = decompose(data * scale, noise=NOISE * scale).factors
    assert relative_error(left * (values / scale) @ right, low_rank) < NOISE


@pytest.mark.parametrize("noise", [NOISE, "auto"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (300, 40)])
def test_a_constant_matrix_comes_back(noise, shape):
    parts = decompose(np.full(shape, 7), noise=noise)
    assert parts.converged
    np.testing.assert_allclose(parts.low_rank + parts.sparse, 7, rtol=1e-4)


@pytest.mark.parametrize("method", ["alm", "pca"])
@pytest.mark.parametrize("shape", [(80, 20), (20, 80)])
def test_the_factors_give_the_low_rank_part(method, shape):
    parts = decompose(noisy(shape, 2, 0.03, 0)[0] + 1, method)
    left, values, right = parts.factors
    assert relative_error(left * values @ right, parts.low_rank) < 1e-6
    for vectors in left, right.T:
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-9)


@pytest.mark.parametrize("noise", [-1, np.nan, np.inf, "loud", True, np.ones(3)])
def test_senseless_noise_is_refused(noise):
    with pytest.raises(OptionError, match="noise must be"):
        decompose(np.eye(3), noise=noise)


def test_a_method_without_a_stable_form_says_so():
    with pytest.raises(OptionError, match="does not apply to method apg; it applies to alm"):
        decompose(np.eye(3), "apg", noise="auto")


def test_a_sparse_matrix_is_taken_with_its_zeros():
    data = noisy((40, 30), 2, 0.05, 0)[0].clip(0)
    assert np.array_equal(decompose(sparse.coo_array(data)).sparse, decompose(data).sparse)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (iter(np.eye(3)), "np.array"),
        (sparse.coo_array((10**7, 10**7)), "some of its rows"),
        ([[1, 2], [3]], "pad them"),
    ],
)
def test_what_cannot_be_decomposed_is_told_what_to_pass(given, advice):
    with pytest.raises(InputError, match=advice):
        decompose(given)
