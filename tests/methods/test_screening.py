"""`events` passes over quiet frames, and still finds what a full separation does."""

import math

import numpy as np
import pytest

from rpca_video.methods.model import SceneModel
from rpca_video.video import Source, open_source
from rpca_video.video.readers.reader import Request
from rpca_video.video.readers.skipping import SkippingReader
from tests.application import read_report
from tests.footage import wall
from tests.objects.footage import film, visits

FORMS = {
    "b-frames.mp4": {},
    "open.mkv": {"g": "30", "x264-params": "open-gop=1"},
    "camera.ts": {"g": "50", "bf": "0"},
    "trap.avi": {"codec": "mjpeg"},
}


@pytest.mark.parametrize("start", [0, 2.5])
@pytest.mark.parametrize("name", FORMS)
def test_skipping_keeps_every_time_and_the_wanted_pictures(here, name, start):
    path = film(here / name, visits(170, [(0, 170)]), **FORMS[name])
    reader = SkippingReader(path, Request(planar=True))
    source = Source(path, reader, start=start)
    true = list(open_source(path, planar=True, start=start).frames())
    reader.tolerance = lambda time: 0 if 4 <= time < 5 else math.inf
    frames = list(source.frames())

    assert [frame.time for frame in frames] == [frame.time for frame in true]
    exact = [np.array_equal(a.pixels, b.pixels) for a, b in zip(frames, true, strict=True)]
    assert all(exact[100 - source.first_number + 1 :][:25])
    assert name == "trap.avi" or not all(exact)


def test_the_briefest_event_is_found_wherever_it_lies_and_little_is_separated(command, monkeypatch):
    spans = [(start, start + 13) for start in range(137, 700, 156)]
    film("night.mp4", visits(750, spans, side=4), g="50", crf="12")
    assert command("separate", "night.mp4", "-o", "whole", "--write", "events,objects").code == 0
    separated, upsample = [], SceneModel.upsample
    monkeypatch.setattr(SceneModel, "upsample", lambda *a: separated.append(1) or upsample(*a))
    assert command("events", "night.mp4").code == 0

    report = read_report("separated/night")
    assert [(each["first_frame"] - 1, each["last_frame"]) for each in report["events"]] == spans
    assert report["events"] == read_report("whole/night")["events"]
    assert (report["input"]["frames"], report["input"]["duration"]) == (750, 30)
    assert len(separated) < 300


def test_a_rest_and_a_camera_that_pans_give_what_a_full_separation_gives(command):
    walk = visits(440, [(200, 240)])
    film("rest.mp4", np.concatenate([walk[:220], walk[[220] * 100], walk[220:]]))
    view = wall(0, 48, 200).astype(np.uint8)
    film("pan.mp4", np.array([view[:, n : n + 64] for n in range(100)]))
    for name in ("rest", "pan"):
        command("events", f"{name}.mp4")
        command("events", f"{name}.mp4", "-o", "whole", "--write", "objects")
        screened, whole = read_report(f"separated/{name}"), read_report(f"whole/{name}")
        assert (screened["events"], screened["warnings"]) == (whole["events"], whole["warnings"])
    assert read_report("separated/rest")["events"][0]["last_frame"] == 340
