import csv
import errno
from pathlib import Path

import av
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.video.writers.clips import ClipWriter
from tests.application import names, read_image, read_report, read_video
from tests.objects.footage import film, sound_seconds, visits

RESULT = Path("separated/night")
SPANS = (50, 75), (150, 175)


@pytest.fixture
def night(here):
    return film("night.mp4", visits(225, SPANS), sound="aac")


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_it_prints_and_writes_the_events_and_prints_them_again_when_skipped(command, night):
    done = command("events", night, "--zone", "=left=0,0,20,48")

    assert (done.code, done.err) == (0, "")
    assert "2  0:06.00  0:07.00  151-175        1  =left" in done.out
    assert (RESULT / "events.csv").read_text().splitlines() == [
        "event,start,end,first_frame,last_frame,objects,zones",
        "1,2.0,3.0,51,75,1,'=left",
        "2,6.0,7.0,151,175,1,'=left",
    ]
    assert table(RESULT / "zones.csv")[0]["entries"] == "2"
    assert len(table(RESULT / "frames.csv")) == 225
    change = np.abs(read_image(RESULT / "heatmap.png").astype(int) - visits(1, [])[0]).max(axis=2)
    assert change[18:24, 30:50].mean() > 30 > 8 > change[34:, 30:].mean()
    again = command("events", night, "--zone", "=left=0,0,20,48").out
    assert "skipped" in again
    assert again.splitlines()[1:] == done.out.splitlines()[1:]


def test_times_frames_and_places_are_the_inputs_own(command, night):
    command("events", night, "--start", "4", "--scale", "0.5", "--write", "objects")
    rows, (event,) = table(RESULT / "objects.csv"), read_report(RESULT)["events"]

    assert ",".join(rows[0]) == "frame,time,id,x,y,area,left,top,width,height,zone"
    assert (event["start"], event["end"], event["first_frame"]) == (6, 7, 151)
    assert (rows[-1]["frame"], rows[-1]["time"]) == ("175", "6.96")
    assert (float(rows[-1]["x"]), float(rows[-1]["y"])) == pytest.approx((52.5, 20.5), abs=1)
    assert int(rows[-1]["area"]) == pytest.approx(100, rel=0.5)


def test_the_library_gives_the_same_rows(night):
    result = rv.separate(night, start=4, zones={"left": [(0, 0), (20, 0), (20, 48), (0, 48)]})
    assert result.events == [(1, 6, 7, 151, 175, 1, ("left",))]
    assert [each.frame for each in result.objects] == list(range(151, 176))
    assert result.zones[0].entries == 1
    with pytest.raises(rv.OptionError, match="outside the frame"):
        rv.separate(night, zones={"far": (60, 0, 10, 10)})


def test_the_overlay_marks_an_object_from_its_first_frame_and_has_sound(command, night):
    command("separate", night, "--write", "overlay,foreground")
    command("separate", night, "--write", "overlay", "--mute", "-o", "muted")
    change = np.abs(read_video(RESULT / "overlay.mp4").astype(int) - read_video(night))

    marked = np.flatnonzero((change.max(axis=3) > 60).sum(axis=(1, 2)) > 20)
    assert marked.tolist() == [*range(*SPANS[0]), *range(*SPANS[1])]
    assert sound_seconds(RESULT / "overlay.mp4") == pytest.approx(9, abs=0.2)
    assert sound_seconds(RESULT / "foreground.mp4") == sound_seconds("muted/night/overlay.mp4") == 0


