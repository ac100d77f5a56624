import numpy as np
import pytest

from rpca_video.missing import weights


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (13, 41), (14, 40)])
def test_each_cell_has_the_mean_square_of_each_term(shape):
    image, confidence = np.random.default_rng(0).random((2, *shape), np.float32)
    wide = np.pad(image, 1, "reflect")
    right, below = wide[1:-1, 2:], wide[2:, 1:-1]
    bends = right + below + wide[1:-1, :-2] + wide[:-2, 1:-1] - 4 * image
    squares = (
        confidence * image**2,
        (right - image) ** 2,
        (below - image) ** 2,
        confidence * bends**2,
    )
    even = np.pad(squares, [(0, 0), (0, shape[0] % 2), (0, shape[1] % 2)], "edge")
    expected = even.reshape(4, -1, 2, even.shape[2] // 2, 2).mean(axis=(2, 4))
    found = weights._cell_squares(image, confidence, (0, 1, 2, 3))
    np.testing.assert_allclose(found, expected, atol=1e-5)
