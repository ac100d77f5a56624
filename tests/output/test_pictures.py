from fractions import Fraction

import numpy as np
import pytest

from rpca_video.frames import UINT8, Frame, Layout
from rpca_video.output import pictures
from rpca_video.steps import Step


@pytest.mark.parametrize("black", [0, 16])
def test_the_foreground_of_planar_video_is_black_and_grey_off_the_mask(black):
    random, layout = np.random.default_rng(0), Layout("yuv420", 70, 12, UINT8, black, 235)
    pixels, mask = random.integers(0, 256, layout.shape, UINT8), random.random((12, 70)) < 0.4
    mask[3:8] = False
    step = Step(Frame(0, Fraction(0), lambda: pixels), pixels, mask)
    luma, *chroma = layout.planes(pictures.foreground(step, layout))
    assert np.array_equal(luma, np.where(mask, pixels[:12], black))
    kept = mask.reshape(6, 2, 35, 2).sum(axis=(1, 3)) >= 2
    assert np.array_equal(chroma, np.where(kept, layout.planes(pixels)[1:], 128))
