"""What a user would write without us: python -m benchmarks.script CLIP FOLDER WIDTH

It decodes with PyAV, separates with MOG2, and writes two videos with our encoder settings. MOG2
sees frames of at most that width. At the end it prints its peak megabytes.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
from numpy import ndarray as Array

ENCODER = {"preset": "superfast", "crf": "20", "bf": "0", "mbtree": "1", "rc-lookahead": "10"}
SHADOW = 127  # In MOG2's masks.
FULL_WIDTH, SMALL_WIDTH = 2**14, 320
Frames = Iterator[av.VideoFrame]
Pair = tuple[av.VideoFrame, av.VideoFrame]


def subtract(
    subtractor: cv2.BackgroundSubtractor, pixels: Array, width: int
) -> tuple[Array, Array]:
    """Return the background and the mask, worked out at no more than `width` and enlarged."""
    size = pixels.shape[1::-1]
    if size[0] <= width:
        mask = subtractor.apply(pixels)
        return subtractor.getBackgroundImage(), mask
    mask = subtractor.apply(cv2.resize(pixels, (width, width * size[1] // size[0])))
    return cv2.resize(subtractor.getBackgroundImage(), size), cv2.resize(mask, size)


def mog2(frames: Frames, width: int) -> Iterator[Pair]:
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for frame in frames:
        pixels = frame.to_ndarray(format="bgr24")
        background, mask = subtract(subtractor, pixels, width)
        pictures = background, cv2.copyTo(pixels, cv2.compare(mask, SHADOW, cv2.CMP_GT))
        yield tuple(av.VideoFrame.from_numpy_buffer(picture, "bgr24") for picture in pictures)


def transcode(clip: Path, folder: Path, separate: Callable[[Frames], Iterator[Pair]]) -> None:
    with (
        av.open(clip) as source,
        av.open(folder / "background.mp4", "w") as first,
        av.open(folder / "foreground.mp4", "w") as second,
    ):
        video = source.streams.video[0]
        decoder = video.codec_context
        decoder.thread_type = "AUTO"
        streams = [
            out.add_stream("libx264", video.average_rate, ENCODER) for out in (first, second)
        ]
        for codec in (stream.codec_context for stream in streams):
            codec.width, codec.height, codec.thread_type = decoder.width, decoder.height, "AUTO"
        for pair in separate(source.decode(video)):
            for stream, frame in zip(streams, pair, strict=True):
                stream.container.mux(stream.encode(frame))
        for stream in streams:
            stream.container.mux(stream.encode())


if __name__ == "__main__":
    clip, folder, width = sys.argv[1:]
    transcode(Path(clip), Path(folder), lambda frames: mog2(frames, int(width)))
    print(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024)
