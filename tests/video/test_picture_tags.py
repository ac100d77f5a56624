"""Colour matrix, field order, orientation and axes are read as viewers read them."""

import struct
import zlib

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from rpca_video.errors import InputError
from rpca_video.references.masks import MaskSeries
from rpca_video.video import open_source
from tests.video.clips import cut, read, scene, shown, write_output, write_video

RED = 200, 41, 41


def red_frames(width, height):
    return np.full((2, height, width, 3), RED, np.uint8)


def untag(stream):
    stream.codec_context.colorspace = 2


@pytest.mark.parametrize("scale", [1, 0.25])
@pytest.mark.parametrize(
    ("size", "matrix"), [((1280, 720), 1), ((960, 720), 1), ((1280, 536), 1), ((1024, 576), 6)]
)
def test_untagged_video_has_the_matrix_of_its_stored_size(tmp_path, size, matrix, scale):
    path = write_video(tmp_path / "a.mp4", red_frames(*size), matrix=matrix, edit=untag)
    source = open_source(path, scale=scale, planar=True)
    assert np.abs(shown(source)[0, 9, 9].astype(int) - RED).max() <= 2
    with av.open(write_output(tmp_path, source, "mp4").path) as container:
        assert next(container.decode(video=0)).colorspace == matrix


def test_hd_jpeg_is_bt601(tmp_path):
    Image.fromarray(red_frames(1280, 720)[0]).save(tmp_path / "a.jpg", quality=95)
    (tmp_path / "a.mjpeg").write_bytes(3 * (tmp_path / "a.jpg").read_bytes())
    assert np.abs(shown(open_source(tmp_path / "a.mjpeg"))[0, 9, 9].astype(int) - RED).max() <= 2


def write_interlaced(path, order, edit=lambda stream: None):
    """PyAV cannot flag a frame, but the Y4M reader does."""
    header = f"YUV4MPEG2 W64 H48 F25:1 I{order} C420mpeg2\n".encode()
    raw = path.with_suffix(".y4m")
    raw.write_bytes(header + 4 * (b"FRAME\n" + bytes([128]) * (64 * 72)))
    with av.open(raw) as source, av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"flags": "+ildct"}, width=64, height=48)
        edit(stream)
        for frame in [*source.decode(video=0), None]:
            container.mux(stream.encode(frame))
    return path


def stored_order(path):
    """Return "t" or "b" by the rows that a player shows first, or "p" for progressive."""
    with av.open(path) as container:
        frame = next(container.decode(video=0))
        if not frame.interlaced_frame:
            return "p"
        frame.make_writable()
        rows = np.frombuffer(frame.planes[0], np.uint8).reshape(frame.height, -1)
        rows[::2], rows[1::2] = 1, 0
        graph = av.filter.Graph()
        source = graph.add_buffer(template=container.streams.video[0])
        graph.link_nodes(source, graph.add("separatefields"), graph.add("buffersink")).configure()
        graph.push(frame)
        return "t" if bytes(graph.pull().planes[0])[0] else "b"


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("format", ["mp4", "mkv", "cutout"])
@pytest.mark.parametrize("order", "tb")
def test_interlaced_video_keeps_its_field_order(tmp_path, order, format, planar):
    path = write_interlaced(tmp_path / "a.mp4", order)
    assert stored_order(path) == order
    source = open_source(path, planar=planar)
    written = write_output(tmp_path, source, format).path
    assert stored_order(written) == order
    with av.open(written) as container:  # AV_FIELD_TT and AV_FIELD_BB.
        assert container.streams.video[0].codec_context.field_order == {"t": 2, "b": 3}[order]


@pytest.mark.parametrize(
    ("degrees", "scale", "order"), [(180, 1, "b"), (90, 1, "p"), (0, 0.5, "p")]
)
def test_the_field_order_follows_the_rows(tmp_path, degrees, scale, order):
    path = write_interlaced(tmp_path / "a.mp4", "t", lambda s: s.set_display_rotation(degrees))
    source = open_source(path, scale=scale)
    assert stored_order(write_output(tmp_path, source, "mp4").path) == order


