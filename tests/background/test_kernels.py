"""The fused kernels of the background model, against slow and obvious versions."""

import cv2
import numpy as np
import pytest

from rpca_video.background import initialisation, noise
from rpca_video.background.boundary import CHROMA_WEIGHT, distance
from rpca_video.background.grid import Grid
from rpca_video.background.illumination import IlluminationEstimator
from rpca_video.background.upsampling import Upsampler
from rpca_video.compute import threads
from rpca_video.frames import FLOAT32, PEDESTAL, Layout


def pictures(count, shape):
    return np.random.default_rng(0).random((count, *shape), np.float32)


def colour_distance(a, b):
    luma, blue, red = np.moveaxis(np.abs(a - b), -3, 0)
    return luma + CHROMA_WEIGHT * (blue + red)


def test_distance_weighs_chroma_and_saturates():
    a, b = 200 * pictures(2, (3, 9, 11))
    np.testing.assert_allclose(distance(a, b), colour_distance(a, b).clip(0, 255) - 0.5, atol=0.51)


def test_the_weighted_mode_is_the_candidate_with_the_most_support():
    random = np.random.default_rng(0)
    images = 40 * pictures(2 * initialisation.CANDIDATES, (3, 5, 17))
    weights = random.integers(1, 256, (len(images), 5, 17), np.uint8)
    tolerance = random.integers(20, 60, (5, 17), np.uint8)

    pairs = images.reshape(-1, 2, 3, 5, 17)
    candidates = np.where((weights[::2] >= weights[1::2])[:, None], pairs[:, 0], pairs[:, 1])
    closeness = 1 - (colour_distance(candidates[:, None], images) / tolerance) ** 2
    support = (weights * closeness.clip(0)).sum(axis=1)
    best = np.take_along_axis(candidates, support.argmax(axis=0)[None, None], 0)[0]
    least = np.float32(np.quantile(support.max(axis=0), 0.3))
    decided = support.max(axis=0) > least

    plate = np.zeros_like(best)
    count = initialisation._weighted_mode(images, weights, tolerance, least, plate, 0, 5)
    assert count == decided.sum()
    np.testing.assert_allclose(plate, best * decided, atol=1e-4)


def test_noise_sums_the_visible_squares_but_for_the_largest():
    residuals, hidden = 10 * pictures(7, (3, 6, 7)), (pictures(7, (6, 7)) < 0.3).view(np.uint8)
    cap, sums = np.full((6, 7), 40, np.float32), np.zeros((3, 6, 7), np.float32)
    noise._sum_squares(residuals, hidden, cap, sums, 0, 6)
    squares = np.minimum(residuals**2, cap) * (1 - hidden[:, None])
    luma, blue, red = squares.sum(axis=0) - squares.max(axis=0)
    np.testing.assert_allclose(sums[:2], [luma, blue + red], rtol=1e-4, atol=1e-4)


def test_the_grid_averages_boxes_and_the_upsampler_relights_bilinearly():
    plate = 50 + 100 * pictures(1, (24, 32))[0]
    grid = Grid(Layout("gray", 32, 24, FLOAT32), max_pixels=48)
    image = grid.reduce(plate)
    np.testing.assert_allclose(image[0], plate.reshape(6, 4, 8, 4).mean(axis=(1, 3)), rtol=1e-5)
    gain = 0.5 + pictures(1, (6, 8))[0]
    image[0] = (image[0] + PEDESTAL) * gain - PEDESTAL
    expected = (plate + PEDESTAL) * cv2.resize(gain, (32, 24)) - PEDESTAL
    np.testing.assert_allclose(Upsampler(grid, plate).render(image, FLOAT32), expected, 1e-4)


def test_a_sloping_light_is_measured_past_an_object_and_can_be_applied_and_undone():
    reference = pictures(3, (60, 80)) * np.float32([150, 20, 20])[:, None, None]
    pedestal = np.float32([PEDESTAL, 0, 0])[:, None, None]
    lit = (reference + pedestal) * np.linspace(0.7, 1.2, 80, dtype=np.float32) - pedestal
    lit[1] += 0.05 * (lit[0] + PEDESTAL)
    covered = lit.copy()
    covered[:, 10:40, 20:50] = 90
    estimator = IlluminationEstimator(reference)
    light, rest = estimator.measure(covered)
    assert light.gain == pytest.approx(0.95, abs=0.01)
    assert np.median(np.abs(rest)) < 0.1
    np.testing.assert_allclose(estimator.apply(light, reference), lit, atol=0.5)
    np.testing.assert_allclose(estimator.undo(light, lit), reference, atol=0.5)


@pytest.mark.parametrize("kind", ["gray", "rgb", "yuv420"])
def test_a_frame_that_is_shared_among_threads_comes_out_the_same(monkeypatch, kind):
    grid = Grid(Layout(kind, 70, 46, np.dtype(np.uint8)), max_pixels=300)
    plate, frame = np.random.default_rng(0).integers(0, 256, (2, *grid.layout.shape), np.uint8)
    whole = Upsampler(grid, plate).render(grid.reduce(frame), FLOAT32)
    monkeypatch.setattr(threads, "BYTES_PER_BAND", 100)
    monkeypatch.setattr(threads, "_limit", 5)
    assert np.array_equal(Upsampler(grid, plate).render(grid.reduce(frame), FLOAT32), whole)
