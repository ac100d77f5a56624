import numpy as np
import pytest

from rpca_video.missing.penalty import QuadraticPenalty


def terms(image):
    """The value, the two steps and the Laplacian, with 0 where they would leave the image."""
    out = np.zeros((4, *image.shape))
    out[0], out[1, :, :-1], out[2, :-1] = image, np.diff(image, axis=1), np.diff(image, axis=0)
    out[3, 1:-1, 1:-1] = np.diff(image, 2, axis=0)[:, 1:-1] + np.diff(image, 2, axis=1)[1:-1]
    return out


@pytest.mark.parametrize("shape", [(7, 9), (1, 9), (2, 9), (9, 1), (3, 3)])
def test_the_minimum_is_that_of_dense_least_squares(shape):
    random = np.random.default_rng(0)
    image, *pictures = random.normal(size=(3, *shape)).astype(np.float32)
    weights = random.uniform(0.1, 1, (2, 4, *shape)).astype(np.float32)
    missing = random.random(image.shape) < 0.6

    roots = np.sqrt(weights)
    units = np.eye(image.size).reshape(-1, *image.shape)[missing.ravel()]
    design = np.array([(roots * terms(unit)).ravel() for unit in units]).T
    target = (roots * [terms(picture - image * ~missing) for picture in pictures]).ravel()
    expected = image.copy()
    expected[missing] = np.linalg.lstsq(design, target)[0]

    QuadraticPenalty(list(weights), missing).minimise(image, pictures, steps=60)
    np.testing.assert_allclose(image, expected, atol=1e-4)
    assert np.array_equal(image[~missing], expected[~missing])
