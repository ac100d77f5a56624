"""Test material, written with the libraries directly and never with the code under test."""

from fractions import Fraction

import av
import numpy as np

from rpca_video.foreground.matting import matte
from rpca_video.video import open_cutout_writer, open_writer, to_rgb8

WIDTH, HEIGHT, RATE = 64, 48, 30
PATCHES = np.array([(0, 0, 0), (255, 255, 255), (220, 30, 30), (30, 200, 30)], np.uint8)
_SCALER_MATRICES = {1: "itu709", 6: "itu601", 9: "bt2020"}


def scene(count=8):
    """Return RGB frames with colour patches on top and a gray that gives the frame's number."""
    frames = np.empty((count, HEIGHT, WIDTH, 3), np.uint8)
    frames[:] = (20 + 8 * (np.arange(count) % 28))[:, None, None, None]
    frames[:, :16] = PATCHES.repeat(16, axis=0)
    return frames


def noisy_scene(count):
    """Return frames whose packets are all large, so that damage lands in the picture data."""
    frames = scene(count)
    frames[:, :16] = np.random.default_rng(0).integers(256, size=frames[:, :16].shape)
    return frames


def write_video(
    path,
    frames=None,
    *,
    codec="libx264",
    pixel_format="yuv420p",
    matrix=6,
    full_range=False,
    ticks=None,
    options=None,
    container_options=None,
    edit=lambda stream: None,
):
    """Encode frames at `ticks` thirtieths of a second; `edit` may change the stream first."""
    frames = scene() if frames is None else frames
    defaults = {"crf": "6", "preset": "veryfast", "g": "10"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", container_options=container_options) as container:
        stream = container.add_stream(codec, RATE, defaults | (options or {}))
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = pixel_format
        stream.codec_context.colorspace = matrix
        stream.codec_context.color_range = 2 if full_range else 1
        edit(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels), "rgb24" if pixels.ndim == 3 else pixel_format
            )
            frame = frame.reformat(
                format=pixel_format,
                dst_colorspace=_SCALER_MATRICES[matrix],
                dst_color_range="JPEG" if full_range or pixels.ndim == 2 else "MPEG",
            )
            frame.pts, frame.time_base = ticks[number] if ticks else number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def piece(path, first_tick, count=31, **options):
    """Return the bytes of a recording whose clock begins at `first_tick`."""
    ticks = range(first_tick, first_tick + count)
    return write_video(path, noisy_scene(count), ticks=ticks, **options).read_bytes()


def write_deep(path, frames, bits=16):
    return write_video(path, frames.astype(np.uint16), codec="ffv1", pixel_format=f"gray{bits}le")


def write_output(folder, source, format):
    if format == "cutout":
        with open_cutout_writer(folder, "mp4", source) as writer:
            for frame in source.frames():
                everything = np.ones((source.layout.height, source.layout.width), bool)
                planes = matte(frame.pixels, frame.pixels * 0, everything, source.layout)
                writer.write(planes, frame.time)
    else:
        with open_writer(folder, "out", format, source, source.layout) as writer:
            for frame in source.frames():
                writer.write(frame.pixels, frame.time)
    return writer


def read(source):
    return np.stack([frame.pixels for frame in source.frames()])


def shown(source):
    return np.stack([to_rgb8(frame.pixels, source) for frame in source.frames()])


def times(source):
    return [frame.time for frame in source.frames()]


def numbers(source):
    """Return which frames of `scene` these are."""
    return np.rint((shown(source)[:, -8:].mean(axis=(1, 2, 3)) - 20) / 8).astype(int).tolist()


def patch_error(rgb):
    return np.abs(rgb[:, 8, 8::16].astype(int) - PATCHES).max()


def cut(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path