def test_a_height_that_h264_cannot_interlace_gets_a_warning(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16 H18 F25:1 Ib Cmono\nFRAME\n" + bytes(288))
    writer = write_output(tmp_path, open_source(tmp_path / "a.y4m"), "mp4")
    assert "field order" in writer.warnings[0]


STORED = np.kron(np.array([[1, 0, 0], [1, 1, 0]], np.uint8), np.full((8, 8), 255, np.uint8))


def tagged(tag):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    return exif


def as_viewed(tag):
    image = Image.fromarray(STORED)
    image.info["exif"] = tagged(tag).tobytes()
    return np.asarray(ImageOps.exif_transpose(image)) > 0


def write_turned(path, tag):
    if path.suffix == ".tif":
        tifffile.imwrite(path, STORED, extratags=[(274, "H", 1, tag, False)])
    elif path.stem == "deep":
        png = imagecodecs.png_encode(np.dstack(3 * [STORED * np.uint16(257)]))
        chunk = b"eXIf" + tagged(tag).tobytes().removeprefix(b"Exif\0\0")
        chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        path.write_bytes(png[:33] + chunk + png[33:])  # After the signature and the header.
    else:
        mode = "P" if path.stem == "palette" else "L"
        Image.fromarray(STORED).convert(mode).save(path, exif=tagged(tag))
    return path


@pytest.mark.parametrize("tag", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "palette.png", "deep.png", "a.tif"])
def test_frames_and_masks_are_turned_alike(tmp_path, name, tag):
    path = write_turned(tmp_path / name, tag)
    for given in path, tmp_path:
        np.testing.assert_array_equal(shown(open_source(given))[0, ..., 0] > 127, as_viewed(tag))
        np.testing.assert_array_equal(MaskSeries(given).levels(1) > 127, as_viewed(tag))


FRAMES = scene(12)[..., 0]


@pytest.mark.parametrize("share", [1, 0.8])
@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_two_series_are_not_joined(tmp_path, name, share):
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        for _ in range(2):
            tiff.write(FRAMES, metadata={"axes": "TYX"}, compression="zlib")
    with pytest.raises(InputError, match=r"several series|cut short of the metadata"):
        open_source(cut(tmp_path / name, share))


@pytest.mark.parametrize("share", [1, 0.6])
@pytest.mark.parametrize(
    ("name", "options"), [("a.tif", {"imagej": True}), ("a.tif", {}), ("a.ome.tif", {})]
)
def test_a_hyperstack_is_refused_whole_or_cut(tmp_path, name, options, share):
    channels = np.stack([FRAMES, FRAMES // 2], axis=1)
    tifffile.imwrite(tmp_path / name, channels, metadata={"axes": "TCYX"}, **options)
    with pytest.raises(InputError, match="channels"):
        open_source(cut(tmp_path / name, share))


@pytest.mark.parametrize(
    ("unit", "seconds"),
    [
        *[(unit, 1e-6) for unit in ("us", r"\u00B5s", r"\u00B5sec", "microseconds")],
        *[("ns", 1e-9), ("ms", 1e-3), ("sec", 1), ("Seconds", 1), ("mins", 60), ("minutes", 60)],
        *[("hour", 3600), ("hrs", 3600), ("days", 86400), ("d", 86400)],
        *[("frames", None), ("m", None)],
    ],
)
def test_imagej_time_units(tmp_path, unit, seconds):
    metadata = {"axes": "TYX", "finterval": 2, "tunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, imagej=True, metadata=metadata)
    source = open_source(tmp_path / "a.tif")
    read(source)
    assert source.duration == (seconds and pytest.approx(24 * seconds))


@pytest.mark.parametrize("frames", [FRAMES, scene(12)], ids=["gray", "rgb"])
def test_the_ome_time_increment_is_a_clock(tmp_path, frames):
    metadata = {"axes": "TYXS"[: frames.ndim], "TimeIncrement": 500, "TimeIncrementUnit": "µs"}
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata=metadata)
    source = open_source(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(read(source), frames)
    assert source.frame_rate == 2000
