"""`clean`, given a background and a mask, against the scene that was drawn."""

import cv2
import numpy as np
import pytest

from rpca_video.frames import UINT8, Layout
from rpca_video.output.clean import Cleaner

SIZE = 150, 250  # No whole number of tiles.
GRAY = Layout("gray", 250, 150, UINT8)
ROWS, COLUMNS = np.indices(SIZE)
PLATE = 140 + 100 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=SIZE), (0, 0), 1.5)
BODY = (abs(COLUMNS - 110) < 25) & (abs(ROWS - 60) < 40)
NOBODY = np.zeros(SIZE, bool)


def patch(x, y, blur=4):
    return cv2.GaussianBlur(1.0 * ((abs(COLUMNS - x) < 30) & (abs(ROWS - y) < 12)), (0, 0), blur)


def film(scenes, masks, noise=3, grain_size=0.1, seed=1):
    """Return the frames, and the same cleaned against `PLATE`."""
    random, cleaner, frames = np.random.default_rng(seed), Cleaner(GRAY), []
    for scene in scenes:
        grain = cv2.GaussianBlur(random.normal(size=SIZE), (0, 0), grain_size)
        frames.append((scene + noise * grain / grain.std()).round().clip(0, 255).astype(np.uint8))
    plate = PLATE.round().astype(np.uint8)
    cleaned = [cleaner.clean(frame, plate, mask) for frame, mask in zip(frames, masks, strict=True)]
    return np.array(frames), np.array(cleaned)


def depth(cleaned, truth=PLATE):
    return np.abs(cv2.GaussianBlur(cleaned - truth, (0, 0), 4)).max()


@pytest.mark.parametrize(
    "light",
    [
        -0.4 * patch(150, 105),
        -0.05 * patch(150, 105, 8),
        -0.3 * patch(200, 125),
        patch(40, 125) / 4,
    ],
    ids=["shadow", "faint shadow", "shadow apart", "reflection apart"],
)
def test_an_object_goes_with_its_light_however_long_it_rests(light):
    scenes = 5 * [PLATE] + 100 * [np.where(BODY, 30, PLATE * (1 + light))]
    frames, cleaned = film(scenes, 5 * [NOBODY] + 100 * [BODY])
    assert max(depth(cleaned[5]), depth(cleaned[-1])) < 3
    assert np.array_equal(cleaned[:5], frames[:5])
    assert np.array_equal(cleaned[:, :60, 170:], frames[:, :60, 170:])


def test_a_shadow_goes_before_its_object_is_in_view():
    _, cleaned = film([PLATE, PLATE * (1 - 0.3 * patch(10, 100))], 2 * [NOBODY])
    assert depth(cleaned[1]) < 3


def test_a_frame_that_the_mask_misses_is_cleaned_too():
    _, cleaned = film(3 * [np.where(BODY, 250, PLATE)], [BODY, NOBODY, BODY])
    assert depth(cleaned[1]) < 3


@pytest.mark.parametrize("grain_size", [0.1, 1.0])
def test_the_patch_has_the_grain_of_its_surroundings(grain_size):
    frames, cleaned = film(10 * [np.where(BODY, 30, PLATE)], 10 * [BODY], 4, grain_size)
    seam = (cleaned != frames).any(axis=0) & ~BODY
    for axis in 0, 1, 2:  # From frame to frame, and between neighbours.
        found, true = (np.gradient(each - PLATE, axis=axis) for each in (cleaned, frames))
        for place in BODY, seam:
            assert found[:, place].std() == pytest.approx(true[:, :, 170:].std(), rel=0.15)


def test_grain_that_stands_still_does_not_flicker_in_the_patch():
    frozen = PLATE + np.random.default_rng(2).normal(0, 3, SIZE)
    _, cleaned = film(4 * [np.where(BODY, 30, frozen)], 4 * [BODY], noise=0)
    assert (cleaned[-1] - PLATE)[BODY].std() == pytest.approx(3, rel=0.2)
    assert np.array_equal(cleaned[-1], cleaned[-2])


@pytest.mark.parametrize(
    "scene",
    [
        PLATE + 4 + COLUMNS / 100,
        cv2.GaussianBlur(PLATE, (0, 0), 2),
        cv2.blur(PLATE, (7, 1)),
        (PLATE + np.roll(PLATE, 1, axis=0)) / 2,
    ],
    ids=["light", "focus", "motion blur", "half a pixel off"],
)
def test_the_patch_follows_the_frame_where_the_background_does_not(scene):
    frames, cleaned = film([np.where(BODY, 30, scene)], [BODY], noise=1)
    assert np.sqrt(np.mean((cleaned[0] - scene)[BODY] ** 2)) < 0.6 * abs(PLATE - scene)[BODY].mean()
    assert np.array_equal(cleaned[..., 170:], frames[..., 170:])


def test_leaves_next_to_an_object_are_left_alone():
    random = np.random.default_rng(3)
    leaves = [cv2.resize(random.normal(0, 12, (15, 25)), SIZE[::-1]) for _ in range(80)]
    scenes = [np.where(BODY, 30, PLATE + each * (COLUMNS > 135) * (ROWS < 70)) for each in leaves]
    frames, cleaned = film(scenes, 80 * [BODY])
    assert np.mean(cleaned[-10:, :70, 180:] != frames[-10:, :70, 180:]) < 0.15


@pytest.mark.parametrize(("shape", "dtype"), [((2, 2), "u2"), ((9, 11, 3), "u1"), ((40, 50), "f4")])
def test_a_frame_that_is_all_object_becomes_the_background(shape, dtype):
    layout = Layout("rgb" if len(shape) == 3 else "gray", shape[1], shape[0], np.dtype(dtype))
    frame, background = np.full(shape, 9, dtype), np.full(shape, 200, dtype)
    assert np.allclose(Cleaner(layout).clean(frame, background, np.ones(shape[:2], bool)), 200)
