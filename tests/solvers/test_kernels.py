"""The fused ALM kernels against the textbook's steps, with S and Y / mu held apart."""

import numpy as np
import pytest

from rpca_video.solvers import lagrangian, rirpca
from tests.solvers.reference import scattered, smooth_rows, soft

SHAPE, THRESHOLD = (9, 13), 0.6


@pytest.fixture
def matrices():
    """D, L, S and Y / mu."""
    data, low_rank, state = np.random.default_rng(0).normal(size=(3, *SHAPE))
    return data, low_rank, soft(state, THRESHOLD), state.clip(-THRESHOLD, THRESHOLD)


@pytest.mark.parametrize("missing_share", [0, 0.3])
def test_an_update_is_an_over_relaxed_step_of_s_and_y(matrices, missing_share):
    data, low_rank, sparse, dual = matrices
    missing, growth, relaxation = scattered(SHAPE, missing_share), 1.25, 1.5
    free, dual = missing.ravel() if missing_share else None, dual * ~missing
    state, target = sparse + dual, np.empty(SHAPE)

    lagrangian._write_target(data, state, free, THRESHOLD, target)
    sums = lagrangian._update(data, low_rank, state, free, THRESHOLD, 1 / growth, relaxation)

    np.testing.assert_allclose(target, data - sparse + dual, atol=1e-12)
    relaxed = relaxation * low_rank + (1 - relaxation) * (data - sparse)
    sparse = soft(data - relaxed + dual, THRESHOLD * ~missing)
    dual += data - relaxed - sparse
    np.testing.assert_allclose(state, sparse + dual / growth, atol=1e-12)
    residual, seen = (data - low_rank - sparse)[~missing], sparse[~missing]
    assert sums == pytest.approx(
        (residual @ residual, np.abs(residual).sum(), np.abs(seen).sum(), np.count_nonzero(seen))
    )


def test_smoothing_solves_each_pixels_tridiagonal_system(matrices):
    data, low_rank, sparse, dual = matrices
    missing, weight, offset = scattered(SHAPE, 0.5), 2.0, np.linspace(0, 5, SHAPE[0])[:, None]
    wanted = offset + low_rank + sparse - dual
    expected = smooth_rows(wanted.T, (offset + data).T, ~missing.T, weight).T

    rirpca._smooth(data, low_rank, sparse + dual, missing, offset.ravel(), THRESHOLD, weight)
    np.testing.assert_allclose(offset + data, expected, atol=1e-12)
