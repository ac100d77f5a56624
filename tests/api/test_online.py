"""`rv.OnlineSeparator`, and the options of the online method."""

import copy
import gc
import multiprocessing
import pickle
import threading
import tracemalloc
from collections import deque

import numpy as np
import pytest

import rpca_video as rv
from tests.live.rig import looped, wait_until


def last_step(frames, **settings):
    with rv.OnlineSeparator(**settings) as online:
        return deque(map(online.update, frames), maxlen=1)[0]


def overlap(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("dtype", "gain"), [("uint8", 1), ("uint16", 16), ("float32", 1), ("float64", 1 / 255)]
)
def test_frames_come_back_in_their_own_type_and_units(hopping, colour, dtype, gain):
    channels = slice(None) if colour else 0
    frames = looped(hopping, 60)[..., channels].astype(dtype) * gain
    step = last_step(frames, refresh=10)

    assert (step.background.dtype, step.background.shape) == (frames.dtype, frames.shape[1:])
    assert np.abs(step.background / gain - hopping.background[..., channels]).mean() < 2
    np.testing.assert_allclose(step.background + step.foreground, frames[-1], atol=1e-4)
    assert overlap(step.mask, hopping.masks[-1]) > 0.7


def test_the_caller_may_reuse_its_buffer(hopping):
    buffer = np.empty_like(hopping.frames[0])
    with rv.OnlineSeparator(refresh=5) as online:
        for frame in hopping.frames:
            buffer[:] = frame
            step = online.update(buffer)
            buffer[:] = 0

    expected = last_step(hopping.frames, refresh=5)
    np.testing.assert_array_equal(step.background, expected.background)
    np.testing.assert_array_equal(step.foreground, expected.foreground)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (np.zeros((10, 10, 3), np.float32), r"\(10, 10, 3\), but the first was .* \(48, 64, 3\)"),
        (np.zeros((48, 64, 3), np.uint8), "is uint8 .* the first was float32"),
        (np.full((48, 64, 3), np.inf, np.float32), "infinite"),
    ],
)
def test_a_refused_frame_leaves_the_model_as_it_was(hopping, wrong, words):
    frames = hopping.frames.astype(np.float32)
    with rv.OnlineSeparator(refresh=5) as online:
        for frame in frames:
            step = online.update(frame)
            with pytest.raises(rv.InputError, match=words):
                online.update(wrong)

    np.testing.assert_array_equal(step.background, last_step(frames, refresh=5).background)


@pytest.mark.parametrize("shape", [(), (5,), (0, 4), (4, 4, 4), (2, 4, 4, 3)])
def test_a_first_frame_that_is_no_picture_is_refused(hopping, shape):
    with rv.OnlineSeparator() as online:
        with pytest.raises(rv.InputError):
            online.update(np.zeros(shape, np.uint8))
        assert online.update(hopping.frames[0]).mask.shape == (48, 64)


def test_white_is_judged_again_after_a_dark_start(hopping):
    frames = looped(hopping, 60).astype(np.uint16) * 256
    step = last_step([np.zeros_like(frames[0]), *frames], refresh=10)

    np.testing.assert_array_equal(step.background, last_step(frames, refresh=10).background)


def test_the_known_scene_and_the_ignored_region_are_used(hopping):
    ignored = np.zeros((48, 64), bool)
    ignored[:, :7] = True
    step = last_step(hopping.frames[:1], background=hopping.background, ignore=ignored)

    assert not step.mask[ignored].any()
    assert overlap(step.mask, hopping.masks[0] & ~ignored) > 0.6


def test_a_forgotten_separator_leaves_no_thread(hopping):
    def threads():
        for frame in hopping.frames:
            online.update(frame)
        return set(threading.enumerate())

    online = rv.OnlineSeparator(refresh=5)
    before = threads()  # With any pool that the whole process shares.
    online = rv.OnlineSeparator(refresh=5)
    own = threads() - before
    assert online.refreshes > 0
    online = None
    gc.collect()

    wait_until(lambda: not own & set(threading.enumerate()))


def masks_of(online, frames):
    return np.array([online.update(frame).mask for frame in frames])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_like_the_original(hopping, duplicate):
    online = rv.OnlineSeparator(refresh=5)
    masks_of(online, hopping.frames[:10])  # A renewal has just begun.
    twin = duplicate(online)
    assert np.array_equal(masks_of(twin, hopping.frames), masks_of(online, hopping.frames))
    assert twin.refreshes == online.refreshes > 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_child_goes_on_like_its_parent(hopping):
    online, context = rv.OnlineSeparator(refresh=5), multiprocessing.get_context("fork")
    masks_of(online, hopping.frames[:10])
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(masks_of(online, hopping.frames)))
    child.start()
    try:
        assert np.array_equal(answers.get(timeout=60), masks_of(online, hopping.frames))
    finally:
        child.kill()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"refresh": 10}, "refresh does not apply to method auto"),
        ({"method": "alm", "window": 10}, "window does not apply to method alm"),
        ({"method": "online", "refresh": 0}, "refresh must be a whole number above 0"),
        ({"method": "online", "projection": "fancy"}, "choose from robust, least-squares"),
    ],
)
def test_online_settings_are_checked(hopping, settings, words):
    with pytest.raises(rv.OptionError, match=words):
        rv.separate(hopping.frames, **settings)


def test_max_memory_makes_the_model_smaller(hopping):
    frames = [np.kron(frame[..., 0], np.ones((5, 5), np.uint8)) for frame in hopping.frames] * 3
    truth = np.kron(hopping.masks[-1], np.ones((5, 5), bool))
    last_step(frames[:20], max_memory=20 * 2**20)  # Loading kernels takes memory too.
    peaks = []
    for limit in (20 * 2**20, None):
        tracemalloc.start()
        try:
            assert overlap(last_step(frames, max_memory=limit).mask, truth) > 0.8
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            # Stopping while another thread allocates crashes Python 3.11.
            wait_until(lambda: not any("refresh" in each.name for each in threading.enumerate()))
            tracemalloc.stop()
    assert peaks[0] < 20 * 2**20 < peaks[1] / 2
