"""What a run costs: seconds by stage, and memory."""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

import psutil

from rpca_video.frames import Clip, ClipView, Frame, Pixels
from rpca_video.output.report import STAGES, Timing

# Seconds between looks at the memory in use. Filling 100 MB takes about this long.
SAMPLE_INTERVAL = 0.02


class Usage:
    """A context manager that splits its thread's time among stages, and watches the memory.

    Stages may nest. Work on other threads counts only as far as this thread waits for it, so the
    stages never add up to more than the total. The system's own high-water mark of memory would
    not do: it covers a worker's earlier jobs as well.
    """

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._began = self._lap = time.perf_counter()
        self._running: list[str] = []
        self._seconds = dict.fromkeys(STAGES, 0.0)
        self._process, self._peak = psutil.Process(), 0
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Usage:
        self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._watcher.join()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if threading.get_ident() != self._thread:
            yield
            return
        self._book()
        self._running.append(name)
        try:
            yield
        finally:
            self._book()
            self._running.pop()

    def timing(self, frames: int) -> Timing:
        total = time.perf_counter() - self._began
        return Timing(**self._seconds, total=total, fps=frames / total)

    def peak_megabytes(self) -> float:
        self._peak = max(self._peak, self._process.memory_info().rss)
        return self._peak / 2**20

    def _book(self) -> None:
        now = time.perf_counter()
        if self._running:
            self._seconds[self._running[-1]] += now - self._lap
        self._lap = now

    def _watch(self) -> None:
        while not self._stopped.wait(SAMPLE_INTERVAL):
            self.peak_megabytes()


def timed(clip: Clip, usage: Usage) -> Clip:
    """Return a clip whose decoding is booked as reading, wherever a method asks for it."""

    def load(frame: Frame) -> Pixels:
        with usage.stage("read"):
            return frame.pixels

    def frames() -> Iterator[Frame]:
        untimed = clip.frames()
        try:
            while True:
                with usage.stage("read"):
                    frame = next(untimed, None)
                if frame is None:
                    return
                missing = partial(getattr, frame, "missing")
                yield Frame(frame.index, frame.time, partial(load, frame), missing)
        finally:
            if isinstance(untimed, Generator):
                untimed.close()

    return ClipView(clip, frames)
