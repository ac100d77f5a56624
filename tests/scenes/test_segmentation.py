"""What counts as a scene, and what does not."""

import numpy as np
import pytest

from rpca_video.scenes import segmentation, survey
from rpca_video.scenes.segmentation import SceneSearch
from rpca_video.steps import Task
from rpca_video.video import array_source
from tests.scenes.footage import WIDTH, pan, place, tour, with_square


def find(frames, wanted=None):
    source = array_source(frames)
    search = SceneSearch(Task(source), wanted)
    list(search.watch(source.frames()))
    scenes = search.conclude()
    labels = [each.scene for each in scenes.segments for _ in range(each.start, each.stop)]
    return labels, scenes.warnings


@pytest.mark.parametrize(
    "segments",
    [
        [(1, 61), (2, 47)],
        [(1, 50), (2, 25), (1, 53), (3, 70), (2, 40)],
        [(1, 25), (2, 100), (3, 25)],
        [(number, 30) for number in [*range(1, 13), *range(1, 13)]],
    ],
)
def test_cuts_are_found_to_the_frame_and_a_view_keeps_its_number(segments):
    frames, _, labels = tour(*segments)
    assert find(frames) == (labels, [])


@pytest.mark.parametrize("form", [lambda f: f[..., 1], lambda f: f * np.uint16(16), np.float32])
def test_grey_deep_and_real_samples_give_the_same_scenes(form):
    frames, _, labels = tour((1, 40), (2, 30))
    assert find(form(frames))[0] == labels


def test_a_brief_view_outlasts_a_full_sample(monkeypatch):
    monkeypatch.setattr(survey, "CAPACITY", 6)
    frames, _, labels = tour((1, 100), (2, 25), (1, 500), (3, 30))
    assert find(frames)[0] == labels


def test_infrared_is_another_scene():
    day = place(1)
    night = np.repeat(day.mean(axis=2, keepdims=True), 3, axis=2) * 0.7
    assert find(with_square([day] * 55 + [night] * 50)[0])[0] == [1] * 55 + [2] * 50


def test_a_lamp_with_hard_shadows_is_another_scene():
    room = place(1)
    lit = room * np.where(place(2)[..., :1] > 120, 1.3, 0.6)
    labels, _ = find(with_square([room] * 55 + [lit] * 50 + [room] * 40)[0])
    assert labels == [1] * 55 + [2] * 50 + [1] * 40


def test_a_camera_that_turns_to_another_preset_gives_two_scenes():
    labels, _ = find(pan([0] * 80 + list(range(0, 120, 4)) + [120] * 90))
    assert labels[:80] == [1] * 80
    assert labels[110:] == [2] * 90
    assert labels == sorted(labels)


def lorry():
    road, side = place(1), place(2, 3 * WIDTH)
    backgrounds = np.array([road] * 200)
    for step, background in enumerate(backgrounds[60:]):
        columns = np.arange(WIDTH) + 3 * WIDTH - 5 * step
        covered = (columns >= 0) & (columns < 3 * WIDTH)
        background[:, covered] = side[:, columns[covered]]
    return with_square(backgrounds)[0]


def lingerer():
    backgrounds = np.array([place(1)] * 200)
    for step, background in enumerate(backgrounds[50:]):
        width = min(2 * step, 60)
        background[:, :width] = place(2)[:, 60 - width : 60]
    return with_square(backgrounds)[0]


def flash():
    frames = tour((1, 100))[0]
    frames[48] = 255
    return frames


ONE_VIEW = {
    "lorry": lorry,
    "lingerer": lingerer,
    "flash": flash,
    "drift": lambda: with_square([place(1) * gain for gain in np.linspace(1.2, 0.3, 150)])[0],
    "exposure step": lambda: with_square([place(1)] * 60 + [place(1) * 0.5] * 60)[0],
    "shake": lambda: pan(np.random.default_rng(0).integers(0, 6, 200).tolist()),
    "identical": lambda: np.array([place(1)] * 60),
    "black": lambda: np.zeros((60, 8, 8), np.uint8),
    "too short": lambda: tour((1, 2), (2, 2))[0],
    "one pixel": lambda: np.arange(60, dtype=np.uint8).reshape(60, 1, 1),
}


@pytest.mark.parametrize("name", ONE_VIEW)
def test_one_view_is_one_scene(name):
    frames = ONE_VIEW[name]()
    assert find(frames) == ([1] * len(frames), [])


@pytest.mark.parametrize("speed", [0.1, 0.2, 0.3, 0.5, 1, 3, 10])
def test_a_steady_pan_is_one_scene(speed):
    assert set(find(pan([int(speed * index) for index in range(300)]))[0]) == {1}


def test_a_given_number_splits_a_view_or_joins_views():
    before, after = place(1), place(1)
    after[:, :20] = place(2)[:, :20]
    frames = with_square([before] * 60 + [after] * 60)[0]
    assert set(find(frames)[0]) == {1}
    assert find(frames, 2) == ([1] * 60 + [2] * 60, [])

    frames = tour((1, 40), (2, 40), (3, 40))[0]
    assert set(find(frames, 1)[0]) == {1}
    labels = np.reshape(find(frames, 2)[0], (3, 40))
    assert labels.max() == 2
    assert (labels == labels[:, :1]).all()


def test_scenes_that_are_not_there_are_not_made_up():
    labels, [warning] = find(ONE_VIEW["identical"](), 3)
    assert set(labels) == {1}
    assert "only 1 of the 3 scenes" in warning


def test_views_beyond_the_limit_share_scenes(monkeypatch):
    monkeypatch.setattr(segmentation, "MAX_SCENES", 3)
    labels, [warning] = find(tour(*((number, 30) for number in range(5)))[0])
    assert max(labels) == 3
    assert "more than 3 views" in warning
