"""Mattes of composites whose alpha and colours are known."""

import cv2
import numpy as np
import pytest

from rpca_video.foreground.matting import matte
from rpca_video.frames import UINT8, Layout

SIZE = 120, 160
RGB = Layout("rgb", 160, 120, UINT8)
BLUE = np.array([30.0, 50, 170])
RANDOM = np.random.default_rng(0)
FLOOR = [190, 130, 70] + 60 * cv2.GaussianBlur(RANDOM.normal(size=SIZE), (0, 0), 2)[..., None]
NOISE = RANDOM.normal(0, 2, (*SIZE, 3))


def disc(x=80, y=60, radius=35):
    rows, columns = np.indices(SIZE)
    return (radius + 0.5 - np.hypot(columns - x, rows - y)).clip(0, 1)


def composite(alpha, behind=FLOOR, colour=BLUE):
    frame = behind + alpha[..., None] * (colour - behind) + NOISE
    return frame.round().astype(np.uint8), FLOOR.round().astype(np.uint8)


@pytest.mark.parametrize("threshold", [0.15, 0.5])
@pytest.mark.parametrize(
    "alpha", [disc(), cv2.GaussianBlur(disc(), (0, 0), 2.5), cv2.blur(disc(), (15, 1))]
)
def test_alpha_and_the_object_s_own_colour_are_found(alpha, threshold):
    *colour, found = matte(*composite(alpha), alpha > threshold, RGB)
    edge = (alpha > 0.02) & (alpha < 0.98)
    assert np.abs(found / 255 - alpha)[edge].mean() < 0.05
    assert np.abs(found / 255 - alpha)[~edge].max() < 0.15
    assert np.abs(np.dstack(colour) - BLUE)[edge & (alpha > 0.3)].mean() < 8
    assert not np.dstack(colour)[found == 0].any()


@pytest.mark.parametrize("error", [-2, 3])
def test_a_mask_that_is_off_leaves_no_halo_and_cuts_nothing(error):
    found = matte(*composite(disc()), disc(radius=35 + error) > 0.5, RGB)[3]
    assert np.abs(found / 255 - disc()).max() < 0.25


def test_a_shadow_in_the_mask_is_left_out():
    puddle = cv2.GaussianBlur(disc(110, 85, 25), (0, 0), 2)
    frame, background = composite(disc(), FLOOR * (1 - 0.4 * puddle[..., None]))
    found = matte(frame, background, np.maximum(disc(), puddle) > 0.5, RGB)[3]
    assert np.abs(found / 255 - disc()).sum() < 0.03 * puddle.sum()


def test_shading_within_a_sharp_object_stays_opaque_and_as_it_is():
    shade = np.hypot(*(np.indices(SIZE) - np.array([60, 80])[:, None, None])).clip(15, 35)
    colour = BLUE + (FLOOR.mean(axis=(0, 1)) - BLUE) * (shade[..., None] - 15) / 40
    frame, background = composite(disc(), colour=colour)
    *colours, found = matte(frame, background, disc() > 0.5, RGB)
    inside = disc(radius=31) == 1
    assert (found[inside] == 255).all()
    assert np.array_equal(np.dstack(colours)[inside], frame[inside])


@pytest.mark.parametrize(("dtype", "white", "opaque"), [("u2", 4095, 65535), ("f4", 1, 1)])
def test_gray_of_any_depth(dtype, white, opaque):
    alpha = cv2.GaussianBlur(disc(), (0, 0), 2)
    pictures = [(each[..., 0] * (white / 255)).astype(dtype) for each in composite(alpha)]
    layout = Layout("gray", 160, 120, np.dtype(dtype), 0, white)
    _, found = matte(*pictures, alpha > 0.3, layout)
    assert np.abs(found / opaque - alpha).mean() < 0.005


@pytest.mark.parametrize(
    "alpha", [np.zeros(SIZE), np.ones(SIZE), disc(0, 0), disc(radius=0.5), disc(radius=2)]
)
def test_masks_with_little_or_no_outline(alpha):
    found = matte(*composite(alpha), alpha > 0.5, RGB)[3]
    assert np.abs(found / 255 - alpha).max() < 0.3
