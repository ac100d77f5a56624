"""A camera that publishes the hopping square: `python -m tests.live.publisher RTSP_URL`."""

import sys
import time
from itertools import cycle

import av

from tests.application import HEIGHT, WIDTH, make_scene

RATE = 25


def publish(url):
    with av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream("libx264", RATE, {"tune": "zerolatency", "g": "5"})
        stream.width, stream.height = WIDTH, HEIGHT
        began, tick = time.monotonic(), -1
        for pixels in cycle(make_scene().frames):
            tick = max(tick + 1, int((time.monotonic() - began) * RATE))
            time.sleep(max(0, began + tick / RATE - time.monotonic()))
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))


if __name__ == "__main__":
    publish(sys.argv[1])
