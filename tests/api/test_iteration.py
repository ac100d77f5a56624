"""`rv.iterate`, and lazy arrays in it and in `rv.separate`."""

import inspect
import threading
import tracemalloc

import cv2
import numpy as np
import pytest

import rpca_video as rv


class Walk:
    """A lazy array of any length, in which a square crosses a floor again and again."""

    dtype = np.dtype(np.uint8)

    def __init__(self, count):
        self.shape = count, 48, 64

    def __getitem__(self, chosen):
        numbers = range(self.shape[0])[chosen]
        frames = np.random.default_rng(numbers[0]).integers(78, 83, (len(numbers), 48, 64), "u1")
        for number, frame in zip(numbers, frames, strict=True):
            frame[20:30, 2 * (number % 27) :][:, :10] = 250
        return frames


@pytest.mark.parametrize("method", ["auto", "online", "alm"])
def test_the_frames_are_those_of_separate(method):
    whole = rv.separate(Walk(27), method, fps=10, start=0.3)
    steps = rv.iterate(Walk(27), method, fps=10, start=0.3)
    assert steps.report is None
    found = list(steps)

    for name in "background", "foreground", "mask":
        assert np.array_equal([getattr(step, name) for step in found], getattr(whole, name))
    assert (found[0].number, found[0].time) == (4, 0.3)
    assert np.array_equal(found[0].frame, Walk(27)[3:4][0])
    assert [each for step in found for each in step.objects] == whole.objects != []
    assert np.array_equal(steps.plate, whole.plate)
    assert steps.report["input"] == whole.report["input"]


def test_a_video_s_frames_are_rgb_and_the_caller_s_own(hopping_video, hopping):
    for step, expected in zip(rv.iterate(hopping_video), hopping.frames, strict=True):
        assert np.abs(step.frame - expected.astype(int)).mean() < 3
        step.frame[:], step.background[:], step.mask[:] = 0, 0, True


def test_memory_does_not_grow_with_the_frames_that_have_passed():
    steps = rv.iterate(Walk(400))
    next(steps)
    tracemalloc.start()
    try:
        held = [tracemalloc.get_traced_memory()[0] for _ in steps]
    finally:
        tracemalloc.stop()
    assert min(held[300:350]) - max(held[50:100]) < 48 * 64 * 250 / 10


def test_leaving_the_loop_early_leaves_nothing_running():
    list(rv.iterate(Walk(5)))  # Starts the pools that stay.
    before = threading.active_count(), cv2.getNumThreads()
    for _ in rv.iterate(Walk(27)):
        break
    assert (threading.active_count(), cv2.getNumThreads()) == before


def test_mistakes_show_at_the_call():
    assert inspect.signature(rv.iterate).parameters == inspect.signature(rv.separate).parameters
    with pytest.raises(rv.InputError, match="OnlineSeparator"):
        rv.iterate(frame for frame in Walk(5)[:])
    with pytest.raises(rv.OptionError, match="leave channel out"):
        rv.iterate(Walk(5), channel=2)
    with pytest.raises(TypeError, match="sensitivty"):
        rv.iterate(Walk(5), sensitivty=2)
