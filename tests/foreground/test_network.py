import cv2
import numpy as np
import pytest
from scipy.signal import correlate

from rpca_video.foreground import network
from rpca_video.foreground.changes import MIN_SIDE
from rpca_video.foreground.cues import CUE_COUNT, OUTLINE_CUES, Cues
from rpca_video.foreground.maps import LIMIT, ONE, empty_map
from rpca_video.foreground.statistics import CONTEXT


def reference(features, outline, prior):
    values, numbers = network.fitted(), iter(range(99))

    def convolve(maps):
        number = next(numbers)
        weights, biases = values[f"weights{number}"], values[f"biases{number}"]
        side = round(weights.shape[2] ** 0.5)
        padded = np.pad(maps, [(0, 0), *[(side // 2,) * 2] * 2])
        filters = weights.reshape(*weights.shape[:2], side, side)
        return (
            np.vstack([correlate(padded, each, "valid") for each in filters])
            + biases[:, None, None]
        )

    skips = []
    features = np.pad(
        features, [(0, 0), *((0, max(MIN_SIDE // 2 - n, 0)) for n in features.shape[1:])]
    )
    for stage in network.ENCODER:
        if skips:
            even = np.pad(features, [(0, 0), *((0, side % 2) for side in features.shape[1:])])
            features = even.reshape(len(even), -1, 2, even.shape[2] // 2, 2).max(axis=(2, 4))
        for _ in stage:
            features = convolve(features).clip(0)
        skips.append(features)
    for skip in skips[-2::-1]:
        enlarged = features.repeat(2, 1).repeat(2, 2)[:, : skip.shape[1], : skip.shape[2]]
        features = convolve(skip + enlarged).clip(-np.inf if skip is skips[0] else 0)
    features = features[:, : len(prior), : prior.shape[1]]
    features[-1] += prior
    _, height, width = outline.shape
    bias, *weights = (cv2.resize(each, None, fx=2, fy=2)[:height, :width] for each in features)
    return bias + (weights * outline).sum(axis=0)


def as_map(features):
    sides = [(1, 1 + max(MIN_SIDE // 2 - side, 0)) for side in features.shape[1:]]
    padded = np.rint(ONE * np.pad(features, [(0, len(features) % 2), *sides])).astype(np.int32)
    pairs = empty_map(len(padded) // 2, *padded.shape[1:])
    pairs[...] = padded[::2] & 0xFFFF | padded[1::2] << 16
    return pairs


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (16, 16), (45, 67), (80, 131)])
def test_the_kernels_are_a_u_net(shape):
    random = np.random.default_rng(0)
    features = random.random((CUE_COUNT + len(CONTEXT), *((side + 1) // 2 for side in shape)), "f")
    outline = random.random((OUTLINE_CUES, *shape), "f")
    prior = random.random(features.shape[1:], "f")
    odds, cues = np.zeros(np.add(shape, 5), "f"), Cues(outline, as_map(features), prior)
    network.write_log_odds(cues, *network.layers(network.WEIGHTS), 2, 3, odds)
    errors = odds - np.pad(reference(features, outline, prior), [(2, 3), (3, 2)])
    assert np.abs(errors).max() < 0.15
    assert np.abs(errors[2:-3, 3:-2]).mean() < 0.05


def test_no_input_can_overflow_a_sum():
    values = network.fitted()
    for number in range(len(network.OUTPUTS)):
        weights, biases = values[f"weights{number}"], values[f"biases{number}"]
        sides = np.abs([weights.clip(0).sum(axis=(1, 2)), weights.clip(max=0).sum(axis=(1, 2))])
        # Only the first layer's inputs have either sign, and a decoder's are sums of two maps.
        most = (sides.max(axis=0) if number else sides.sum(axis=0)) * 2 * LIMIT + np.abs(
            biases
        ) * ONE
        assert most.max() * 2**network.WEIGHT_BITS < 2**31
