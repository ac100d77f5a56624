"""The cues and their context, against slow and obvious versions."""

import numpy as np
import pytest

from rpca_video.foreground import cues
from rpca_video.foreground.maps import channels
from rpca_video.foreground.statistics import CONTEXT, ForegroundStats
from rpca_video.frames import PEDESTAL

CONTRAST = 60
UNIT = cues.CONTRAST_STEPS / CONTRAST


def compress(values):
    return (values / np.sqrt(1 + np.abs(values))).clip(-cues.LARGEST, cues.LARGEST)


def halved(planes):
    _, height, width = planes.shape
    even = np.pad(planes, [(0, 0), (0, height % 2), (0, width % 2)], "edge")
    return even.reshape(len(even), -1, 2, even.shape[2] // 2, 2).mean(axis=(2, 4))


def neighbours(plane, reach):
    """The pixels to the right, to the left, below and above."""
    padded = np.pad(plane, reach, "edge")
    shifts = (0, -reach), (0, reach), (-reach, 0), (reach, 0)
    return [np.roll(padded, shift, (0, 1))[reach:-reach, reach:-reach] for shift in shifts]


def gradient(plane):
    right, left, below, above = neighbours(plane, 1)
    return UNIT * np.array([right - left, below - above])


def reference(image, background, noise):
    seen, kept = image[0], background[0]
    over_noise = compress((seen - kept) / (2 * np.sqrt(noise[0])))
    over_contrast = compress(UNIT * (seen - kept))
    shade = np.minimum((seen + PEDESTAL) / (kept + PEDESTAL), 2)
    tint = np.hypot(*(image[1:] - shade * background[1:]))
    shown, expected = gradient(seen), shade * gradient(kept)
    energy = np.square([shown, expected]).sum(axis=(0, 1)) + 4 * UNIT**2 * noise[0]
    around = [kept, *neighbours(kept, 2)]
    return np.array(
        [
            np.abs(over_noise),
            np.abs(over_contrast),
            compress(2 * UNIT * tint),
            compress(tint / (2 * np.sqrt(noise[1]))),
            over_noise,
            over_contrast,
            4 * (seen - kept) / (seen + kept + 2 * PEDESTAL),
            compress(np.hypot(*(shown - expected))),
            4 * (shown * expected).sum(axis=0) / energy,
            compress(np.hypot(*shown) - np.hypot(*expected)),
            compress(UNIT * np.abs(seen - seen.clip(np.min(around, 0), np.max(around, 0)))),
            compress(np.hypot(*gradient(kept))),
            kept / 128 - 1,
        ]
    )


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (6, 7), (33, 50)])
def test_each_cue(shape):
    random = np.random.default_rng(0)
    image, background = random.random((2, 3, *shape), "f") * np.float32([[[250]], [[30]], [[30]]])
    noise = 1 + 50 * random.random((2, *shape), "f")
    expected = reference(image, background, noise)
    context = np.float32(halved(noise))
    framed = (
        np.pad(each, [(0, 0), (4, 1), (6, 3)], constant_values=9)
        for each in (image, background, noise)
    )
    box = 4, 4 + shape[0], 6, 6 + shape[1]
    outline, pooled, _ = cues.measure_cues(
        *framed, np.pad(context, [(0, 0), (2, 1), (3, 2)]), CONTRAST, box
    )
    assert len(expected) == cues.CUE_COUNT
    np.testing.assert_allclose(outline, expected[: cues.OUTLINE_CUES], atol=1e-4)
    wanted, found = np.vstack([halved(expected), context]), channels(pooled)
    padding = [(0, a - b) for a, b in zip(found.shape, wanted.shape, strict=True)]
    np.testing.assert_allclose(found, np.pad(wanted, padding), atol=7e-3)
    assert not pooled[:, [0, -1]].any()
    assert not pooled[:, :, [0, -1]].any()


def test_each_plane_of_the_context():
    random = np.random.default_rng(0)
    plate, *images = 100 * random.random((8, 3, 9, 12), "f")
    gains, variance = random.uniform(0.5, 2, 7), 9 * random.random((9, 12), "f")
    stats = ForegroundStats.of(np.array(images), plate, gains).with_noise(variance)
    differences = images - plate
    luma, light = differences[:, 0], np.log(gains) - np.log(gains).mean()
    expected = [
        np.abs(luma).mean(axis=0),
        np.sqrt(np.abs(luma)).mean(axis=0) ** 2,
        np.sqrt(np.abs(np.diff(luma, axis=0, prepend=luma[:1]))).mean(axis=0) ** 2,
        2 * np.tensordot(light, luma, 1) / 7,
        np.sqrt(variance),
        2 * np.abs(differences[:, 1:]).sum(axis=1).mean(axis=0),
    ]
    assert len(expected) == len(CONTEXT)
    peaks = np.abs(differences * [[[1]], [[2]], [[2]]]).max(axis=(1, 2, 3))
    assert stats.contrast == pytest.approx(np.quantile(peaks, 0.75) / 2, abs=0.5)
    scaled = halved(np.array(expected)) * 2 * cues.CONTRAST_STEPS / stats.contrast
    np.testing.assert_allclose(stats.context, compress(scaled), atol=1e-4)
