"""A camera that pans, zooms and rolls, with no option."""

import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.methods import diagnostics
from rpca_video.methods.offline import OfflineMethod
from rpca_video.options import SeparationOptions
from rpca_video.scenes.camera_path import MAX_AREA, CameraPath
from rpca_video.steps import Task
from rpca_video.synth.textures import fractal_noise
from rpca_video.video import array_source
from tests.footage import f_measure, film, record

HEIGHT, WIDTH = 120, 160


def landscape(seed=0, shape=(260, 700)):
    random = np.random.default_rng(seed)
    texture = 120 + 22 * fractal_noise(random, shape, 36) + 9 * fractal_noise(random, shape, 6)
    return np.dstack([texture * tint for tint in (0.9, 1, 0.8)]).astype(np.float32)


def views(moves, seed=0):
    """Each move is the x of the view's middle, its zoom and its roll in degrees."""
    world, seen = landscape(seed), []
    for x, zoom, roll in moves:
        warp = cv2.getRotationMatrix2D((float(x), 130), roll, zoom)
        warp[:, 2] += WIDTH / 2 - x, HEIGHT / 2 - 130
        seen.append(cv2.warpAffine(world, warp, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC))
    return np.array(seen)


def pan(lefts, seed=0):
    return views([(100 + left, 1, 0) for left in lefts], seed)


def with_walker(backgrounds):
    return film(backgrounds, [10 + abs(3 * t % 240 - 120) for t in range(len(backgrounds))])


MOVES = {
    "slow pan": [(100 + 0.6 * t, 1, 0) for t in range(70)],
    "fast pan": [(100 + 7 * t, 1, 0) for t in range(70)],
    "zoom": [(300, 0.7 * 1.012**t, 0) for t in range(70)],
    "hand": [(300 + 9 * np.sin(t / 4), 1, 5 * np.sin(t / 7)) for t in range(70)],
    "rest, move, rest": [(100 + 6 * np.clip(t - 40, 0, 30), 1, 0) for t in range(110)],
    "long rest, then a move": [(100 + 5 * max(t - 70, 0), 1, 0) for t in range(95)],
}


@pytest.mark.parametrize("name", MOVES)
def test_masks_and_backgrounds_follow_the_camera_to_the_edges(name):
    backgrounds = views(MOVES[name])
    frames, masks = with_walker(backgrounds)
    result = rv.separate(record(frames))
    errors = np.abs(result.background - backgrounds).mean(axis=3)
    assert f_measure(result.mask, masks) > 0.93
    assert errors.mean() < 2
    assert errors[..., [0, -1]].mean() < 3
    assert result.report["warnings"] == []


def test_a_large_subject_that_the_camera_follows_is_not_the_background():
    frames = pan(range(0, 300, 5))
    frames[:, 22:98, 45:115] = landscape(5)[:76, :70, ::-1] * (1.7, 0.6, 0.5)
    masks = np.zeros(frames.shape[:3], bool)
    masks[:, 22:98, 45:115] = True
    assert f_measure(rv.separate(record(frames)).mask, masks) > 0.9


def test_each_moving_shot_gets_its_own_background():
    backgrounds = np.concatenate([pan(range(40)), pan(range(400, 80, -8), seed=1)])
    frames, masks = with_walker(backgrounds)
    result = rv.separate(record(frames))
    assert f_measure(result.mask, masks) > 0.93
    assert np.abs(result.background - backgrounds).mean(axis=(1, 2, 3)).max() < 3


def test_black_bars_do_not_hold_the_camera_still():
    frames, masks = with_walker(pan(range(50)))
    bars = (0, 0), (0, 0), (40, 40)
    result = rv.separate(np.pad(record(frames), (*bars, (0, 0))))
    assert f_measure(result.mask, np.pad(masks, bars)) > 0.93


def test_the_panorama_is_all_that_was_seen_without_the_walker():
    frames, _ = with_walker(pan(range(0, 402, 6)))
    method = OfflineMethod(Task(array_source(record(frames))), SeparationOptions())
    list(method.steps())
    panorama, truth = method.summary().panorama, landscape()[70:190, 20:576]
    assert panorama.shape == pytest.approx(truth.shape, abs=6)
    differences = cv2.matchTemplate(panorama.astype("f"), truth[6:-6, 6:-6], cv2.TM_SQDIFF)
    assert np.sqrt(differences.min() / truth.size) < 6


def test_canvases_stay_small_through_three_full_circles():
    lens = np.array([[200, 0, WIDTH / 2], [0, 200, HEIGHT / 2], [0, 0, 1]])
    turn = lens @ cv2.Rodrigues(np.array([0, np.radians(2), 0]))[0] @ np.linalg.inv(lens)
    path = CameraPath([None, *[turn] * 539], (HEIGHT, WIDTH))
    plans = list(path.canvases(range(540), 6000, 48))
    assert [index for plan in plans for index in plan.frames] == list(range(540))
    assert max(np.prod(plan.canvas.shape) for plan in plans) < 1.1 * MAX_AREA * HEIGHT * WIDTH


def test_the_online_method_follows_a_slow_pan():
    backgrounds = pan(np.arange(150) * 0.8)
    frames, masks = with_walker(backgrounds)
    result = rv.separate(record(frames), "online")
    assert f_measure(result.mask[30:], masks[30:]) > 0.85
    assert np.abs(result.background - backgrounds)[30:].mean() < 2.5


def test_a_featureless_stretch_is_named_with_its_times_and_left_unmarked():
    frames = pan(range(0, 360, 4))
    frames[30:60] = 200
    result = rv.separate(record(frames), fps=10)
    assert result.report["warnings"] == [f"from 3.0 s to 5.9 s: {diagnostics.CAMERA_LOST}"]
    assert not result.mask.any()


def test_a_camera_that_drives_forward_is_named():
    y, x = np.mgrid[-0.75 : 0.75 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j].astype(np.float32)
    depth, world = 1 / np.maximum(np.maximum(abs(x) / 2, abs(y)), 0.1), landscape()
    around = 130 + 60 * depth * np.where(abs(x) / 2 > abs(y), y, x)
    frames = [
        cv2.remap(world, 40 * depth + 3 * t, around, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        for t in range(50)
    ]
    [warning] = rv.separate(record(np.array(frames))).report["warnings"]
    assert warning.startswith("from ")
    assert warning.endswith(diagnostics.CAMERA_TRAVELS)


@pytest.mark.parametrize("view", ["river", "noise"])
def test_a_fixed_camera_is_not_taken_to_move(view):
    frames = pan(range(0, 180, 3))
    frames[:, :20] = frames[0, :20]
    if view == "noise":
        frames = np.random.default_rng(0).uniform(0, 30, frames.shape)
    method = OfflineMethod(Task(array_source(record(frames))), SeparationOptions())
    list(method.steps())
    assert method.summary().panorama is None
    assert not any("camera" in line for line in method.summary().warnings)
