import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rpca_video as rv
from rpca_video.video import Source
from tests.application import names


def test_an_array_is_split_silently_and_left_as_it_was(hopping, here, capfd):
    frames = hopping.frames.copy()
    frames.flags.writeable = False

    result = rv.separate(frames)

    np.testing.assert_allclose(result.background + result.foreground, frames, atol=1e-4)
    assert np.abs(result.background - hopping.background).mean() < 2
    assert np.abs(result.plate.astype(int) - hopping.background).mean() < 2
    assert np.mean(result.mask != hopping.masks) < 0.01
    assert result.report["input"]["path"] is None
    assert (capfd.readouterr(), names(here)) == (("", ""), [])


def test_a_path_gives_what_the_command_writes(command, hopping_video):
    result = rv.separate("clip.mp4", "alm", gray=True, start=0.5)
    arguments = "clip.mp4 --method alm --gray --start 0.5 --write arrays --json"
    report = command("separate", *arguments.split()).lines[0]

    assert np.array_equal(result.background, np.load("separated/clip/background.npy"))
    assert np.array_equal(result.foreground, np.load("separated/clip/foreground.npy"))
    assert result.report["snr_db"] == report["snr_db"]


@pytest.mark.parametrize("hint", [None, 3, 50])
def test_the_result_has_the_frames_that_were_read_whatever_the_header_says(
    hopping, monkeypatch, hint
):
    expected = rv.separate(hopping.frames)
    monkeypatch.setattr(Source, "expected_frames", hint)
    result = rv.separate(hopping.frames)
    for name in ("background", "foreground", "mask"):
        assert np.array_equal(getattr(result, name), getattr(expected, name))


def test_opencv_gets_its_threads_back(hopping):
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        rv.separate(hopping.frames)
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)


def test_ignore_and_background_may_be_arrays_and_follow_the_scale(hopping):
    frames = hopping.frames.copy()
    frames[:, 24:40, 20:36] = 240
    top = np.zeros(frames.shape[1:3], bool)
    top[:16] = True

    result = rv.separate(frames, ignore=top, background=hopping.background, scale=0.5)

    assert result.mask[:, 16, 14].all()
    assert not result.mask[:, :8].any()


def test_higher_sensitivity_finds_more(hopping):
    noisy = hopping.frames + np.random.default_rng(0).normal(0, 4, hopping.frames.shape)
    dull, keen = (rv.separate(noisy, sensitivity=value).mask.sum() for value in (0.05, 5))
    assert dull < keen


@pytest.mark.parametrize(
    ("shape", "keywords", "words"),
    [
        ((8, 8), {}, "shape"),
        ((1, 8, 8), {}, "only 1 frame"),
        ((4, 8, 8), {"ignore": np.ones((6, 8))}, "8x6 but the array is 8x8"),
        ((4, 8, 8), {"background": np.ones((6, 8))}, "8x6 but the array is 8x8"),
        ((4, 8, 8), {"ignore": "absent.png"}, "absent.png: No such file"),
        ((4, 8, 8), {"method": "magic"}, "unknown method"),
        ((4, 8, 8), {"start": -1}, "start must be"),
    ],
)
def test_bad_input_is_a_value_error(shape, keywords, words):
    with pytest.raises(ValueError, match=words):
        rv.separate(np.zeros(shape), **keywords)


def test_a_result_too_large_for_memory_is_refused_before_the_work():
    endless = np.broadcast_to(np.uint8(0), (10**9, 100, 100))
    with pytest.raises(rv.InputError, match="--write arrays"):
        rv.separate(endless)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.tuples(st.integers(2, 12), st.integers(1, 24), st.integers(1, 24)),
    st.sampled_from([(), (3,)]),
    st.sampled_from(["u1", "u2", ">u2", "i2", "i8", "f2", "f4", "f8"]),
    st.sampled_from(["auto", "alm"]),
)
def test_any_size_length_and_type_adds_up_to_the_input(shape, channels, dtype, method):
    frames = np.random.default_rng(0).integers(0, 200, shape + channels).astype(dtype)

    result = rv.separate(np.asfortranarray(frames), method)

    assert result.background.dtype == result.foreground.dtype == np.float32
    assert (result.mask.shape, result.plate.shape) == (shape, frames.shape[1:])
    np.testing.assert_allclose(result.background + result.foreground, frames, atol=1e-3)
