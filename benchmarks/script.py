"""What a user would write without us: python -m benchmarks.script CLIP FOLDER

It decodes with PyAV, separates with MOG2, and writes two videos with our encoder settings.
At the end it prints its peak megabytes, which Linux keeps.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2

ENCODER = {"preset": "veryfast", "crf": "20", "bf": "0"}
Frames = Iterator[av.VideoFrame]
Pair = tuple[av.VideoFrame, av.VideoFrame]


def mog2(frames: Frames) -> Iterator[Pair]:
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for frame in frames:
        pixels = frame.to_ndarray(format="bgr24")
        mask = cv2.compare(subtractor.apply(pixels), 255, cv2.CMP_EQ)
        pictures = subtractor.getBackgroundImage(), cv2.copyTo(pixels, mask)
        yield tuple(av.VideoFrame.from_numpy_buffer(picture, "bgr24") for picture in pictures)


def transcode(clip: Path, folder: Path, separate: Callable[[Frames], Iterator[Pair]]) -> None:
    with (
        av.open(clip) as source,
        av.open(folder / "background.mp4", "w") as first,
        av.open(folder / "foreground.mp4", "w") as second,
    ):
        video = source.streams.video[0]
        video.thread_type = "AUTO"
        streams = [
            out.add_stream("libx264", video.average_rate, ENCODER) for out in (first, second)
        ]
        for stream in streams:
            stream.width, stream.height, stream.thread_type = video.width, video.height, "AUTO"
        for pair in separate(source.decode(video)):
            for stream, frame in zip(streams, pair, strict=True):
                stream.container.mux(stream.encode(frame))
        for stream in streams:
            stream.container.mux(stream.encode())


if __name__ == "__main__":
    transcode(Path(sys.argv[1]), Path(sys.argv[2]), mog2)
    print(int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024)
