"""`--write subtracted`, and stacks of several channels."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.application import names, read_images, read_report, read_video, write_video

RESULT = Path("separated/clip")
KINDS = {
    "signed": lambda frames, background: frames - background,
    "bright": lambda frames, background: np.maximum(frames - background, 0),
    "dark": lambda frames, background: np.maximum(background - frames, 0),
    "ratio": lambda frames, background: (frames - background) / background,
}


@pytest.fixture(scope="module")
def spots(hopping):
    """Gray frames with a square that is brighter and darker in turn, and their background."""
    background = hopping.background[..., 0] + 40.0
    return background + hopping.masks * np.resize([30, -20], (20, 1, 1)), background


def subtract(command, path, kind, format):
    options = "--write", "subtracted", "--subtraction", kind, "--format", format, "--method", "alm"
    done = command("separate", path, *options)
    assert (done.code, done.err) == (0, "")
    return read_report(RESULT)["subtracted"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["u1", "i2"])
def test_tiff_holds_the_values_in_the_input_s_units(command, spots, kind, dtype):
    np.save("clip.npy", spots[0].astype(dtype))
    assert subtract(command, "clip.npy", kind, "tiff") == {"kind": kind, "gain": 1, "zero": 0}
    found, expected = tifffile.imread(RESULT / "subtracted.tiff"), KINDS[kind](*spots)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("format", "white"), [("png", 65535), ("mkv", 255), ("mp4", 255)])
def test_the_reported_gain_fills_the_range_and_gives_the_values_back(
    command, spots, kind, format, white
):
    frames, background = (each * (20 if format == "png" else 1) for each in spots)
    if format == "mp4":
        path = write_video("clip.mp4", frames.astype(np.uint8)[..., None].repeat(3, axis=3))
    else:
        np.save(path := "clip.npy", frames.astype(np.min_scalar_type(white)))
    scale = subtract(command, path, kind, format)
    if format == "png":
        found = read_images(RESULT / "subtracted")
    else:
        found = read_video(RESULT / f"subtracted.{format}", "gray")
    expected = scale["zero"] + scale["gain"] * KINDS[kind](frames, background)
    assert 0.85 * white < expected.max() < 1.03 * white
    assert np.abs(found - expected).mean() < 0.01 * white


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_ratio_against_a_background_of_zero_is_zero(command, spots, dtype):
    frames = spots[0].copy()
    frames[..., :30] = (frames - spots[1])[..., :30].clip(0)
    np.save("clip.npy", frames.astype(dtype))
    options = "--write", "subtracted", "--subtraction", "ratio", "--format", "tiff"
    assert command("separate", "clip.npy", *options, "--method", "alm").code == 0
    found = tifffile.imread(RESULT / "subtracted.tiff")
    assert not found[..., :26].any()
    assert 0.1 < found[..., 34:].max() < 1


def test_a_subtraction_needs_its_output(command):
    done = command("separate", "clip.npy", "--subtraction", "dark")
    assert done.code == 2
    assert "add it to --write" in done.err


@pytest.fixture
def hyperstack(here, spots):
    stack = np.stack([spots[0], 10 * spots[0][:, ::-1]], axis=1).astype(np.uint16)
    metadata = {"axes": "TCYX", "unit": "um", "finterval": 0.5}
    tifffile.imwrite("clip.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)


@pytest.mark.usefixtures("hyperstack")
def test_each_channel_gets_a_result_with_the_stack_s_calibration(command, spots):
    options = "--format", "tiff", "--write", "background,subtracted", "--method", "alm"
    assert command("separate", "clip.tif", "--channel", "2", *options).code == 0
    assert names("separated") == ["clip-channel2"]

    assert "1 done, 1 skipped" in command("separate", "clip.tif", *options).out
    for channel, expected in (1, spots[1]), (2, 10 * spots[1][::-1]):
        folder = Path(f"separated/clip-channel{channel}")
        assert read_report(folder)["options"]["channel"] == channel
        assert np.abs(tifffile.imread(folder / "background.tiff") - expected).max() <= 1
        with tifffile.TiffFile(folder / "subtracted.tiff") as tiff:
            assert tiff.pages.first.resolution == (4, 4)
            assert (tiff.imagej_metadata["frames"], tiff.imagej_metadata["finterval"]) == (20, 0.5)


@pytest.mark.usefixtures("hyperstack")
@pytest.mark.parametrize("name", ["separate", "events", "scenes"])
def test_a_channel_that_is_not_there_is_a_usage_error(command, name):
    done = command(name, "clip.tif", "--channel", "3")
    assert done.code == 2
    assert "has no channel 3; choose channel 1 or 2" in done.err
    assert not Path("separated").exists()


@pytest.mark.usefixtures("hyperstack")
def test_an_event_s_clip_shows_its_own_channel(command):
    options = "--channel", "2", "--write", "clips", "--format", "tiff"
    assert command("events", "clip.tif", *options).code == 0
    clip = tifffile.imread("separated/clip-channel2/clips/event-0001.tiff")
    np.testing.assert_array_equal(clip, tifffile.imread("clip.tif")[:, 1])
