import cv2
import numpy as np
import pytest
from scipy.signal import correlate

from rpca_video.foreground import network
from rpca_video.foreground.cues import CUES, OUTLINE_CUES, Cues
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
    features = np.pad(features, [(0, 0), *((0, max(32 - n, 0)) for n in features.shape[1:])])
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
    features[-1, : len(prior), : prior.shape[1]] += prior
    _, height, width = outline.shape
    bias, *weights = (cv2.resize(each, None, fx=2, fy=2)[:height, :width] for each in features)
    return bias + (weights * outline).sum(axis=0)


@pytest.mark.parametrize("shape", [(1, 300), (300, 1), (16, 16), (45, 67), (80, 131)])
def test_the_kernels_are_a_u_net(shape):
    random = np.random.default_rng(0)
    features = random.random((len(CUES) + len(CONTEXT), *((side + 1) // 2 for side in shape)), "f")
    outline = random.random((OUTLINE_CUES, *shape), "f")
    prior = random.random(features.shape[1:], "f")
    odds = network.log_odds(Cues(outline, np.pad(features, [(0, 0), (1, 1), (1, 1)]), prior))
    np.testing.assert_allclose(odds, reference(features, outline, prior), atol=2e-3)
