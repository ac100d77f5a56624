"""Frame numbers and times hold in variable-rate, joined and time-lapse video; losses show."""

import av
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.errors import InputError
from rpca_video.video import array_source, open_source, open_writer
from tests.video.clips import (
    RATE,
    cut,
    numbers,
    piece,
    scene,
    times,
    write_output,
    write_video,
)

UNEVEN = [*range(0, 120, 4), *range(120, 150), *range(150, 210, 3)]
REORDERED = "bframes=3:b-adapt=0:scenecut=0"
HOUR, DAY = 3600, 86400
CODINGS = {
    "plain.mp4": {"options": {"bf": "0"}},
    "reordered.mp4": {"options": {"x264-params": REORDERED}},
    "open.mp4": {"options": {"x264-params": REORDERED + ":open-gop=1"}},
    "open.mkv": {"options": {"x264-params": REORDERED + ":open-gop=1"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=10:log-level=none"}},
    "vp8.webm": {"codec": "libvpx", "options": {"g": "10"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "10"}},
    "reordered.ts": {"options": {"x264-params": REORDERED}},
}


@pytest.mark.parametrize("name", CODINGS)
@pytest.mark.parametrize(("pace", "hidden"), [(1, 0), (1, 3), (60, 0)])
def test_a_part_of_variable_rate_video_knows_its_first_frame(tmp_path, name, pace, hidden):
    hidden *= name.endswith(".mp4")  # By an edit list.
    ticks = [pace * (tick - UNEVEN[hidden]) for tick in UNEVEN]
    path = write_video(tmp_path / name, scene(len(ticks)), ticks=ticks, **CODINGS[name])
    whole = open_source(path)
    every_time, every_number = times(whole), numbers(whole)
    for index in 1, 17, 19, 20, 29, 48, 65:
        part = open_source(path, start=float(every_time[index]))
        assert part.first_number == index + 1
        assert numbers(part) == every_number[index:]
        assert not part.damaged


@pytest.mark.parametrize("second", [0, 31, HOUR * RATE, 10 * HOUR * RATE])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "libx264"), ("a.m2ts", "libx264"), ("a.mpg", "mpeg2video")]
)
def test_joined_pieces_are_one_whole_clip(tmp_path, name, codec, second):
    path, options = tmp_path / name, {"codec": codec, "options": {"bf": "0"}}
    path.write_bytes(piece(path, 0, **options) + piece(path, second, **options))
    source = open_source(path)
    assert source.expected_frames <= 62
    assert times(source) == pytest.approx(np.arange(62) / RATE, abs=0.04)
    assert source.warnings == []


def test_pieces_a_few_seconds_apart_keep_their_times_and_are_whole(tmp_path):
    path = tmp_path / "a.ts"
    path.write_bytes(piece(path, 30) + piece(path, 150))
    source = open_source(path)
    assert (times(source)[31], source.warnings) == (4, [])


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("a.ts", range(0, 480, 60)),
        ("a.ts", [0, 1, 2, 9, 10, 11, 15, 16]),
        ("a.mp4", [0, 1, 2, 3, HOUR, HOUR + 1, HOUR + 2, HOUR + 3]),
        ("a.mkv", [0, 1, 2, 3, HOUR, HOUR + 1, HOUR + 2, HOUR + 3]),
    ],
)
def test_pauses_and_time_lapses_keep_their_times(tmp_path, name, seconds):
    ticks = [RATE * second for second in seconds]
    source = open_source(write_video(tmp_path / name, ticks=ticks, options={"bf": "0"}))
    assert (times(source), source.warnings) == (list(seconds), [])


def frame_positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux() if packet.size]


