"""What a user would write without us: python -m benchmarks.script {mog2,codecs} CLIP FOLDER

Both write two videos with the command's own encoder settings. "codecs" separates nothing: it
writes each decoded frame to both.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import av

ENCODER = {"preset": "veryfast", "crf": "20"}
Pair = tuple[av.VideoFrame, av.VideoFrame]


def mog2(frames: Iterator[av.VideoFrame]) -> Iterator[Pair]:
    import cv2

    subtractor = cv2.createBackgroundSubtractorMOG2()
    for frame in frames:
        pixels = frame.to_ndarray(format="bgr24")
        mask = cv2.compare(subtractor.apply(pixels), 255, cv2.CMP_EQ)
        pictures = subtractor.getBackgroundImage(), cv2.copyTo(pixels, mask)
        yield tuple(av.VideoFrame.from_numpy_buffer(picture, "bgr24") for picture in pictures)


def codecs(frames: Iterator[av.VideoFrame]) -> Iterator[Pair]:
    for frame in frames:
        frame.pict_type = 0
        yield frame, frame


def main(method: str, clip: str, folder: str) -> None:
    with (
        av.open(clip) as source,
        av.open(Path(folder, "background.mp4"), "w") as first,
        av.open(Path(folder, "foreground.mp4"), "w") as second,
    ):
        video = source.streams.video[0]
        video.thread_type = "AUTO"
        streams = [
            each.add_stream("libx264", video.average_rate, ENCODER) for each in (first, second)
        ]
        for stream in streams:
            stream.width, stream.height, stream.thread_type = video.width, video.height, "AUTO"
        for pair in {"mog2": mog2, "codecs": codecs}[method](source.decode(video)):
            for stream, frame in zip(streams, pair, strict=True):
                stream.container.mux(stream.encode(frame))
        for stream in streams:
            stream.container.mux(stream.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
