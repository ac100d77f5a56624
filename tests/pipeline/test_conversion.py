"""What is written changes no mask, and outputs in RGB show the input as it is read in RGB."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import rpca_video as rv
from rpca_video.video import open_source
from rpca_video.video.colour import yuv_to_rgb
from tests import footage
from tests.application import read_image, read_images, read_video, write_image
from tests.video.clips import read, write_video

FOLDER = Path("separated/clip")


def faint_walker(zoom=1):
    """So faint that the mask depends on how the frames are read."""
    frames, _ = footage.film(footage.wall(), footage.walk(12), colour=(175, 140, 135))
    frames = np.array([cv2.resize(frame, None, fx=zoom, fy=zoom) for frame in frames])
    return write_video(Path("clip.mp4").absolute(), footage.record(frames))


def foreground_rows(folder=FOLDER):
    """Each frame's share of foreground and its box, which any changed pixel would alter."""
    return [row.split(",")[2:7] for row in (folder / "frames.csv").read_text().splitlines()]


@pytest.mark.parametrize("method", ["auto", "online", "alm"])
def test_every_format_and_the_library_give_the_same_masks(command, method):
    clip, found = faint_walker(), []
    for write, format in [("mask", "mp4"), ("arrays", "mp4"), ("mask", "mkv"), ("mask", "png")]:
        outputs = "--write", write, "--format", format, "--overwrite"
        assert command("separate", clip, "--method", method, *outputs).code == 0
        found.append(foreground_rows())

    assert found[1:] == found[:-1]
    masks = read_images(FOLDER / "mask") > 0
    assert masks.any()
    np.testing.assert_array_equal(rv.separate(clip, method).mask, masks)


@pytest.mark.parametrize("method", ["auto", "online"])
def test_arrays_change_no_mask_of_frames_larger_than_the_grid(command, method):
    clip = faint_walker(zoom=4)
    command("separate", clip, "--method", method, "--write", "mask", "--format", "png")

    np.testing.assert_array_equal(rv.separate(clip, method).mask, read_images(FOLDER / "mask") > 0)


@pytest.mark.parametrize("scale", [1, 2 / 3])
def test_lossless_outputs_hold_the_input_exactly(command, scale):
    clip = faint_walker()
    write_image("empty.png", footage.record(footage.wall(), 0))
    outputs = "--write", "mask,foreground,background,plate,arrays", "--format", "png"
    command("separate", clip, "--scale", scale, "--background", "empty.png", *outputs)

    frames, masks = read(open_source(clip, scale=scale)), read_images(FOLDER / "mask") > 0
    background = np.load(FOLDER / "background.npy")
    assert masks.any()
    np.testing.assert_array_equal(read_images(FOLDER / "foreground"), frames * masks[..., None])
    np.testing.assert_allclose(background + np.load(FOLDER / "foreground.npy"), frames, atol=1e-4)
    assert np.abs(background - frames)[~masks].mean() < 3
    assert np.abs(background - read_image(FOLDER / "plate.png")).mean() < 1


def test_a_stream_has_the_same_masks_in_every_format(command, monkeypatch):
    monkeypatch.setattr("rpca_video.live.feed.MAX_WAIT", 3600)  # So that no frame is dropped.
    monkeypatch.setattr("rpca_video.live.feed.MOST_WAITING", 1000)
    monkeypatch.setattr("rpca_video.compute.threads.BackgroundCall.done", lambda _: True)
    clip, folders = faint_walker(), []
    for format in ("mp4", "mkv"):
        command("stream", clip, "--write", "mask,foreground", "--format", format, "-o", format)
        folders += Path(format).iterdir()

    assert foreground_rows(folders[0]) == foreground_rows(folders[1])
    masks = read_video(folders[1] / "mask.mkv") > 0
    assert masks.any()
    foreground = read_video(folders[1] / "foreground.mkv")
    np.testing.assert_array_equal(foreground, read(open_source(clip)) * masks)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_unrounded_planes_get_the_colours_that_ffmpeg_gives(tmp_path, matrix, full_range):
    path = write_video(tmp_path / "a.mp4", matrix=matrix, full_range=full_range)
    source = open_source(path, planar=True)
    planes = read(source)[0]

    exact, rounded = (
        yuv_to_rgb(each, source.layout, source.colour) for each in (np.float32(planes), planes)
    )

    np.testing.assert_allclose(exact, rounded, atol=1)
