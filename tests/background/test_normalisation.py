"""Masks do not depend on a sensor's units or on its few extreme values."""

import numpy as np
import pytest
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rpca_video as rv
from tests.application import read_image, read_images, write_image
from tests.footage import f_measure, film, record, walk, wall

FRAMES, MASKS = film(wall(), walk(24), colour=(30, 30, 30))
GRAY = record(FRAMES)[..., 1]
FAULTS = {"none": np.s_[:0], "patch": np.s_[:, 5:8, 5:8], "row": np.s_[:, 3], "frame": np.s_[0]}
QUICK = settings(max_examples=12, deadline=None, derandomize=True)


def agreement(frames, method, fault):
    """The F-measure against the masks of the 8-bit clip. A ruined frame has none to find."""
    start = int(fault == "frame")
    expected = rv.separate(GRAY[start:], method).mask
    assert f_measure(expected, MASKS[start:]) > 0.7
    return f_measure(rv.separate(frames, method).mask[start:], expected)


@pytest.mark.parametrize("method", ["auto", "online"])
@QUICK
@example(gain=1 / 51, offset=1020, fault="none", extreme=0)
@example(gain=1, offset=-10000, fault="patch", extreme=-1e6)
@given(
    gain=st.floats(-4, 4).map(lambda power: 10**power),
    offset=st.floats(-1e4, 1e4),
    fault=st.sampled_from(list(FAULTS)),
    extreme=st.sampled_from([-1e6, 1e6]),
)
def test_floats_of_any_gain_and_offset(method, gain, offset, fault, extreme):
    frames = GRAY + np.float64(offset)
    frames[FAULTS[fault]] = extreme
    assert agreement((gain * frames).astype(np.float32), method, fault) >= 0.95


@pytest.mark.parametrize("method", ["auto", "online"])
@QUICK
@given(gain=st.integers(1, 64), offset=st.integers(0, 30000), fault=st.sampled_from(list(FAULTS)))
def test_counts_of_any_gain_and_offset(method, gain, offset, fault):
    frames = gain * GRAY.astype(np.uint16) + np.uint16(offset)
    frames[FAULTS[fault]] = 65535
    assert agreement(frames, method, fault) >= 0.95


def test_values_that_float32_would_flatten_are_refused():
    with pytest.raises(rv.InputError, match="subtract that first"):
        rv.separate(GRAY + 1e12)


def test_a_masked_array_s_mask_means_missing():
    hidden = np.random.default_rng(0).random(GRAY.shape) < 0.1
    masked = np.ma.array(np.where(hidden, np.uint8(255), GRAY), mask=hidden)
    assert np.array_equal(
        rv.separate(masked).restored, rv.separate(GRAY, observed=~hidden).restored
    )
    one, other = rv.OnlineSeparator(), rv.OnlineSeparator()
    assert np.array_equal(
        one.update(masked[0]).restored, other.update(GRAY[0], ~hidden[0]).restored
    )


@pytest.mark.parametrize("frames", [GRAY * np.uint16(16), 293 + GRAY / np.float32(25.5)])
def test_the_plate_of_measurements_can_be_seen_and_given_back(command, frames):
    np.save("clip.npy", frames)
    command("separate", "clip.npy", "--write", "plate")
    assert 60 < read_image("separated/clip/plate.png").mean() / 257 < 200
    assert np.array_equal(tifffile.imread("separated/clip/plate.tiff"), rv.separate(frames).plate)
    for name in ("plate.png", "plate.tiff"):
        options = "--background", f"separated/clip/{name}", "--format", "png", "-o", name
        assert command("separate", "clip.npy", "--write", "mask", *options).code == 0
        assert f_measure(read_images(f"{name}/clip/mask") > 0, MASKS) > 0.95


def test_a_plate_that_an_editor_saved_without_its_units_is_refused(command):
    np.save("clip.npy", GRAY * np.uint16(16))
    command("separate", "clip.npy", "--write", "plate")
    write_image("edited.png", read_image("separated/clip/plate.png"))
    done = command("separate", "clip.npy", "--background", "edited.png", "-o", "again")
    assert (done.code, "plate.tiff" in done.err) == (1, True)
