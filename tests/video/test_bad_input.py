"""Damaged files give what they have; hopeless and oversized ones are refused in one line."""

import os
import struct
import subprocess
import sys
import zlib

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from rpca_video.compute import threads
from rpca_video.errors import InputError
from rpca_video.video import open_source
from tests.video.clips import cut, noisy_scene, numbers, read, scene, write_video

FASTSTART = {"movflags": "+faststart"}


def blank(path, start, stop):
    data = bytearray(path.read_bytes())
    start, stop = int(start * len(data)), int(stop * len(data))
    data[start:stop] = bytes(stop - start)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"container_options": FASTSTART}),
        ("a.mp4", {"container_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.mkv", {}),
        ("a.ts", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_a_cut_video_gives_its_frames_and_one_warning_with_the_count(tmp_path, name, options):
    path = write_video(tmp_path / name, noisy_scene(28), options={"bf": "0"}, **options)
    source = open_source(cut(path, 0.61))
    assert numbers(source)[:10] == list(range(10))
    count = len(read(source))
    assert 11 <= count <= 18
    assert source.damaged
    assert source.warnings == [f"{path} is damaged: it is cut short; read {count} frames"]


def test_a_whole_part_of_a_cut_video_is_not_damaged(tmp_path):
    path = cut(write_video(tmp_path / "a.mkv", noisy_scene(28)), 0.8)
    source = open_source(path, duration=0.1)
    assert (numbers(source), source.damaged) == ([0, 1, 2], False)


@pytest.mark.parametrize("span", [(0.4, 0.5), (0.6, 1), (0.9, 1)])
def test_threads_lose_no_good_frame_around_damage(tmp_path, monkeypatch, span):
    path = write_video(tmp_path / "a.mp4", noisy_scene(28), container_options=FASTSTART)
    blank(path, *span)
    monkeypatch.setattr(threads, "_limit", 1)
    serial = numbers(open_source(path))
    monkeypatch.setattr(threads, "_limit", 4)
    source = open_source(path)
    assert numbers(source) == serial
    assert 12 <= len(serial) < 28
    assert source.damaged


@pytest.mark.parametrize(
    ("name", "codec", "span"),
    [
        ("a.avi", "mpeg4", (0.5, 0.7)),
        ("a.mkv", "mpeg4", (0.3, 0.99)),
        ("a.ts", "libx264", (0.5, 1)),
    ],
)
def test_damage_that_the_demuxer_skips_in_silence_is_reported(tmp_path, name, codec, span):
    source = open_source(blank(write_video(tmp_path / name, noisy_scene(60), codec=codec), *span))
    assert len(read(source)) < 60
    assert source.damaged


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.npy", None),
        ("a.tif", {}),
        ("a.tif", {"imagej": True}),
        ("a.tif", {"compression": "zlib"}),
    ],
)
def test_a_cut_stack_gives_its_whole_frames(tmp_path, name, options):
    path, frames = tmp_path / name, noisy_scene(10)
    if options is None:
        np.save(path, frames)
    else:
        tifffile.imwrite(path, frames, **options)
    source = open_source(cut(path, 0.55))
    np.testing.assert_array_equal(read(source), frames[:5])
    assert source.warnings[0].endswith("read 5 frames")


def test_a_folder_skips_an_empty_image_and_fills_in_for_a_cut_one(tmp_path):
    for number, frame in enumerate(noisy_scene(5)):
        Image.fromarray(frame).save(tmp_path / f"{number}.png")
    cut(tmp_path / "4.png", 0)
    source = open_source(tmp_path)
    assert numbers(source) == [0, 1, 2, 3]
    assert "4.png" in source.warnings[0]
    cut(tmp_path / "2.png", 0.5)
    source = open_source(tmp_path)
    assert numbers(source) == [0, 1, 1, 3]
    assert "2.png" in source.warnings[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.txt", "a.tif", "a.npy", "a.png"])
@pytest.mark.parametrize("content", [None, b"", b"This is not a video.\n" * 50])
def test_a_missing_empty_or_foreign_file_is_refused_in_one_line(tmp_path, capfd, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=rf"^\S+{name}: [^\n]+; [^\n]+$"):
        open_source(tmp_path / name)
    assert capfd.readouterr() == ("", "")


def test_sound_an_unfinished_recording_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="no images"):
        open_source(tmp_path)
    with pytest.raises(InputError, match="never finished"):
        open_source(cut(write_video(tmp_path / "a.mp4"), 0.5))
    with av.open(tmp_path / "song.mkv", "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence))
    with pytest.raises(InputError, match="no video"):
        open_source(tmp_path / "song.mkv")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="only once"):
        open_source(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, name, text):
    write_video(tmp_path / "other.ts")
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as unguarded:
        assert next(unguarded.decode(video=0)).width == 64
    with pytest.raises(InputError, match="not a video"):
        open_source(tmp_path / name)


def test_an_absurd_scale_is_refused(tmp_path):
    with pytest.raises(InputError, match="64000×48000 are too large"):
        open_source(write_video(tmp_path / "a.mp4"), scale=1000)


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
import rpca_video.video.readers.images
from rpca_video.errors import InputError
from rpca_video.video import open_source

cap = psutil.Process().memory_info().vms + 150 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in sys.argv[1:]:
    try:
        open_source(Path(name))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_huge_frames_are_refused_under_a_memory_cap(tmp_path):
    side = 16000
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2, side, side)}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "a.y4m").write_bytes(f"YUV4MPEG2 W{side} H{side} F25:1\nFRAME\n".encode())

    video = write_video(tmp_path / "a.avi", codec="mjpeg", pixel_format="yuvj420p", full_range=True)
    data = video.read_bytes().replace(struct.pack("<II", 64, 48), struct.pack("<II", side, side))
    video.write_bytes(data.replace(struct.pack(">HH", 48, 64), struct.pack(">HH", side, side)))

    tifffile.imwrite(tmp_path / "a.tif", scene(1)[0], compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in "ImageWidth", "ImageLength", "RowsPerStrip":
            tiff.pages.first.tags[tag].overwrite(side)

    for name, size in ("a.png", side), ("b.png", 10000):
        Image.new("RGB", (1, 1)).save(tmp_path / name)
        data = bytearray((tmp_path / name).read_bytes())
        struct.pack_into(">II", data, 16, size, size)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
        (tmp_path / name).write_bytes(data)

    files = sorted(tmp_path.iterdir())
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *files], capture_output=True, text=True
    )
    assert run.stderr == ""
    assert ["too large" in line for line in run.stdout.splitlines()] == [True] * 6
