from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_video.frames import Frame, Layout
from rpca_video.output import pictures
from rpca_video.output.measures import measure
from rpca_video.output.report import to_json
from rpca_video.steps import Step

KINDS = [("yuv420", "u1", 16), ("rgb", "u1", 0), ("gray", "u2", 0), ("rgb", "f4", -5)]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.sampled_from(KINDS), st.integers(1, 20), st.integers(1, 20), st.integers(0, 99))
def test_measures_and_foreground_agree_with_their_definitions(kind, half_width, half_height, seed):
    layout = Layout(kind[0], 2 * half_width, 2 * half_height, np.dtype(kind[1]), kind[2])
    random = np.random.default_rng(seed)
    pixels, background = random.integers(17, 255, (2, *layout.shape)).astype(layout.dtype)
    mask = random.random((layout.height, layout.width)) < 0.05
    mask[0, 0], mask[-1, -1] = False, True
    step = Step(Frame(0, Fraction(0), lambda: pixels), background, mask)

    energy, box = measure(step, layout)

    image, model = (layout.planes(each)[0].astype(float) for each in (pixels, background))
    noise = np.mean((image - model)[~mask] ** 2)
    power = np.mean((model - layout.black) ** 2)
    assert energy.background_snr == pytest.approx(10 * np.log10(power / noise), abs=1e-3)
    if signal := np.mean((image - model)[mask] ** 2):
        assert energy.foreground_snr == pytest.approx(10 * np.log10(signal / noise), abs=1e-3)
    assert energy.foreground_share == mask.mean()
    rows, columns = np.nonzero(mask)
    assert box == (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
    shown = layout.planes(pictures.foreground(step, layout))[0]
    assert np.array_equal(shown[mask], image[mask])
    assert np.all(shown[~mask] == layout.black)


def test_without_noise_there_is_no_ratio():
    random = np.random.default_rng(0)
    background, mask = random.random((40, 100), np.float32), random.random((40, 100)) < 0.3
    frame = Frame(0, Fraction(0), lambda: background + np.float32(0.3) * mask)

    energy, _ = measure(Step(frame, background, mask), Layout("gray", 100, 40, background.dtype))

    assert (energy.outside, energy.background_snr, energy.foreground_snr) == (0, None, None)


def test_json_has_null_for_what_is_not_finite():
    values = [np.float32("nan"), float("inf"), np.int64(3), np.True_]
    assert to_json(values) == "[null, null, 3, true]"
