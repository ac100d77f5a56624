"""Arrays, .npy files, TIFF stacks and frame folders."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from rpca_video.errors import InputError
from rpca_video.video import array_source, is_frame_folder, open_source
from tests.video.clips import numbers, patch_error, read, scene, shown, times, write_video

DEEP = np.random.default_rng(0).integers(4096, size=(6, 10, 12)).astype(np.uint16)


def write_folder(folder, frames, pattern="{}.png", edit=lambda image: image, **options):
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(frames, start=1):
        edit(Image.fromarray(frame)).save(folder / pattern.format(number), **options)
    return folder


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(*[st.integers(1, 5)] * 3),
    channels=st.sampled_from([(), (3,)]),
    dtype=st.sampled_from(["u1", "i1", "u2", ">u2", "i2", "u4", "i8", "f2", "f4", ">f8"]),
    order=st.sampled_from("CF"),
)
def test_arrays_of_any_type_keep_their_values(shape, channels, dtype, order):
    array = np.random.default_rng(0).integers(100, size=shape + channels).astype(dtype, order)
    array.flags.writeable = False
    source = array_source(array)
    for frame, original in zip(source.frames(), array, strict=True):
        assert frame.pixels.flags.c_contiguous
        assert (frame.pixels.dtype, frame.pixels.shape) == (source.layout.dtype, original.shape)
        np.testing.assert_array_equal(frame.pixels, original)
    assert source.layout.black < source.layout.white


def test_an_array_is_not_copied_and_booleans_become_black_and_white():
    frames = scene()
    assert np.shares_memory(next(array_source(frames).frames()).pixels, frames)
    assert read(array_source(np.array([[[True, False]]]))).tolist() == [[[255, 0]]]


@pytest.mark.parametrize(
    ("dtype", "values", "levels"),
    [
        ("u2", [7, 900], (0, 1023)),
        ("u2", [7, 4095], (0, 4095)),
        ("u2", [7, 20000], (0, 65535)),
        ("i8", [0, 200], (0, 255)),
        ("i2", [-900, 3000], (-900, 3000)),
        ("f4", [-0.02, 0.8, np.nan, np.inf], (0, 1)),
        ("f8", [3, 240], (0, 255)),
        ("f4", [0, 2**-20], (0, 2**-20)),
        ("f4", [0, np.nan], (0, 1)),
    ],
)
def test_black_and_white_are_estimated_from_the_values(dtype, values, levels):
    layout = array_source(np.array([[values]], dtype)).layout
    assert (layout.black, layout.white) == levels


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((4, 4)),
        np.zeros((0, 4, 4)),
        np.zeros((2, 0, 4)),
        np.zeros((2, 3, 8, 8)),
        3,
        [[[1j]]],
    ],
)
def test_arrays_that_are_no_clip_are_refused(array):
    with pytest.raises(InputError, match=r"^the array: .*; "):
        array_source(array)


def test_gray_scale_and_part_apply_to_a_stack():
    source = array_source(scene(), gray=True, scale=0.5, fps=29.97, start=0.1, duration=0.1)
    assert read(source).shape == (3, 24, 32)
    assert numbers(source) == [3, 4, 5]
    assert times(source)[1] == Fraction(100, 2997)


@pytest.mark.parametrize(("start", "rate", "number"), [(0, 25, 1), (0.28, 25, 8), (0.29, 25, 9)])
def test_a_start_time_names_the_first_frame_at_or_after_it(start, rate, number):
    assert array_source(np.zeros((9, 2, 2)), start=start, fps=rate).first_number == number


@pytest.mark.parametrize("order", "CF")
def test_npy_files_keep_values_and_nan(tmp_path, order):
    frames = np.where(DEEP > 100, DEEP, np.nan).astype(">f4", order)
    np.save(tmp_path / "a.npy", frames)
    source = open_source(tmp_path / "a.npy")
    np.testing.assert_array_equal(read(source), frames)
    assert (source.has_clock, source.duration, source.frame_rate) == (False, None, 25)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"bigtiff": True, "metadata": None},
        {"ome": True},
        {"truncate": True},
        {"imagej": True, "byteorder": ">"},
        {"imagej": True, "byteorder": ">", "truncate": True},
    ],
    ids=str,
)
def test_tiff_stacks_are_read_whole(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, **options)
    source = open_source(tmp_path / "a.tif")
    np.testing.assert_array_equal(read(source), DEEP)
    assert (source.bit_depth, source.layout.white, source.warnings) == (16, 4095, [])


def test_a_tiff_written_page_by_page_is_read_whole_without_its_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for frame in DEEP:
            tiff.write(frame)
        tiff.write(DEEP[0, ::2, ::2], subfiletype=1)
    source = open_source(tmp_path / "a.tif")
    np.testing.assert_array_equal(read(source), DEEP)
    assert source.warnings == []


def test_tiff_colour_planes_palettes_and_inverted_gray_look_right(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.moveaxis(scene(), 3, 1), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read(open_source(path)), scene())
    gray = scene()[..., 0]
    tifffile.imwrite(path, 255 - gray, photometric="miniswhite")
    np.testing.assert_array_equal(read(open_source(path)), gray)
    reds = np.outer([257, 0, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(path, gray, photometric="palette", colormap=reds)
    np.testing.assert_array_equal(read(open_source(path)), scene() * [1, 0, 0])


def test_imagej_frame_interval_is_the_clock(tmp_path):
    metadata = {"axes": "TYX", "finterval": 50, "tunit": "ms"}
    tifffile.imwrite(tmp_path / "a.tif", DEEP, imagej=True, metadata=metadata)
    source = open_source(tmp_path / "a.tif")
    assert (times(source)[1], source.duration) == (Fraction(1, 20), 0.3)


def test_channels_that_take_turns_are_not_passed_off_as_frames(tmp_path):
    stack = DEEP.reshape(3, 2, 10, 12)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(InputError, match="has 2 channels"):
        open_source(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("pattern", "mode"),
    [
        ("f{}.png", "RGB"),
        ("f{}.png", "RGBA"),
        ("{}.png", "P"),
        ("F{}.JPG", "RGB"),
        ("{}.tif", "RGB"),
    ],
)
def test_frame_folders_are_read_in_natural_order_without_system_files(tmp_path, pattern, mode):
    def edit(image):
        return image.quantize() if mode == "P" else image.convert(mode)

    folder = write_folder(tmp_path / "a", scene(12), pattern, edit)
    for name in "Thumbs.db", ".DS_Store", "._f1.png", "notes.txt":
        (folder / name).write_bytes(b"\0\5\26\7")
    source = open_source(folder)
    assert numbers(source) == list(range(12))
    assert patch_error(shown(source)) <= 4
    assert source.warnings == []


def test_photographs_are_turned_as_their_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    folder = write_folder(tmp_path / "a", np.rot90(scene(), axes=(1, 2)), "{}.jpg", exif=exif)
    assert patch_error(shown(open_source(folder))) <= 4


@pytest.mark.parametrize("colour", [False, True])
def test_sixteen_bit_pngs_keep_every_bit(tmp_path, colour):
    frames = np.stack([DEEP, DEEP // 2, DEEP // 3], axis=-1) if colour else DEEP
    for number, frame in enumerate(frames):
        cv2.imwrite(tmp_path / f"{number}.png", frame[..., ::-1] if colour else frame)
    np.testing.assert_array_equal(read(open_source(tmp_path)), frames)


def test_a_gray_frame_amid_colour_frames_is_fine(tmp_path):
    write_folder(tmp_path, scene())
    Image.new("L", (64, 48), 20).save(tmp_path / "1.png")
    assert read(open_source(tmp_path)).shape == (8, 48, 64, 3)


def test_a_picture_of_another_size_is_named_at_opening(tmp_path):
    write_folder(tmp_path, scene())
    Image.new("RGB", (32, 24)).save(tmp_path / "5.png")
    with pytest.raises(InputError, match=r"5\.png is 32×24 uint8 but 1\.png is 64×48"):
        open_source(tmp_path)


def test_frames_are_not_read_until_their_pixels_are_used(tmp_path):
    frames = list(open_source(write_folder(tmp_path, scene())).frames())
    Image.new("RGB", (64, 48), (1, 2, 3)).save(tmp_path / "8.png")
    assert frames[7].pixels[0, 0].tolist() == [1, 2, 3]


def test_a_folder_of_single_images_is_a_clip_and_a_folder_of_clips_is_not(tmp_path):
    assert not is_frame_folder(tmp_path)
    assert is_frame_folder(write_folder(tmp_path / "pages", DEEP, "{}.tif"))
    for name in "a.tif", "b.tif":
        tifffile.imwrite(tmp_path / name, DEEP, imagej=True, truncate=True)
    assert not is_frame_folder(tmp_path)
    videos = write_folder(tmp_path / "videos", scene(1))
    assert not is_frame_folder(write_video(videos / "a.mp4"))
    assert not is_frame_folder(videos)
    assert is_frame_folder(write_folder(videos, scene(8)))


@pytest.mark.parametrize("companion", ["1.png", "other.mp4"])
def test_a_companion_comes_in_the_planes_and_matrix_of_its_clip(tmp_path, companion):
    clip = open_source(write_video(tmp_path / "a.mp4", matrix=1), planar=True)
    write_folder(tmp_path, scene(1))
    write_video(tmp_path / "other.mp4", scene(1), matrix=6, full_range=True)
    source = open_source(tmp_path / companion, like=clip)
    assert source.layout == clip.layout
    assert np.abs(read(source)[0].astype(int) - read(clip)[0]).mean() < 1


def test_a_dark_companion_keeps_the_units_of_its_clip():
    clip = array_source(DEEP)
    np.testing.assert_array_equal(read(array_source(DEEP // 8, like=clip)), DEEP // 8)
    assert read(array_source(np.full((1, 2, 2), 255, np.uint8), like=clip)).max() == 4095
    assert read(array_source(np.full((1, 2, 2), 9.0), like=array_source(scene()))).max() == 9
