"""The filter is given true masks and backgrounds, so that only its own decisions are tested."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.frames import UINT8, Frame, Layout
from rpca_video.methods.absorption import Absorber
from rpca_video.steps import Step
from tests import footage
from tests.application import read_images, read_report, write_video

COUNT, SECONDS = 40, 10  # At one frame a second.
RED, BLUE = (200, 40, 30), (20, 30, 60)
WALL = footage.wall()
BAG = np.s_[40:60, 50:80]


def draw(frames, masks, index, colour=RED):
    frames[index], masks[index] = colour, True


def bag(first=5):
    """Frames and masks of a bag that lies there from a frame on."""
    frames, masks = footage.film(WALL, [None] * COUNT)
    draw(frames, masks, (slice(first, None), *BAG))
    return frames, masks


def add_walker(frames, masks, lefts, first, rows=slice(30, 66), width=12):
    """Draw someone from a frame on, and return their masks."""
    own = np.zeros_like(masks)
    for number, left in enumerate(lefts, first):
        draw(frames, own, np.s_[number, rows, left : left + width], BLUE)
    masks |= own
    return own


def absorb(frames, masks, gains=(1,) * COUNT, scenes=(1,) * COUNT):
    """Return the filter's masks and backgrounds."""
    gains = np.float32(gains).reshape(-1, 1, 1, 1)
    pictures, walls = footage.record(frames * gains), footage.record(WALL * gains, 0)
    absorber = Absorber(Layout("rgb", footage.WIDTH, footage.HEIGHT, UINT8), SECONDS)
    steps = [
        absorber.update(Step(Frame(n, Fraction(n), pictures[n].copy), walls[n], mask, scene=scene))
        for n, (mask, scene) in enumerate(zip(masks, scenes, strict=True))
    ]
    return np.array([step.mask for step in steps]), np.array([step.background for step in steps])


def test_a_still_thing_becomes_background_on_time_whatever_the_exposure():
    frames, masks = bag()
    gains = 1 + 0.25 * np.sin(np.arange(COUNT))

    found, backgrounds = absorb(frames, masks, gains)

    np.testing.assert_array_equal(found[:15], masks[:15])
    assert not found[15:].any()
    assert footage.bad_share(backgrounds[14], WALL * gains[14]) == 0
    assert footage.bad_share(backgrounds[15], frames[15] * gains[15]) == 0


@pytest.mark.parametrize("shift", [1, 25])
def test_it_is_foreground_again_as_soon_as_it_moves(shift):
    frames, masks = bag()
    frames[20:], masks[20:] = WALL, False
    draw(frames, masks, np.s_[20:, 40:60, 50 + shift : 80 + shift])

    found, backgrounds = absorb(frames, masks)

    assert not found[15:20].any()
    np.testing.assert_array_equal(found[20:30], masks[20:30])
    assert footage.bad_share(backgrounds[20], WALL) == 0
    assert not found[30:].any()


@pytest.mark.parametrize("size", [{}, {"rows": slice(46, 52), "width": 8}], ids=["large", "small"])
def test_what_passes_in_front_neither_restarts_the_time_nor_brings_it_back(size):
    frames, masks = bag()
    walker = add_walker(frames, masks, range(28, 100, 9), 6, **size)
    walker |= add_walker(frames, masks, range(10, 105, 5), 18, **size)

    found, backgrounds = absorb(frames, masks)

    np.testing.assert_array_equal(found[15:], walker[15:])
    assert footage.bad_share(backgrounds[15:], frames[15]) == 0


def test_it_is_absorbed_while_a_visitor_touches_it():
    frames, masks = bag()
    visitor = add_walker(frames, masks, [22, 30, 38], 6)
    for number in range(9, COUNT):
        visitor |= add_walker(frames, masks, [38], number, slice(30 + number % 3, 66))

    np.testing.assert_array_equal(absorb(frames, masks)[0][15:], visitor[15:])


@pytest.mark.parametrize("limb", [np.s_[45:50, 60:65], np.s_[49:51, 80:90]], ids=["in", "out"])
def test_a_sleeper_that_stirs_stays_whole_though_it_returns_to_its_pose(limb):
    frames, masks = bag()
    draw(frames, masks, (slice(11, None, 7), *limb), BLUE)

    np.testing.assert_array_equal(absorb(frames, masks)[0], masks)


def test_still_legs_that_the_mask_cuts_off_for_a_moment_stay_with_their_body():
    frames, masks = bag()
    for number in range(5, COUNT):
        draw(frames, masks, np.s_[number, 10 + number % 2 : 40, 50:80])
    masks[17, 36:40] = False

    np.testing.assert_array_equal(absorb(frames, masks)[0], masks)


def test_a_passing_shadow_does_not_restart_the_time_of_an_absorbed_thing():
    frames, masks = bag()
    frames[20:23, 30:70, 40:60] *= 0.7

    assert not absorb(frames, masks)[0][23:].any()


def test_a_thing_is_remembered_while_another_scene_is_shown():
    frames, masks = bag()
    frames[20:25], masks[20:25] = WALL, False

    found, _ = absorb(frames, masks, scenes=[1] * 20 + [2] * 5 + [1] * 15)

    assert not found[15:].any()


@pytest.mark.parametrize(("method", "zoom"), [("auto", 1), ("online", 4)])
def test_the_command_absorbs_in_video(command, method, zoom):
    frames, masks = bag(first=25)
    video = [cv2.resize(frame, None, fx=zoom, fy=zoom) for frame in footage.record(frames)]
    clip = write_video("clip.mp4", np.array(video), crf=20)
    options = "--method", method, "--write", "mask,background", "--format", "png"

    assert command("separate", clip, "--absorb", "0.5", *options).code == 0

    found, backgrounds = (read_images(f"separated/clip/{name}") for name in ("mask", "background"))
    assert footage.f_measure(found[25:30, ::zoom, ::zoom] > 0, masks[25:30]) > 0.9
    assert not found[31:].any()
    assert footage.bad_share(backgrounds[31:, ::zoom, ::zoom], frames[31]) < 0.02
    assert read_report("separated/clip")["options"]["absorb"] == 0.5
    assert command("separate", clip, *options).code == 1  # That result is not this one.


def test_the_online_separator_absorbs_by_its_clock():
    frames = footage.record(bag(first=25)[0])
    with rv.OnlineSeparator(absorb=2, fps=3) as separator:
        masks = np.array([separator.update(frame).mask for frame in frames])

    assert np.flatnonzero(masks.any(axis=(1, 2))).tolist() == list(range(25, 31))
    np.testing.assert_array_equal(rv.separate(frames, "online", absorb=2, fps=3).mask, masks)
    with pytest.raises(rv.OptionError, match="give fps"):
        rv.OnlineSeparator(absorb=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("5", "--method", "alm"), "does not apply to method alm"), (("0",), "above 0")],
)
def test_a_useless_absorb_is_a_usage_error(command, options, cause):
    done = command("separate", "clip.mp4", "--absorb", *options)

    assert done.code == 2
    assert cause in done.err
