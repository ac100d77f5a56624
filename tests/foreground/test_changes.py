import numpy as np
import pytest
from scipy import ndimage

from rpca_video.foreground.changes import CELL, changed_boxes

SHAPE, CONTRAST = (200, 330), 50.0


def boxes_around(*changes):
    """Each change is a plane, a row, a column and a number of levels."""
    image, background = np.zeros((2, 3, *SHAPE), np.float32)
    for *place, levels in changes:
        image[tuple(place)] = levels
    noise = np.ones((2, *SHAPE), np.float32)
    noise[:, :, 300:] = 100
    return sorted(changed_boxes(image, background, noise, CONTRAST))


def test_a_change_must_pass_both_the_noise_and_a_share_of_the_contrast():
    assert boxes_around((0, 50, 50, 4), (2, 50, 310, 29)) == []
    assert boxes_around((0, 50, 50, -6), (2, 199, 329, 40)) == [
        (32, 80, 32, 80),
        (176, 200, 304, 330),
    ]


@pytest.mark.parametrize("count", [1, 3, 6, 12, 200])
@pytest.mark.parametrize("seed", range(4))
def test_boxes_hold_every_change_with_a_margin_and_do_not_overlap(count, seed):
    places = np.random.default_rng(seed).integers(0, SHAPE, (count, 2))
    changed, covered = np.zeros((2, *SHAPE), int)
    changed[tuple(places.T)] = 1
    for top, bottom, left, right in boxes_around(*((0, *place, 99) for place in places)):
        covered[top:bottom, left:right] += 1
        assert changed[top:bottom, left:right].any()
    assert covered.max() == 1
    assert (covered >= ndimage.maximum_filter(changed, 2 * CELL + 1)).all()
