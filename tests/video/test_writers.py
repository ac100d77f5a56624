"""What is written reads back with the same pixels, colours and times."""

import sys
import threading
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile

from rpca_video.errors import OutputError
from rpca_video.video import (
    array_source,
    open_array_writer,
    open_cutout_writer,
    open_source,
    open_writer,
    write_still,
)
from tests.video.clips import (
    numbers,
    patch_error,
    read,
    scene,
    shown,
    times,
    write_output,
    write_video,
)

NOISE = np.random.default_rng(0).random((5, 9, 11, 3))
MASK = np.zeros((48, 64), bool)
MASK[:32, 32:] = True


def copy(source, folder, format):
    with open_writer(folder, "copy", format, source, source.layout) as writer:
        for frame in source.frames():
            writer.write(frame.pixels, frame.time)
    return writer


def first_frame(path):
    with av.open(path) as container:
        return next(container.decode(video=0))


def test_mp4_is_h264_that_starts_playing_before_it_has_arrived(tmp_path):
    writer = copy(array_source(scene()), tmp_path, "mp4")
    assert writer.path == tmp_path / "copy.mp4"
    assert writer.encoder == {"codec": "libx264", "preset": "veryfast", "crf": 20}
    data = writer.path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert b"crf=20.0" in data
    frame = first_frame(writer.path)
    assert frame.format.name == "yuv420p"
    assert patch_error(frame.to_ndarray(format="rgb24")[None]) <= 5


@pytest.mark.parametrize("format", ["mp4", "mkv", "png", "tiff"])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_survive(tmp_path, format, planar, full_range):
    path = write_video(tmp_path / "a.mp4", matrix=1, full_range=full_range)
    result = open_source(copy(open_source(path, planar=planar), tmp_path, format).path)
    assert patch_error(shown(result)) <= 6
    assert numbers(result) == list(range(8))


@pytest.mark.parametrize("format", ["mp4", "mkv"])
def test_hdr_keeps_its_tags_but_its_mask_has_none(tmp_path, format):
    def tag(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, 16

    path = write_video(tmp_path / "a.mp4", pixel_format="yuv420p10le", matrix=9, edit=tag)
    source = open_source(path)
    writer = copy(source, tmp_path, format)
    frame = first_frame(writer.path)
    assert (frame.color_primaries, frame.color_trc) == (9, 16)
    assert patch_error(shown(open_source(writer.path))) <= 6
    with open_writer(tmp_path, "mask", format, source, array_source([MASK]).layout) as mask:
        mask.write(MASK * np.uint8(255), Fraction(0))
    assert first_frame(mask.path).color_trc != 16
    np.testing.assert_array_equal(read(open_source(mask.path, gray=True))[0] > 127, MASK)


@pytest.mark.parametrize("ticks", [range(28), [*range(14), *range(14, 56, 3)]], ids=["even", "not"])
def test_mp4_has_the_exact_times_and_duration(tmp_path, ticks):
    source = open_source(
        write_video(tmp_path / "a.mp4", scene(28), ticks=ticks, options={"bf": "0"})
    )
    path = copy(source, tmp_path, "mp4").path
    assert times(open_source(path)) == [Fraction(tick, 30) for tick in ticks]
    with av.open(path) as container:
        assert container.duration / av.time_base == pytest.approx((ticks[-1] + 1) / 30, abs=1e-5)


@pytest.mark.parametrize("fps", [30000 / 1001, 1 / 600, 5000])
def test_ntsc_time_lapse_and_high_speed_clocks_are_exact(tmp_path, fps):
    source = array_source(scene(), fps=fps)
    result = open_source(copy(source, tmp_path, "mp4").path)
    assert times(result) == times(source)
    assert result.duration == pytest.approx(8 / fps)


@pytest.mark.parametrize("size", [(47, 63), (1, 1)])
def test_odd_sizes_are_padded_for_h264_with_a_warning(tmp_path, size):
    height, width = size
    writer = copy(array_source(scene()[:, :height, :width]), tmp_path, "mp4")
    assert read(open_source(writer.path)).shape == (8, height + 1, width + 1, 3)
    assert f"{width}×{height} is padded to {width + 1}×{height + 1}" in writer.warnings[0]


@pytest.mark.parametrize("format", ["mkv", "png", "tiff"])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 4095), ("u2", 65535)])
def test_lossless_formats_keep_every_bit(tmp_path, format, colour, dtype, white):
    frames = ((NOISE if colour else NOISE[..., 0]) * white).astype(dtype)
    result = read(open_source(copy(array_source(frames), tmp_path, format).path))
    np.testing.assert_array_equal(result, frames, strict=True)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_mkv_keeps_a_videos_planes_and_depth(tmp_path, pixel_format):
    source = open_source(write_video(tmp_path / "a.mp4", pixel_format=pixel_format), planar=True)
    result = open_source(copy(source, tmp_path, "mkv").path, planar=True)
    assert result.layout == source.layout
    np.testing.assert_array_equal(read(result), read(source))


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_tiff_keeps_floats_and_signed_integers_in_one_stack(tmp_path, dtype):
    frames = (NOISE[..., 0] * 2000 - 1000).astype(dtype)
    result = tifffile.imread(copy(array_source(frames), tmp_path, "tiff").path)
    np.testing.assert_array_equal(result, frames, strict=True)


