import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.methods import planner
from tests.footage import (
    HEIGHT,
    WIDTH,
    bad_share,
    f_measure,
    film,
    pool_of_light,
    record,
    rest,
    walk,
    wall,
)


@pytest.mark.parametrize("count", [10, 60])
def test_separates_a_walker_from_a_wall(count):
    frames, masks = film(wall(), walk(count))
    result = rv.separate(record(frames))
    assert f_measure(result.mask, masks) > 0.97
    assert np.abs(result.background - wall()).mean() < 1.5
    assert result.report["warnings"] == []


@pytest.mark.parametrize("start", [0, 0.5, 1])
def test_whoever_rests_for_most_of_the_clip_stays_foreground(start):
    frames, masks = film(wall(), rest(100, 0.8, start))
    result = rv.separate(record(frames))
    assert f_measure(result.mask, masks) > 0.97
    assert bad_share(result.plate, wall()) == 0


def test_a_scene_that_is_never_empty_gets_an_empty_plate():
    frames, masks = np.repeat(wall()[None], 60, axis=0), False
    for lane, colour in enumerate([(200, 40, 30), (30, 30, 40), (240, 240, 90)]):
        lefts = (np.arange(60) * (3 + lane) + 30 * lane) % (WIDTH - 45)
        frames, mask = film(frames, lefts, colour, size=(22, 45), top=3 + 30 * lane)
        masks = masks | mask
    result = rv.separate(record(frames))
    assert bad_share(result.plate, wall()) < 0.002
    assert f_measure(result.mask, masks) > 0.95


LIGHTS = {
    "exposure": lambda t: 0.9 + 0.35 * np.sin(9 * t),
    "lamp": lambda t: 0.5 + (t > 0.5) * pool_of_light((50, 40), 45) * [0.8, 0.7, 0.5],
    "reading lamp": lambda t: 0.7 + (t > 0.4) * 0.5 * pool_of_light((30, 15), 20),
    "cloud": lambda t: 1 - 0.45 * pool_of_light((240 * t - 60, 45), 50),
}


@pytest.mark.parametrize("name", LIGHTS)
def test_a_change_of_light_is_background(name):
    frames, masks = film(wall(), walk(60))
    light = np.array([np.broadcast_to(LIGHTS[name](t / 60), wall().shape) for t in range(60)])
    result = rv.separate(record(frames * light))
    assert f_measure(result.mask, masks) > 0.95
    assert bad_share(result.background, wall() * light) < 0.01


@pytest.mark.parametrize("depth", [0.75, 0.45])
def test_a_shadow_is_background(depth):
    frames, masks = film(wall(), walk(60), size=(30, 18), top=10)
    _, shadows = film(wall(), walk(60), size=(42, 24), top=40)
    shade = np.array([cv2.blur(shadow.astype(np.float32), (5, 5)) for shadow in shadows]) * ~masks
    result = rv.separate(record(frames * (1 - (1 - depth) * shade[..., None])))
    assert result.mask[:, 44:78][shadows[:, 44:78]].mean() < (0.02 if depth > 0.6 else 0.3)  # Rims.
    assert result.mask[masks].mean() > 0.95


@pytest.mark.parametrize("level", [20, 90, 150, 235])
def test_a_plain_grey_animal_on_a_plain_floor_is_no_shadow(level):
    floor = np.full((HEIGHT, WIDTH, 3), 190, np.float32)
    frames, masks = film(floor, walk(50), colour=level, size=(40, 22))
    assert f_measure(rv.separate(record(frames)[..., 0]).mask, masks) > 0.95


def test_ripples_are_background():
    rng = np.random.default_rng(1)
    ripples = np.array([cv2.blur(rng.normal(0, 55, (HEIGHT, WIDTH)), (5, 2)) for _ in range(60)])
    ripples[:, :40] = 0
    frames, masks = film(wall() + ripples[..., None], walk(60))
    assert f_measure(rv.separate(record(frames)).mask, masks) > 0.93


def test_follows_a_shaking_camera():
    shifts = np.random.default_rng(2).integers(0, 7, (60, 2))
    wide = wall(height=HEIGHT + 6, width=WIDTH + 6)
    views = np.array([wide[y : y + HEIGHT, x : x + WIDTH] for y, x in shifts])
    frames, masks = film(views, walk(60))
    result = rv.separate(record(frames))
    assert f_measure(result.mask, masks) > 0.95
    assert np.abs(result.background - views)[:, 6:-6, 6:-6].mean() < 2
    assert result.report["warnings"] == []


def test_moved_furniture_joins_the_background_and_a_long_rest_does_not():
    chair = {"colour": (20, 40, 120), "size": (16, 20), "top": 70}
    room, _ = film(wall(), [10] * 50 + [80] * 50, **chair)
    frames, masks = film(room, rest(100, 0.6, 0.5), top=10)
    result = rv.separate(record(frames), fps=1)
    settled = np.r_[0:45, 55:100]
    assert f_measure(result.mask[settled], masks[settled]) > 0.97
    assert bad_share(result.background[settled], room[settled]) < 0.002


