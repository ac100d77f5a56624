"""Deep gray video holds measurements: their gain and offset change no mask."""

import numpy as np
import pytest

import rpca_video as rv
from rpca_video.video import open_source
from tests.footage import f_measure
from tests.video.clips import read, write_deep


@pytest.mark.parametrize(("bits", "gain", "offset"), [(16, 4, 0), (16, 1, 30000), (14, 1, 7000)])
def test_gain_offset_and_saturated_pixels_change_no_mask(tmp_path, hopping, bits, gain, offset):
    frames = hopping.frames[..., 0].astype(int) * gain + offset
    frames[:, -3:, -3:] = 2**bits - 1
    result = rv.separate(write_deep(tmp_path / "a.mkv", frames, bits))

    assert f_measure(result.mask, hopping.masks) > 0.95


def test_the_plate_of_twelve_bit_video_is_its_empty_scene(command, here, hopping):
    clip = write_deep(here / "a.mkv", hopping.frames[..., 0].astype(int) * 16, 12)
    command("separate", clip)
    plate = open_source(here / "separated/a/plate.png", like=open_source(clip))

    assert np.abs(read(plate)[0] / 16 - hopping.background[..., 0]).mean() < 2
