import numpy as np
import pytest

from rpca_video.compute.sampling import evenly_spaced, take_sample


@pytest.mark.parametrize("length", [1, 5, 100, 1001])
def test_a_sample_of_unknown_length_is_even_and_has_both_ends(length):
    sample = take_sample(iter(range(length)), held=20, count=10)
    assert (sample[0], sample[-1], len(set(sample))) == (0, length - 1, min(length, 10))
    assert np.diff(sample, prepend=0).max() <= length / 4 + 1


@pytest.mark.parametrize(("nearest", "expected"), [(False, [0, 3, 6, 10]), (True, [0, 3, 7, 10])])
def test_evenly_spaced_indices_have_both_ends_and_no_repeats(nearest, expected):
    assert evenly_spaced(11, 4, nearest=nearest) == expected
    assert evenly_spaced(3, 9, nearest=nearest) == [0, 1, 2]