def test_a_long_clip_follows_drift_part_by_part_and_keeps_a_sleeper(monkeypatch):
    monkeypatch.setattr(planner, "INTERVAL_FRAMES", 50)
    share = np.linspace(0, 0.6, 200, dtype=np.float32)[:, None, None, None]
    drifting = wall(0) * (1 - share) + wall(1) * share
    frames, masks = film(drifting, rest(200, 0.7, 0.5))
    result = rv.separate(record(frames))
    assert f_measure(result.mask, masks) > 0.96
    assert bad_share(result.background, drifting) < 0.005


def test_finds_an_insect_in_a_large_frame_at_full_resolution():
    floor = np.full((720, 1280, 3), 150, np.float32)[..., :1]
    frames, masks = film(floor, 100 + 37 * np.arange(12), colour=40, size=(9, 9), top=301)
    assert f_measure(rv.separate(record(frames, 1)[..., 0]).mask, masks) > 0.85


@pytest.mark.parametrize("shape", [(361, 643), (600, 801)])
def test_a_large_background_keeps_its_detail(shape):
    scene = wall(0, *shape)
    frames, masks = film(scene, 20 + 45 * np.arange(12), size=(150, 70), top=101)
    gains = np.linspace(0.8, 1.1, 12, dtype=np.float32)[:, None, None, None]
    result = rv.separate(record(frames * gains))
    assert f_measure(result.mask, masks) > 0.98
    assert np.abs(result.background - scene * gains).mean() < 1.2


def test_depth_does_not_change_the_mask():
    frames = record(film(wall(), rest(40, 0.5, 0.5))[0])
    copies = [np.rint(frames * (4095 / 255)).astype(np.uint16), frames / np.float32(255)]
    expected = rv.separate(frames).mask
    assert all(f_measure(rv.separate(copy).mask, expected) > 0.998 for copy in copies)


@pytest.mark.parametrize("noise", [0, 2, 12])
def test_nothing_moving_gives_an_empty_mask(noise):
    frames, _ = film(wall(), [None] * 30)
    result = rv.separate(record(frames, noise))
    assert not result.mask.any()
    assert result.report["warnings"] == []


@pytest.mark.parametrize("method", ["auto", "online", "alm"])
@pytest.mark.parametrize("value", [0, 90, 255])
@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 2, 50, 3), (12, 48, 64), (12, 45, 3, 3)])
def test_a_constant_clip_of_any_shape_is_all_background(method, value, shape):
    result = rv.separate(np.full(shape, value, np.uint8), method)
    assert not result.mask.any()
    np.testing.assert_allclose(result.background, value, atol=0.01)


@pytest.mark.parametrize("method", ["auto", "online", "alm"])
@pytest.mark.parametrize("fault", ["pedestal", "hot pixel", "sentinel"])
def test_a_pedestal_or_a_faulty_pixel_does_not_hide_objects(method, fault):
    frames, masks = film(wall(), [None] * 8 + list(np.resize(walk(12), 36)))
    counts = record(frames)[..., 1].astype(np.uint16) * 4
    if fault == "pedestal":
        counts += 29_000
    elif fault == "hot pixel":
        counts[:, 5, 5] = 65_535
    else:
        counts = counts / np.float32(1023)
        counts[:, 5, 5] = -9999
    assert f_measure(rv.separate(counts, method).mask, masks) > 0.9


def test_a_shadow_that_comes_with_the_sun_is_background():
    sunny = wall() * 1.3
    sunny[70:85, 30:70] *= 0.55
    frames, masks = film(np.array([wall()] * 25 + [sunny] * 35), walk(60))
    result = rv.separate(record(frames), scenes=1)
    assert f_measure(result.mask, masks) > 0.95
    assert bad_share(result.background[25:], sunny.clip(0, 255)) < 0.005


def test_sensitivity_moves_the_threshold():
    frames, masks = film(wall(), walk(40), top=2)
    _, faint = film(wall(), walk(40)[::-1], top=50)
    clip = record(frames + 14 * faint[..., None])
    dull, keen = (rv.separate(clip, sensitivity=value).mask for value in (0.7, 3))
    assert dull[faint].mean() < 0.1 < 0.9 < keen[faint].mean()
    assert dull[masks].mean() > 0.95


def test_a_known_background_uncovers_what_never_moves():
    frames, masks = film(wall(), [40] * 20)
    result = rv.separate(record(frames * 0.9), background=record(wall()[None])[0])
    assert f_measure(result.mask, masks) > 0.97


def test_a_covered_view_is_named():
    frames, _ = film(wall(), [0, 20] * 10, size=(62, 100), top=5)
    warnings = rv.separate(record(frames), background=record(wall()[None])[0]).report["warnings"]
    assert any("much of the view" in line for line in warnings)
