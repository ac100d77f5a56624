import numpy as np
import pytest

from rpca_video.missing.interpolation import copy_where, fill_holes


@pytest.mark.parametrize("shape", [(61, 83), (61, 83, 3)])
def test_a_hole_in_a_ramp_continues_it_whatever_it_held(shape):
    ramp = np.indices(shape).sum(axis=0).astype(np.float32)
    holes = np.zeros(shape[:2], bool)
    holes[20:40, 25:55] = True
    damaged = ramp.copy()
    damaged[holes] = np.nan
    filled = fill_holes(damaged, holes)
    assert np.array_equal(filled[~holes], ramp[~holes])
    assert np.abs(filled - ramp).max() < 3  # The ramp rises by 50 across the hole.


def test_one_known_pixel_fills_the_image():
    holes = np.ones((33, 50), bool)
    holes[32, 0] = False
    np.testing.assert_allclose(fill_holes(np.full(holes.shape, 7, np.uint8), holes), 7, rtol=1e-5)


def test_copy_where_is_numpys_where_for_any_values_and_strides():
    random = np.random.default_rng(0)
    image, patch = random.choice(np.float32([np.nan, -np.inf, -1, 0.1, 3e38]), (2, 6, 18, 3))
    image, patch, where = image[:, ::2], patch[:, ::2], random.random((6, 9)) < 0.5
    expected = np.where(where[..., None], patch, image)

    copy_where(image, patch, where)
    np.testing.assert_array_equal(image, expected)
