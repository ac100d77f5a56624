"""Stacks of several channels, and the calibration that goes from a stack to its outputs."""

import numpy as np
import pytest
import tifffile

from rpca_video.errors import InputError, OptionError
from rpca_video.video import channels_of, open_source, write_still
from rpca_video.video.calibration import Calibration, Interval, PixelSize
from tests.video.clips import cut, read, write_output, write_video

STACK = np.random.default_rng(0).integers(4096, size=(5, 2, 20, 24)).astype(np.uint16)
IMAGEJ = {
    "imagej": True,
    "resolution": (1 / 0.325, 1 / 0.5),
    "metadata": {"axes": "TCYX", "unit": "um", "finterval": 2.5, "tunit": "min"},
}
OME = {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.5, "TimeIncrement": 150}


def write(path, stack=STACK, **options):
    tifffile.imwrite(path, stack, **options)
    return path


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TCYX", {"imagej": True}),
        ("TCYX", {"imagej": True, "truncate": True}),
        ("ZCYX", {"imagej": True, "compression": "zlib"}),
        ("TCYX", {"ome": True}),
        ("CTYX", {"ome": True}),
        ("CTYX", {}),
    ],
)
def test_each_channel_is_a_clip(tmp_path, axes, options):
    stored = STACK.swapaxes(0, 1) if axes[0] == "C" else STACK
    path = write(tmp_path / "a.tif", stored, metadata={"axes": axes}, **options)
    assert channels_of(path) == [1, 2]
    for channel in 1, 2:
        assert np.array_equal(read(open_source(path, channel=channel)), STACK[:, channel - 1])
    with pytest.raises(InputError, match="has 2 channels; choose channel 1 or 2"):
        open_source(path)
    with pytest.raises(OptionError, match="has no channel 3; choose channel 1 or 2"):
        open_source(path, channel=3)


def test_a_hyperstack_that_is_cut_short_keeps_its_channels_apart(tmp_path):
    source = open_source(cut(write(tmp_path / "a.tif", **IMAGEJ), 0.6), channel=2)
    assert np.array_equal(read(source), STACK[:3, 1])
    assert source.damaged


def test_planes_over_time_are_refused(tmp_path):
    stack = np.stack([STACK] * 3, axis=1)
    path = write(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    assert channels_of(path) == []
    with pytest.raises(InputError, match="5×3×2 images"):
        open_source(path, channel=1)


def test_a_single_clip_has_no_second_channel(tmp_path):
    for path in (
        write(tmp_path / "a.tif", STACK[:, 0], imagej=True),
        write_video(tmp_path / "a.mp4"),
    ):
        assert channels_of(path) == []
        with pytest.raises(OptionError, match="has no channel 2; leave channel out"):
            open_source(path, channel=2)


def test_an_empty_scene_is_read_in_the_channel_of_its_clip(tmp_path):
    clip = open_source(write(tmp_path / "a.tif", **IMAGEJ), channel=2)
    assert np.array_equal(read(open_source(tmp_path / "a.tif", like=clip)), STACK[:, 1])


@pytest.mark.parametrize("options", [IMAGEJ, {"ome": True, "metadata": {"axes": "TCYX", **OME}}])
def test_fiji_finds_the_calibration_in_an_output(tmp_path, options):
    source = open_source(write(tmp_path / "a.tif", **options), channel=1, scale=0.5)
    with tifffile.TiffFile(write_output(tmp_path, source, "tiff").path) as tiff:
        found = tiff.imagej_metadata
        assert not tiff.is_bigtiff
        assert (tiff.series[0].axes, tiff.series[0].shape) == ("TYX", (5, 10, 12))
        assert tiff.pages.first.resolution == pytest.approx((1 / 0.65, 1))
    assert found["unit"] == "micron"
    assert (found["finterval"], found["tunit"]) in [(2.5, "min"), (150, "sec")]
    write_still(tmp_path / "plate.png", read(source)[0], source)
    assert open_source(tmp_path / "plate.tiff").calibration.pixel == pytest.approx((0.65, 1, "µm"))


@pytest.mark.parametrize(
    "stack", [STACK[:, 0].astype(np.int32), STACK[:, 0, ..., None].repeat(3, 3)]
)
def test_types_that_imagej_lacks_keep_their_calibration_as_ome(tmp_path, stack):
    metadata = {"axes": "TYXS"[: stack.ndim], **OME}
    source = open_source(write(tmp_path / "a.tif", stack, ome=True, metadata=metadata))
    result = open_source(write_output(tmp_path, source, "tiff").path)
    assert result.calibration == Calibration(PixelSize(0.325, 0.5, "µm"), Interval(150))
    assert np.array_equal(read(result), stack)
