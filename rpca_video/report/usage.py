"""What a run costs: seconds by stage, and memory."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

STAGES = ("read", "solve", "write")
# Seconds between looks at the memory in use. Filling 100 MB takes about this long.
SAMPLE_INTERVAL = 0.02


class Stopwatch:
    """Splits the time of the thread that made it among stages, which may nest.

    Work that other threads do meanwhile counts only as far as this thread waits for it, so the
    stages never add up to more than the total.
    """

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._began = self._lap = time.perf_counter()
        self._running: list[str] = []
        self._seconds = dict.fromkeys(STAGES, 0.0)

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

    def describe(self, frames: int) -> dict[str, float]:
        total = time.perf_counter() - self._began
        return {**self._seconds, "total": total, "fps": frames / total}

    def _book(self) -> None:
        now = time.perf_counter()
        if self._running:
            self._seconds[self._running[-1]] += now - self._lap
        self._lap = now


class MemoryWatch:
    """The most memory that the process held while this was open.

    The system's own high-water mark would not do: it covers a worker's earlier jobs as well.
    """

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._peak = 0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> MemoryWatch:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._thread.join()

    def peak_megabytes(self) -> float:
        self._peak = max(self._peak, self._process.memory_info().rss)
        return self._peak / 2**20

    def _watch(self) -> None:
        while not self._stopped.wait(SAMPLE_INTERVAL):
            self.peak_megabytes()
