"""Senders on this computer, and ways to run `stream` beside a test."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from rpca_video.live.address import parse_address
from rpca_video.live.stream import Callbacks, Stream
from rpca_video.options import SeparationOptions, Settings, StreamOptions
from tests.application import COMMAND

PASSWORD = "hunter2secret"
TIMEOUT = 180  # Seconds. The first frame may have to compile the kernels, on a busy machine.


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def recording(parent="separated"):
    (folder,) = Path(parent).iterdir()
    return folder


def rows(parent="separated"):
    """The frame numbers and times that the tables of all segments hold so far."""
    tables = sorted(Path(parent).rglob("frames.csv"))
    lines = [line for table in tables for line in table.read_text().split("\n")[1:-1]]
    return [(int(line.split(",")[0]), float(line.split(",")[1])) for line in lines]


def played(path):
    """The time of each frame of a video, which must decode without an error."""
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def looped(scene, count):
    return scene.frames[np.arange(count) % len(scene.frames)]


def mentions_password(*texts, parent="separated"):
    paths = list(Path(parent).rglob("*"))
    stored = [path.read_bytes().decode("latin-1") for path in paths if path.is_file()]
    return any(PASSWORD in text for text in [*texts, *stored, *map(str, paths)])


@contextmanager
def process(*arguments, **settings):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "stream", *arguments], **pipes, **settings) as child:
        try:
            yield child
        finally:
            child.kill()


class Running(threading.Thread):
    """A stream on a thread of this process. Leaving the context stops it."""

    def __init__(self, source, **options):
        super().__init__()
        self.notes, self.warnings, self.stop = [], [], threading.Event()
        callbacks = Callbacks(self.stop.is_set, self.notes.append, self.warnings.append)
        settings = Settings(separation=SeparationOptions("online"))
        self.stream = Stream(parse_address(source), settings, StreamOptions(**options), callbacks)

    def run(self):
        self.recorded = self.stream.run()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop.set()
        self.join()

    def wait_for_frames(self, count):
        target = self.stream.status().frames + count
        wait_until(lambda: self.stream.status().frames >= target or not self.is_alive())
        assert self.is_alive()

    def wait_for_warnings(self, count):
        wait_until(lambda: len(self.warnings) >= count or not self.is_alive())

    @property
    def said(self):
        return json.dumps([self.notes, self.warnings])
