"""A background for each scene, and the command that lists them."""

import csv
from pathlib import Path

import numpy as np
import pytest

import rpca_video as rv
from rpca_video.methods import planner, sampling
from tests.application import read_image, read_report, run_process, write_video
from tests.footage import f_measure
from tests.scenes.footage import place, tour

FRAMES, MASKS, LABELS = tour((1, 30), (2, 70), (1, 26))


def error(picture, truth):
    return np.abs(picture.astype(float) - truth).mean()


def test_each_scene_gets_a_plate_and_the_longest_is_the_main_one(command):
    np.save("tour.npy", FRAMES)
    done = command("separate", "tour.npy", "--write", "plate")
    assert (done.code, done.err) == (0, "")
    for name, number in [("plate-1", 1), ("plate-2", 2), ("plate", 2)]:
        assert error(read_image(f"separated/tour/{name}.png"), place(number)) < 2
    rows = csv.DictReader(Path("separated/tour/frames.csv").read_text().splitlines())
    assert [int(row["scene"]) for row in rows] == LABELS
    scenes = read_report("separated/tour")["scenes"]
    assert scenes["count"] == 2
    assert scenes["ranges"][1] == {
        "scene": 2,
        "first_frame": 31,
        "last_frame": 100,
        "start": 1.2,
        "end": 4.0,
    }


def test_a_view_that_returns_reuses_its_model_even_from_disk(monkeypatch):
    calls, learn = [], planner.learn_scene
    monkeypatch.setattr(planner, "learn_scene", lambda *a: calls.append(1) or learn(*a))
    monkeypatch.setattr(sampling, "IN_MEMORY", 1)
    result = rv.separate(FRAMES)
    assert len(calls) == 2
    assert min(map(f_measure, result.mask, MASKS)) > 0.85


def test_a_long_segment_is_learned_in_intervals_from_its_own_frames(monkeypatch):
    monkeypatch.setattr(planner, "INTERVAL_FRAMES", 40)
    backgrounds = rv.separate(FRAMES).background
    assert max(error(each, place(n)) for each, n in zip(backgrounds, LABELS, strict=True)) < 3


def test_an_empty_picture_serves_only_the_scene_that_it_shows():
    frames = FRAMES.copy()
    frames[30:100, 20:40, 30:50] = 0  # Never uncovered.
    result = rv.separate(frames, background=place(2))
    assert result.mask[30:100, 22:38, 32:48].mean() > 0.995
    assert error(result.background[5], place(1)) < 2
    assert result.report["warnings"] == []
    unknown = rv.separate(frames, background=place(3))
    assert unknown.report["warnings"] == [planner.UNKNOWN_BACKGROUND]


def test_lost_frames_do_not_shift_the_scenes():
    observed = np.ones(MASKS.shape, bool)
    observed[10:13] = observed[50:52] = False
    ranges = rv.separate(FRAMES, observed=observed).report["scenes"]["ranges"]
    assert [(each["scene"], each["last_frame"]) for each in ranges] == [(1, 30), (2, 100), (1, 126)]


def test_the_command_lists_ranges_and_labels(command):
    write_video("tour.mp4", FRAMES, crf=20)
    lines = [line.split() for line in command("scenes", "tour.mp4").out.splitlines()]
    assert lines[1:] == [
        ["1", "0:00.00", "0:03.00", "1-30"],
        ["2", "0:03.00", "0:10.00", "31-100"],
        ["1", "0:10.00", "0:12.60", "101-126"],
    ]
    [found] = command("scenes", "tour.mp4", "--json").lines
    assert (found["scenes"], found["labels"]) == (2, LABELS)


def test_the_command_looks_past_nan(command):
    frames = FRAMES.astype(np.float32)
    frames[np.random.default_rng(0).random(MASKS.shape) < 0.1] = np.nan
    np.save("tour.npy", frames)
    assert command("scenes", "tour.npy", "--json").lines[0]["labels"] == LABELS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scenes", 2, "--method", "alm"], "scenes does not apply to method alm"),
        (["--scenes", 0], "above 0"),
        (["--scenes", 65], "at most 64"),
    ],
)
def test_a_senseless_number_is_a_usage_error(command, options, message):
    done = command("separate", "clip.mp4", *options)
    assert done.code == 2
    assert message in done.err


def test_a_missing_input_is_one_line(command):
    done = command("scenes", "absent.mp4")
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert "absent.mp4" in done.err


def test_one_scene_without_a_page_loads_no_library_for_either(hopping_video):
    heavy = "{'scipy.cluster', 'scipy.spatial', 'matplotlib', 'jinja2'}"
    prelude = f"import atexit, sys; atexit.register(lambda: print({heavy} & set(sys.modules)))"
    done = run_process("separate", hopping_video, "-q", prelude=prelude)
    assert (done.code, done.out) == (0, "set()\n")
