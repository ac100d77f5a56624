"""What holds for every solver."""

import numpy as np
import pytest

from rpca_video.errors import InputError, OptionError
from rpca_video.options import COMPLETING_SOLVERS, SOLVER_SETTINGS
from rpca_video.solvers import decompose
from rpca_video.solvers.driver import SOLVERS
from tests.solvers.reference import planted, relative_error

pytestmark = pytest.mark.parametrize("method", SOLVER_SETTINGS)
SHAPES = [(300, 40), (40, 300), (20, 20)]  # Tall, wide, and small enough to stay in float64.


def corrupted(shape=SHAPES[0]):
    return sum(planted(*shape, 2, 0.03))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_parts_add_up_and_the_input_is_untouched(method, shape):
    data = corrupted(shape)
    data.flags.writeable = False
    parts = decompose(data, method, **({} if method == "pca" else {"tol": 1e-4}))
    assert parts.converged
    assert parts.low_rank.shape == parts.sparse.shape == parts.restored.shape == shape
    assert parts.residual <= 1e-4
    assert relative_error(parts.low_rank + parts.sparse, data) < 3e-4  # Tiny entries of S are 0.
    assert parts.iterations == len(parts.history)


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_the_singular_values_are_those_of_the_low_rank_part(method, shape):
    parts = decompose(corrupted(shape) + 0.01, method, **quick(method))
    low_rank = parts.low_rank
    if method == "pca":
        low_rank = low_rank - low_rank.mean(axis=1, keepdims=True)
    values = np.linalg.svd(low_rank, compute_uv=False)
    found = np.pad(parts.singular_values, (0, len(values) - parts.rank))
    np.testing.assert_allclose(found, values, atol=1e-4 * values[0])


def quick(method):
    return {} if method == "pca" else {"max_iter": 300}


@pytest.mark.parametrize("scale", [1e-150, 255, 1e150])
def test_the_scale_of_the_values_does_not_matter(method, scale):
    plain, scaled = (decompose(corrupted() * s, method, **quick(method)) for s in (1, scale))
    np.testing.assert_allclose(scaled.low_rank / scale, plain.low_rank, atol=1e-4)


@pytest.mark.parametrize(("given", "returned"), [("u1", "f4"), ("f4", "f4"), ("i8", "f8")])
def test_the_parts_are_as_precise_as_the_input(method, given, returned):
    parts = decompose((50 * corrupted() + 100).astype(given), method, **quick(method))
    assert parts.low_rank.dtype == parts.sparse.dtype == parts.restored.dtype == returned


@pytest.mark.parametrize("value", [0, 7])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (300, 40)])
def test_a_constant_matrix_of_any_shape_comes_back(method, value, shape):
    parts = decompose(np.full(shape, value), method)
    assert parts.converged
    np.testing.assert_allclose(parts.low_rank + parts.sparse, value, rtol=1e-4)


def test_the_iteration_cap_holds(method):
    if method == "pca":
        with pytest.raises(OptionError, match="max-iter does not apply to method pca"):
            decompose(corrupted(), method, max_iter=2)
    else:
        parts = decompose(corrupted(), method, max_iter=2)
        assert (parts.iterations, parts.converged) == (2, False)


def test_infinite_values_are_refused(method):
    with pytest.raises(InputError, match="infinite"):
        decompose([[1, -np.inf], [0, 1]], method)


def test_missing_entries_are_filled_or_the_methods_that_can_are_named(method):
    data = [[1, 2, 3], [1, np.nan, 3], [1, 2, 3]]
    assert set(SOLVERS) == set(SOLVER_SETTINGS)
    if method in COMPLETING_SOLVERS:
        assert np.isfinite(decompose(data, method).restored).all()
    else:
        with pytest.raises(InputError, match=f"method {method} cannot .* rirpca, irpca, mc"):
            decompose(data, method)
