"""A file played in real time: what is recorded, and where."""

import time
from pathlib import Path

import numpy as np
import pytest

from rpca_video.live import stream
from rpca_video.methods.online import OnlineModel
from tests.application import (
    contents,
    names,
    read_images,
    read_report,
    read_video,
    write_image,
    write_video,
)
from tests.live.rig import Running, looped, played, recording, rows, wait_until

FAST = "--fps", 50
OUTPUTS = ["background.mp4", "foreground.mp4", "frames.csv", "plate.png"]


def test_a_file_is_played_in_real_time_and_recorded(command, hopping_video, patient):
    done = command("stream", hopping_video, "--json")

    folder, report = recording(), read_report(recording())
    assert done.code == 0
    assert done.lines == [report | {"status": "done", "output": str(folder), "error": None}]
    assert names(folder) == [*OUTPUTS, "report.json"]
    for video in OUTPUTS[:2]:
        np.testing.assert_allclose(played(folder / video), np.arange(20) / 10)
    assert report["timing"]["total"] >= 1.9
    assert report["method"] == "online"
    assert (report["input"]["frames"], report["input"]["duration"]) == (20, 2)
    assert (report["stream"]["frames"], report["stream"]["dropped"]) == (20, 0)
    assert 0 < report["stream"]["latency_ms"]["p50"] <= report["stream"]["latency_ms"]["p99"]


def test_the_known_scene_and_the_ignored_region_are_used(command, hopping, hopping_video, patient):
    ignored = np.zeros((48, 64), bool)
    ignored[:, 25:] = True
    write_image("ignore.png", ignored)
    write_image("empty.png", hopping.background)
    known = "--ignore", "ignore.png", "--background", "empty.png"
    command("stream", hopping_video, *FAST, *known, "--write", "mask", "--format", "png")

    masks, expected = read_images(recording() / "mask") > 0, hopping.masks & ~ignored
    assert not masks[:, ignored].any()
    assert (masks & expected).sum() / (masks | expected).sum() > 0.7


def test_a_slow_separation_drops_frames_and_keeps_true_time(command, hopping, monkeypatch):
    update = OnlineModel.update
    monkeypatch.setattr(stream, "warm_up", lambda *_: None)
    monkeypatch.setattr(OnlineModel, "update", lambda *given: time.sleep(0.1) or update(*given))
    write_video("clip.mp4", looped(hopping, 60))
    done = command("stream", "clip.mp4", *FAST)

    live = read_report(recording())["stream"]
    numbers, times = np.array(rows()).T
    assert live["dropped"] > 0
    assert live["frames"] + live["dropped"] == numbers[-1] == 60
    assert f"{live['dropped']} of 60 frames were dropped" in done.err
    np.testing.assert_allclose(times, (numbers - 1) / 50)
    np.testing.assert_allclose(played(recording() / "foreground.mp4"), times)


def test_segments_split_a_duration_without_losing_a_frame(command, hopping_video, patient):
    command("stream", hopping_video, *FAST, "--duration", 0.34, "--segment", 0.14)

    folder = recording()
    segments = read_report(folder)["stream"]["segments"]
    assert names(folder) == ["000001", "000002", "000003", "report.json"]
    assert [(each["start"], each["frames"]) for each in segments] == [(0, 7), (0.14, 7), (0.28, 3)]
    assert [number for number, _ in rows()] == list(range(1, 18))
    for each in segments:
        assert names(folder / each["folder"]) == OUTPUTS
        times = played(folder / each["folder"] / "background.mp4")
        np.testing.assert_allclose(times, np.arange(each["frames"]) / 50)


def test_a_recording_never_replaces_one_of_the_same_second(command, hopping_video, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda *_: "noon")
    command("stream", hopping_video, "--duration", 0.1)
    earlier = contents("separated/clip-noon")
    command("stream", hopping_video, "--duration", 0.1, "--gray")

    assert names("separated") == ["clip-noon", "clip-noon-2"]
    assert contents("separated/clip-noon") == earlier


def test_every_live_output_is_written_at_an_odd_size(command, hopping_video, patient):
    wanted = "--write", "mask,residual,cutout,compare", "--format", "mkv", "--scale", 0.52
    assert command("stream", hopping_video, *FAST, *wanted).code == 0

    for name in ("mask.mkv", "residual.mkv", "cutout.mov"):
        assert read_video(recording() / name).shape == (20, 25, 33, 3)
    assert read_video(recording() / "compare.mkv").shape == (20, 25, 99, 3)


def test_files_reach_the_disk_while_they_are_recorded(here, hopping, monkeypatch):
    flushed = set()
    monkeypatch.setattr(
        "rpca_video.live.recording.flush_to_disk", lambda file: flushed.add(file.name)
    )
    with Running(str(write_video("clip.mp4", looped(hopping, 600)))) as running:
        wait_until(lambda: flushed >= {"background.mp4", "foreground.mp4", "frames.csv"})
        assert running.is_alive()


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["absent.mp4"], 1, "absent.mp4: No such file"),
        (["clip.mp4", "-o", "clip.mp4/below"], 1, "cannot write clip.mp4/below"),
        (["clip.mp4", "--write", "arrays"], 2, "arrays cannot be written live"),
        (["clip.mp4", "--format", "tiff"], 2, "'tiff' is not one of"),
        (["clip.mp4", "--segment", "0"], 2, "segment must be a number above 0"),
        (["clip.mp4", "--port", "8000"], 2, "add --preview"),
        (["clip.mp4", "--camera", "framerate=5"], 2, "camera options do not apply"),
        (["clip.mp4", "--insecure"], 2, "insecure does not apply to clip.mp4"),
        (["97", "--fps", "5"], 2, "fps does not apply to camera 97"),
    ],
)
def test_bad_input_is_one_line_and_no_folder(command, hopping_video, arguments, code, words):
    done = command("stream", *arguments)

    assert (done.code, done.err.count("\n")) == (code, 1)
    assert words in done.err
    assert not Path("separated").exists()
