"""Clips in which a block crosses the view at known times."""

from fractions import Fraction

import av
import numpy as np

from tests.footage import wall

HEIGHT, WIDTH, RATE = 48, 64, 25


def visits(count, spans, side=10, size=(HEIGHT, WIDTH)):
    """In each (start, stop) of frames from 0, a red block goes from left to right."""
    grain = np.random.default_rng(0).integers(-1, 2, (7, *size, 1))
    frames = (wall(0, *size) + grain).astype(np.uint8)[np.arange(count) % len(grain)]
    for start, stop in spans:
        for frame, x in zip(frames[start:stop], np.linspace(4, 48, stop - start), strict=False):
            frame[16 : 16 + side, round(x) : round(x) + side] = 230, 30, 20
    return frames


def film(path, frames, codec="libx264", sound=None, rotation=0, **options):
    """Write a video, with a tone in the `sound` codec."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, RATE, options or {"g": "30", "crf": "12"})
        video.codec_context.height, video.codec_context.width = frames.shape[1:3]
        video.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            video.set_display_rotation(rotation)
        audio = sound and container.add_stream(sound, 16000, layout="mono")
        for number, pixels in enumerate(frames):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            if audio:
                tone = np.sin(np.arange(640, dtype=np.float32)[None] * np.pi / 16) / 4
                block = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
                block.rate, block.pts, block.time_base = 16000, 640 * number, Fraction(1, 16000)
                container.mux(audio.encode(block))
        container.mux(video.encode() + (audio.encode() if audio else []))
    return path


def sound_seconds(path):
    with av.open(str(path)) as container:
        blocks = container.decode(audio=0) if container.streams.audio else ()
        return sum(block.samples / block.rate for block in blocks)
