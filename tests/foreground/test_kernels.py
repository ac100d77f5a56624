"""The fused kernels of the mask, against slow and obvious versions."""

import cv2
import numpy as np
import pytest

from rpca_video.background.grid import length_scale
from rpca_video.foreground import cues, regularisation
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.frames import PEDESTAL

SHAPES = [(1, 9), (9, 1), (6, 7), (33, 50)]


def pictures(count, shape):
    return np.random.default_rng(0).random((count, *shape), np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reach", [0, 1, 3])
def test_pooling_is_a_box_filter(shape, reach):
    seen, kept, pooled = pictures(3, shape)
    cues._pool_difference(seen, kept, reach, pooled)
    expected = cv2.blur(seen - kept, (2 * reach + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(pooled, expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_spread_along_rows_and_then_columns(shape):
    unary, across, down, smooth = pictures(4, shape)
    regularisation.domain_transform(unary, across, down, smooth)
    expected = np.minimum(unary, regularisation.MAX_SCORE)
    for values, weights in (expected.T, across.T), (expected, down):
        for i in range(1, len(values)):
            values[i] += weights[i - 1] * (values[i - 1] - values[i])
        for i in reversed(range(len(values) - 1)):
            values[i] += weights[i] * (values[i + 1] - values[i])
    np.testing.assert_allclose(smooth, expected, atol=1e-5)


def test_unary_scores_and_edge_weights():
    image, background, noise = pictures(9, (20, 30)).reshape(3, 3, 20, 30)
    image[0], background[0], noise = 240 * image[0], 240 * background[0], 1 + 50 * noise[:2]
    image[1:], background[1:] = 20 * image[1:], 20 * background[1:]
    stats = ForegroundStats(60, 5, (0.4, 0.6))
    found = cues.score_pixels(image, background, noise, stats, 1.2)

    allowed = cues.allowances(stats, 1.2, length_scale(image))
    seen, kept, (variance, chroma_variance) = image[0], background[0], noise
    change = seen - kept  # A view this small is not pooled.
    lit = np.maximum(kept - 5, 0) + PEDESTAL
    shade = np.minimum((seen + PEDESTAL) / (kept + PEDESTAL), 1)
    calm = variance * (1 - allowed.pooling_gain * variance / (variance + allowed.ripple))
    luma = change**2 / (allowed.luma_noise * calm + allowed.luma_floor + allowed.light * lit**2)
    depth = np.maximum(allowed.soft_shadow - 1 - change / lit, 0) * allowed.deepening
    hard = (shade > 0.4) & (shade < 0.6)
    cap = np.where(hard, allowed.hard_shadow_cue, allowed.soft_shadow_cue + depth**2)
    luma = np.where(change < 0, np.minimum(luma, cap), luma)
    tint = np.square(image[1:] - shade * background[1:]).sum(axis=0)
    floor = allowed.chroma_floor + allowed.tint * change**2
    chroma = tint / (allowed.chroma_noise * chroma_variance + floor)
    edge = 4 * np.square(np.gradient(seen) - shade * np.gradient(kept)).sum(axis=0)
    edge = np.minimum(edge, allowed.edge_reach * (change**2 + tint))
    edge /= allowed.edge_noise * variance + allowed.edge_floor
    expected = [np.sqrt(luma + chroma + edge) - 1]
    for axis in (-1, -2):
        step, *tints = (np.diff(each, axis=axis, append=0) ** 2 for each in (change, *image[1:]))
        plain = variance + allowed.edge_step
        expected.append(allowed.edge_weight * plain / (plain + step + 2 * sum(tints)))
    inner = np.s_[:, 1:-1, 1:-1]
    np.testing.assert_allclose(np.array(found)[inner], np.array(expected)[inner], atol=1e-4)
