"""The synthetic scene is repeatable, hard in the stated ways, and its truth is true."""

import cv2
import numpy as np
import pytest

from rpca_video.errors import OptionError
from rpca_video.options import SYNTH_TROUBLES
from rpca_video.synth import TroubledScene, make_scene, write_scene
from rpca_video.synth.scene import NOISE_LEVELS
from rpca_video.video import open_source
from tests.video.clips import read

SMALL = {"width": 160, "height": 90}


@pytest.fixture(scope="module")
def scene():
    return make_scene(**SMALL, frames=200)


def test_a_seed_gives_the_same_frames_in_any_order(scene):
    again = make_scene(**SMALL, frames=200)
    assert (again[9].frame != scene[2].frame).any()
    np.testing.assert_array_equal(again[2].frame, scene[2].frame)
    other = make_scene(**SMALL, frames=200, seed=1)
    assert np.abs(other[2].background.astype(int) - scene[2].background).mean() > 10


def test_a_frame_is_its_background_plus_noise_shadows_and_masked_actors(scene):
    frame, background, mask = scene[80]
    change = frame.astype(float) - background
    assert change[:30].std() == pytest.approx(NOISE_LEVELS, rel=0.1)
    assert 0.03 < mask.mean() < 0.2
    assert np.abs(change[mask]).mean() > 30
    away = cv2.dilate(mask.astype(np.uint8), np.ones((3, 3))) == 0
    brightness = change.mean(axis=2)[away]
    assert brightness.max() < 3 * NOISE_LEVELS
    assert (brightness < -20).sum() > 40


def test_the_van_stops_for_a_quarter_of_the_clip_and_then_leaves(scene):
    covered = [scene[index].mask[70, 72:80].all() for index in (0, 62, 80, 100, 114, 180)]
    assert covered == [False, True, True, True, True, False]


def test_a_cloud_dims_the_light_and_passes(scene):
    before, during, after = (scene[index].background.mean() for index in (0, 145, 199))
    assert during < 0.85 * before
    assert after == before


def test_shake_moves_the_background_within_its_bound():
    steady = make_scene(**SMALL)[0].background[..., 1].astype(np.float32)
    shaken = make_scene(**SMALL, shake=3)
    views = [shaken[index].background[..., 1].astype(np.float32) for index in range(0, 30, 4)]
    assert 1 < np.abs([cv2.phaseCorrelate(steady, view)[0] for view in views]).max() <= 3.2


def test_the_files_hold_the_clip_and_its_exact_truth(tmp_path):
    settings = {"width": 48, "height": 64, "frames": 5, "seed": 2, "shake": 1}
    paths = write_scene(tmp_path / "new", **settings)
    assert [path.name for path in paths] == ["clip.mp4", "background.mkv", "mask.mkv"]
    assert set((tmp_path / "new").iterdir()) == set(paths)
    clip, backgrounds, masks = (read(open_source(path)) for path in paths)
    frames, true_backgrounds, true_masks = map(np.stack, zip(*make_scene(**settings), strict=True))
    assert np.abs(clip.astype(int) - frames).mean() < 12
    np.testing.assert_array_equal(backgrounds, true_backgrounds)
    np.testing.assert_array_equal(masks, true_masks * 255)


@pytest.mark.parametrize(
    "setting",
    [{"width": 0}, {"width": 33}, {"height": 10**6}, {"frames": 0}, {"seed": -1}, {"shake": -1}],
    ids=str,
)
def test_senseless_settings_are_refused_and_nothing_is_written(tmp_path, setting):
    with pytest.raises(OptionError, match=next(iter(setting))):
        write_scene(tmp_path / "new", **SMALL | setting)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("trouble", SYNTH_TROUBLES)
def test_each_trouble_changes_the_scene_and_repeats_with_its_seed(trouble):
    def frames(*troubles):
        return np.array(
            [each.frame for each in TroubledScene((48, 64), 12, 3, troubles, figures=0)]
        )

    np.testing.assert_array_equal(frames(trouble), frames(trouble))
    assert np.abs(frames(trouble) - frames().astype(int)).max() > 10
