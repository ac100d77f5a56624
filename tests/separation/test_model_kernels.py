"""The fused kernels of the model, against slow and obvious versions."""

import cv2
import numpy as np
import pytest

from rpca_video.separation.model import smoothing
from rpca_video.separation.model.grid import PEDESTAL
from rpca_video.separation.model.light import LightMeter

SHAPES = [(1, 9), (9, 1), (6, 7), (33, 50)]


def pictures(count, shape):
    return np.random.default_rng(0).random((count, *shape), np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reach", [0, 1, 3])
def test_pooling_is_a_box_filter(shape, reach):
    seen, kept, pooled = pictures(3, shape)
    smoothing.pool_difference(seen, kept, reach, pooled)
    expected = cv2.blur(seen - kept, (2 * reach + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(pooled, expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_evidence_spreads_along_rows_and_then_columns(shape):
    own, across, down, smooth = pictures(4, shape)
    smoothing.spread_along_edges(own, across, down, smooth)
    expected = np.minimum(own, smoothing.MAX_EVIDENCE)
    for values, ties in (expected.T, across.T), (expected, down):
        for i in range(1, len(values)):
            values[i] += ties[i - 1] * (values[i - 1] - values[i])
        for i in reversed(range(len(values) - 1)):
            values[i] += ties[i] * (values[i + 1] - values[i])
    np.testing.assert_allclose(smooth, expected, atol=1e-5)


def test_a_sloping_light_is_measured_past_an_object_and_can_be_applied_and_undone():
    reference = pictures(3, (60, 80)) * np.float32([150, 20, 20])[:, None, None]
    pedestal = np.float32([PEDESTAL, 0, 0])[:, None, None]
    lit = (reference + pedestal) * np.linspace(0.7, 1.2, 80, dtype=np.float32) - pedestal
    lit[1] += 0.05 * (lit[0] + PEDESTAL)
    covered = lit.copy()
    covered[:, 10:40, 20:50] = 90
    meter = LightMeter(reference)
    light, rest = meter.measure(covered)
    assert light.gain == pytest.approx(0.95, abs=0.01)
    assert np.median(np.abs(rest)) < 0.1
    np.testing.assert_allclose(meter.apply(light, reference), lit, atol=0.5)
    np.testing.assert_allclose(meter.undo(light, lit), reference, atol=0.5)