def test_png_frames_are_numbered_from_one(tmp_path):
    folder = copy(array_source(scene(2)), tmp_path, "png").path
    assert sorted(path.name for path in folder.iterdir()) == ["000001.png", "000002.png"]


def test_twelve_bits_in_sixteen_are_not_black_in_an_mp4(tmp_path):
    source = array_source(np.full((2, 16, 16), 3072, np.uint16))
    result = read(open_source(copy(source, tmp_path, "mp4").path))
    assert result.mean() == pytest.approx(191, abs=2)


@pytest.mark.parametrize("format", ["mp4", "mkv", "png"])
def test_nan_is_shown_black_and_infinity_white(tmp_path, format):
    frames = np.float32([np.nan, np.inf, 0.5]).repeat(256).reshape(3, 16, 16)
    writer = copy(array_source(frames), tmp_path, format)
    np.testing.assert_allclose(shown(open_source(writer.path))[:, 8, 8, 0], [0, 255, 128], atol=2)
    assert len(writer.warnings) == (format != "mp4")


def test_a_wider_layout_than_the_sources_is_written(tmp_path):
    source = array_source(scene())
    with open_writer(tmp_path, "wide", "mp4", source, replace(source.layout, width=192)) as writer:
        writer.write(np.hstack(scene(3)), Fraction(0))
    assert read(open_source(writer.path)).shape == (1, 48, 192, 3)


@pytest.mark.parametrize("format", ["mp4", "png", "tiff"])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_a_cutout_has_real_alpha(tmp_path, format, pixel_format):
    path = write_video(tmp_path / "a.mp4", pixel_format=pixel_format, matrix=1)
    source = open_source(path)
    alpha = MASK * np.iinfo(source.layout.dtype).max
    with open_cutout_writer(tmp_path, format, source) as writer:
        for frame in source.frames():
            writer.write(
                np.array([*cv2.split(frame.pixels), alpha], source.layout.dtype), frame.time
            )
    if format == "mp4":
        assert writer.path.name == "cutout.mov"
        rgba = first_frame(writer.path).to_ndarray(format="rgba")
    elif format == "png":
        rgba = cv2.imread(writer.path / "000001.png", cv2.IMREAD_UNCHANGED)[..., [2, 1, 0, 3]]
    else:
        rgba = tifffile.imread(writer.path)[0]
    rgba = rgba / np.iinfo(rgba.dtype).max * 255
    np.testing.assert_array_equal(rgba[..., 3], MASK * 255)
    np.testing.assert_allclose(rgba[8, 40, :3], (220, 30, 30), atol=4)


@pytest.mark.parametrize("full_range", [False, True])
def test_a_cutout_of_planar_video_keeps_its_colours(tmp_path, full_range):
    path = write_video(tmp_path / "a.mp4", matrix=1, full_range=full_range)
    result = write_output(tmp_path, open_source(path, planar=True), "cutout").path
    assert patch_error(shown(open_source(result))) <= 5
    assert (first_frame(result).to_ndarray(format="rgba")[..., 3] == 255).all()


def test_arrays_of_unknown_length_load_with_numpy(tmp_path):
    frames = np.tile(NOISE - 0.5, (30, 1, 1, 1))
    with open_array_writer(tmp_path / "a.npy", frames.shape[1:]) as writer:
        for frame in frames:
            writer.write(frame)
    np.testing.assert_array_equal(np.load(writer.path), frames.astype(np.float32), strict=True)


def test_a_still_of_ten_bit_video_has_sixteen_bits_and_looks_right(tmp_path):
    source = open_source(write_video(tmp_path / "a.mp4", pixel_format="yuv420p10le"))
    write_still(tmp_path / "plate.png", read(source)[0], source)
    still = open_source(tmp_path / "plate.png")
    assert (still.bit_depth, still.layout.white) == (16, 65535)
    assert patch_error(shown(still)) <= 3


@pytest.mark.parametrize("format", ["mp4", "mkv", "png", "tiff"])
def test_a_missing_folder_is_an_output_error(tmp_path, format):
    with pytest.raises(OutputError, match="No such file"):
        copy(array_source(scene()), tmp_path / "gone", format)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("name", ["copy.mp4", "copy.mkv", "copy.tiff", "copy/000003.png"])
def test_a_full_disk_is_an_output_error(tmp_path, name):
    (tmp_path / "copy").mkdir()
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OutputError, match="No space left"):
        copy(array_source(scene()), tmp_path, name.rpartition(".")[2])


def test_an_interruption_passes_through_and_leaves_no_thread(tmp_path):
    source, before = array_source(scene()), set(threading.enumerate())

    def interrupted():
        with open_writer(tmp_path, "a", "mp4", source, source.layout) as writer:
            writer.write(scene()[0], Fraction(0))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert set(threading.enumerate()) <= before


def test_a_cutout_movie_keeps_an_odd_size(tmp_path):
    source = array_source(np.full((2, 9, 11, 3), 200, np.uint8))
    mask = np.tri(9, 11, dtype=bool)
    with open_cutout_writer(tmp_path, "mp4", source) as writer:
        for frame in source.frames():
            writer.write(np.array([*cv2.split(frame.pixels), mask * np.uint8(255)]), frame.time)
    rgba = first_frame(writer.path).to_ndarray(format="rgba")
    np.testing.assert_array_equal(rgba[..., 3], mask * 255)
