import numpy as np
import pytest
from scipy import ndimage

from rpca_video.foreground.regions import CANDIDATE_ODDS, CERTAIN_ODDS, Regions


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (37, 53)])
@pytest.mark.parametrize("mean", [-99, -6, -3, 0, 99])
def test_regions_are_scipys_connected_components(shape, mean):
    random = np.random.default_rng(0)
    odds = random.normal(mean, 4, shape).astype(np.float32)
    labels, count = ndimage.label(odds > CANDIDATE_ODDS, np.ones((3, 3)))
    expected = []
    for region in (labels == label for label in range(1, count + 1)):
        y, x = np.argwhere(region).mean(axis=0)
        own = odds[region]
        expected.append([x, y, own.size**0.5, own.clip(max=CERTAIN_ODDS).mean(), own.max()])
    regions, shifts = Regions.of(odds), random.normal(0, 2, count)
    np.testing.assert_allclose(regions.measures, np.reshape(expected, (-1, 5)), atol=1e-4)
    assert np.array_equal(regions.mask(shifts), odds + np.append(-np.inf, shifts)[labels] > 0)