@pytest.mark.parametrize("name", ["a.ts", "a.m2ts"])
@pytest.mark.parametrize("lost", [(20, 30), (22, 24), (22, 26), (28, 30), (10, 50)])
def test_frames_lost_inside_a_transport_stream_are_damage(tmp_path, name, lost):
    path = tmp_path / name
    data = piece(path, 0, 60)
    start, stop = (frame_positions(path)[index] for index in lost)
    path.write_bytes(data[:start] + data[stop:])
    source = open_source(path)
    assert len(times(source)) < 60
    assert source.damaged


@pytest.mark.parametrize("filler", [0x00, 0xFF])
@pytest.mark.parametrize("frame", [12, 29, 40])
def test_frames_lost_inside_a_matroska_file_are_damage(tmp_path, frame, filler):
    path = tmp_path / "a.mkv"
    options = {"options": {"g": "1"}, "container_options": {"cluster_time_limit": "200"}}
    data = bytearray(piece(path, 0, 60, **options))
    start = frame_positions(path)[frame] - 3  # The block's ID and size.
    data[start : start + 8] = [filler] * 8
    path.write_bytes(data)
    source = open_source(path)
    assert len(times(source)) < 60
    assert source.damaged
    before = open_source(path, duration=0.1)
    assert (len(times(before)), before.damaged) == (3, False)


def stored_times(path):
    with av.open(path) as container:
        return [float(p.pts * p.time_base) for p in container.demux() if p.size]


@pytest.mark.parametrize("format", ["mp4", "mkv", "cutout"])
@pytest.mark.parametrize("interval", [1e-6, HOUR, DAY, 30 * DAY, 365 * DAY])
def test_every_video_output_holds_any_frame_interval(tmp_path, format, interval):
    writer = write_output(tmp_path, array_source(scene(40), fps=1 / interval), format)
    assert stored_times(writer.path) == pytest.approx(np.arange(40) * interval, abs=1e-3)
    assert writer.warnings == []


@pytest.mark.parametrize("format", ["mp4", "mkv", "cutout"])
@pytest.mark.parametrize("pause", [10 * HOUR, 10 * DAY, 100 * DAY])
def test_every_video_output_holds_a_long_pause(tmp_path, format, pause):
    seconds = [0, 1, 2, 3, pause, pause + 1, pause + 2, pause + 3]
    ticks = [RATE * second for second in seconds]
    source = open_source(write_video(tmp_path / "a.mkv", ticks=ticks, options={"bf": "0"}))
    assert stored_times(write_output(tmp_path, source, format).path) == pytest.approx(seconds)


def test_a_pause_that_no_header_foretells_is_shortened_with_a_warning(tmp_path):
    source = array_source(scene(3), fps=RATE)
    with open_writer(tmp_path, "out", "mp4", source, source.layout) as writer:
        for pixels, time in zip(scene(3), (0, 100 * DAY, 100 * DAY + 1), strict=True):
            writer.write(pixels, time)
    first, second, third = stored_times(writer.path)
    assert (first, second // DAY, third - second) == pytest.approx((0, 24, 1))
    assert "shortened" in writer.warnings[0]


def test_numpy_scalars_are_numbers():
    part = {"fps": np.float32(4), "start": np.float32(1), "duration": np.int64(2)}
    clip = rv.separate(scene(16), method="pca", scale=np.float32(0.5), **part).report["input"]
    assert (clip["first_frame"], clip["frames"], clip["duration"]) == (5, 8, 2)


def test_an_unknown_format_is_unsupported_and_a_cut_header_unfinished(tmp_path):
    header = b"\xed\xfe\0\0" + "Norpix seq".encode("utf-16-le")
    (tmp_path / "a.seq").write_bytes(header.ljust(1024, b"\0") + scene().tobytes())
    with pytest.raises(InputError, match="unsupported") as refusal:
        open_source(tmp_path / "a.seq")
    assert "finished" not in str(refusal.value).removeprefix(str(tmp_path))
    for name in "a.mp4", "a.mov", "a.mkv":
        with pytest.raises(InputError, match="never finished"):
            open_source(cut(write_video(tmp_path / name), 0.05))