@pytest.mark.parametrize(
    ("name", "form", "clip"),
    [
        ("night.mp4", {"sound": "aac", "rotation": 180}, "event-0002.mp4"),
        ("night.mkv", {"sound": "pcm_s16le"}, "event-0002.mp4"),
        (
            "night.ts",
            {"sound": "mp2", "codec": "libx265", "x265-params": "log-level=0"},
            "event-0002.mp4",
        ),
        ("night.avi", {"sound": "pcm_s16le", "codec": "mjpeg", "b": "2M"}, "event-0002.mkv"),
    ],
)
def test_a_clip_is_the_inputs_own_footage_and_sound(command, name, form, clip):
    film(name, visits(225, SPANS), **form)
    assert command("events", name, "--write", "clips", "--padding", "0.6", "--gray").code == 0
    clip = RESULT / "clips" / clip
    frames = read_video(clip)

    assert np.array_equal(frames[:55], read_video(name)[135:190])
    assert len(frames) <= 59  # B-frames need some later ones.
    assert sound_seconds(clip) == pytest.approx(len(frames) / 25, abs=0.25)
    with av.open(str(clip)) as container:
        assert abs(next(container.decode(video=0)).rotation) == form.get("rotation", 0)


def test_a_stack_is_cut_by_its_frames_and_clips_may_overlap(command):
    np.save("night.npy", frames := visits(225, SPANS))
    command("events", "night.npy", "--write", "clips", "--format", "mkv", "--padding", "3")
    assert np.array_equal(read_video(RESULT / "clips/event-0001.mkv"), frames[:150])
    assert np.array_equal(read_video(RESULT / "clips/event-0002.mkv"), frames[75:])


def test_replacing_a_result_removes_its_clips_and_keeps_the_users(command, night):
    command("events", night, "--write", "clips")
    (RESULT / "clips/notes.txt").write_text("mine")
    assert command("events", night, "--write", "clips", "--gap", "5", "--mute").code == 1
    command("events", night, "--write", "clips", "--gap", "5", "--mute", "--overwrite")
    assert names(RESULT / "clips") == ["event-0001.mp4", "notes.txt"]
    assert sound_seconds(RESULT / "clips/event-0001.mp4") == 0


def test_a_full_disk_keeps_the_finished_clips(command, night, monkeypatch):
    write = ClipWriter._write

    def fill_up(self, *packet):
        write(self, *packet)
        if self.path.stem == "event-0002":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ClipWriter, "_write", fill_up)
    done = command("events", night, "--write", "clips", "--padding", "0")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert "kept in separated/night-clips-1" in done.err
    assert (names("separated"), names("separated/night-clips-1")) == (
        ["night-clips-1"],
        ["event-0001.mp4"],
    )
    assert len(read_video("separated/night-clips-1/event-0001.mp4")) >= 25


def test_a_batch_counts_events_and_none_is_a_success(command, night):
    film("still.mp4", visits(50, []))
    done = command("events", ".", "--write", "clips")
    assert (done.code, "no events" in done.out, "0 failed; 2 events" in done.out) == (0, True, True)
    assert [row["events"] for row in table("separated/summary.csv")] == ["2", "0"]
    assert table("separated/still/events.csv") == []

    # A summary from before that column is not taken for an edited one.
    lines = Path("separated/summary.csv").read_bytes().splitlines()
    Path("separated/summary.csv").write_bytes(
        b"".join(x.rpartition(b",")[0] + b"\r\n" for x in lines)
    )
    assert command("events", ".", "--write", "clips").err == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("events --zone far=60,0,10,10", "outside the frame of 64×48"),
        ("stream --zone far=-1,0,10,10", "outside the frame of 64×48"),
        ("events --zone 1,2,3,4", "is not a zone"),
        ("events --zone a=1,2,3,4,5", "three or more corners"),
        ("events --zone a=0,0,5,5,9,9", "has no area"),
        ("events --zone a=1,2,3,4 --zone a=5,6,7,8", "two zones are named a"),
        ("events --min-size -1", "min-size must be 0 or more"),
        ("events --padding 1", "only to clips"),
        ("events --mute", "only to videos"),
        ("separate --gap 1", "only to objects"),
    ],
)
def test_a_senseless_option_is_a_usage_error(command, hopping_video, options, cause):
    done = command(*options.split(), hopping_video)
    assert (done.code, done.err.count("\n"), cause in done.err) == (2, 1, True)
    assert not Path("separated").exists()
