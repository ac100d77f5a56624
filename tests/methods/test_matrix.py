import tracemalloc

import numpy as np
import pytest

import rpca_video as rv
from rpca_video.errors import InputError
from rpca_video.methods import METHODS
from rpca_video.options import SeparationOptions
from rpca_video.steps import Task
from rpca_video.video import array_source
from tests.footage import f_measure, film, record, walk, wall


def laps(count):
    return film(wall(), np.resize(walk(12), count))


def test_solves_grey_and_answers_in_colour():
    frames, masks = laps(36)
    result = rv.separate(record(frames), "alm")
    assert np.abs(result.background - wall()).mean() < 1.5
    assert f_measure(result.mask, masks) > 0.9


def test_a_still_highlight_is_not_foreground():
    frames = np.zeros((5, 40, 40), np.uint8)
    frames[:, 10:20, 10:20] = 200
    assert not rv.separate(frames, "alm").mask.any()


@pytest.mark.parametrize("count", [61, 100])
def test_solves_in_runs_within_the_memory_given(count):
    frames, budget = record(laps(count)[0]), 14 * 2**20
    whole = rv.separate(frames, "alm")
    method = METHODS["alm"](Task(array_source(frames)), SeparationOptions("alm", max_memory=budget))
    tracemalloc.start()
    errors = {
        step.frame.index: np.abs(step.background - whole.background[step.frame.index]).mean()
        for step in method.steps()
    }
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(errors) == list(range(count))
    assert max(errors.values()) < 3  # Short runs keep more of the noise, which is 2.
    assert peak < budget
    assert "overlapping runs" in method.summary().warnings[0]


def test_refuses_when_not_even_a_short_run_fits():
    with pytest.raises(InputError, match="needs max_memory="):
        rv.separate(record(laps(20)[0]), "alm", max_memory=100_000)
