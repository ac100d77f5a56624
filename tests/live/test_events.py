"""A stream's events, its hook and its clips."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest

from rpca_video.live import hooks
from tests.application import names, read_report, read_video
from tests.live.rig import recording
from tests.objects.footage import film, sound_seconds, visits

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs named pipes and a POSIX shell"),
    pytest.mark.usefixtures("patient"),
]


def piped(path):
    os.mkfifo("camera")
    content = Path(path).read_bytes()
    threading.Thread(target=Path("camera").write_bytes, args=[content], daemon=True).start()
    return "camera"


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "form", "suffix"),
    [
        ("sent.ts", {"sound": "aac", "g": "5", "crf": "12"}, ".mp4"),
        ("sent.nut", {"sound": "pcm_alaw", "g": "5", "crf": "12"}, ".mov"),
        ("sent.y4m", {"codec": "rawvideo"}, ".mp4"),
    ],
)
def test_only_events_are_recorded_from_the_padding_before(command, name, form, suffix):
    film(name, visits(325, [(100, 125), (250, 275)]), **form)
    options = "--write", "clips,events", "--padding", "1", "--zone", "$(touch x)=0,0,64,48"
    done = command("stream", piped(name), *options, "--on-event", "cat >> calls")

    assert done.code == 0
    assert (
        "event 2 started at 0:10.00: 1 object in $(touch x)\nevent 2 ended at 0:11.00" in done.out
    )
    assert names(recording()) == ["clips", "events.csv", "frames.csv", "report.json", "zones.csv"]
    assert [(each["state"], each["end"]) for each in calls()] == [
        *(("start", None), ("end", pytest.approx(5))),
        *(("start", None), ("end", pytest.approx(11))),
    ]
    assert calls()[0]["zones"] == ["$(touch x)"]
    assert not Path("x").exists()
    clip = Path(calls()[-1]["clip"])
    assert clip == (recording() / f"clips/event-0002{suffix}").absolute()
    frames = read_video(clip)
    busy = np.flatnonzero(frames[:, 20, :, 1].min(axis=1) < 55)
    assert (len(busy), busy[0], len(frames)) == (
        25,
        pytest.approx(27, abs=3),
        pytest.approx(78, abs=5),
    )
    assert sound_seconds(clip) == pytest.approx(3.1 * ("sound" in form), abs=0.4)


def test_calls_keep_their_order_when_a_clip_outlasts_the_next_start(command):
    film("sent.ts", visits(175, [(40, 60), (100, 120)]))
    options = "--write", "clips", "--padding", "5", "--gap", "0.5", "--on-event", "cat >> calls"
    assert command("stream", piped("sent.ts"), *options).code == 0
    assert [each["state"] for each in calls()] == ["start", "end"] * 2


def test_a_played_file_gives_clips_too_and_json_stays_one_line(command):
    film("door.mp4", visits(50, [(20, 40)]), sound="aac")
    done = command("stream", "door.mp4", "--write", "clips,objects,overlay,heatmap", "--json")

    assert [event["first_frame"] for event in json.loads(done.out)["events"]] == [21]
    assert len(read_video(recording() / "clips/event-0001.mp4")) == 50
    assert len((recording() / "objects.csv").read_text().splitlines()) == 21


@pytest.mark.parametrize(
    ("hook", "warning"),
    [("exit 7", "failed with exit code 7"), ("sleep 600", "was killed")],
)
def test_a_hook_that_fails_or_hangs_is_reported_and_recording_goes_on(
    command, monkeypatch, hook, warning
):
    monkeypatch.setattr(hooks, "TURN", 0)
    monkeypatch.setattr(hooks, "GRACE", 1 if "killed" in warning else 60)
    film("sent.ts", visits(150, [(40, 65)]))
    done = command("stream", piped("sent.ts"), "--on-event", f"{hook} # secret", "--write", "mask")

    assert (done.code, done.err.count(warning)) == (0, 2)
    report = read_report(recording())
    assert (report["stream"]["frames"], report["stream"]["hook_failures"]) == (150, 2)
    assert "secret" not in json.dumps(report) + done.err
