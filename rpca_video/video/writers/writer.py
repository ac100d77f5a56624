"""Writers that do their work on a thread of their own, a few frames behind the caller."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from rpca_video.errors import writing_to
from rpca_video.frames import Pixels

_QUEUED_BATCHES = 3  # Enough to ride out an encoder's slow frames; 10 MB of 1080p planes.

Encoder = dict[str, str | int | None]


class FileSink(ABC):
    """One output. It is called from one thread at a time."""

    def __init__(
        self, path: Path, codec: str, preset: str | None = None, crf: int | None = None
    ) -> None:
        self.path = path
        self.encoder: Encoder = {"codec": codec, "preset": preset, "crf": crf}
        self.warnings: list[str] = []

    @abstractmethod
    def put(self, pixels: Pixels, time: Fraction) -> None: ...

    @abstractmethod
    def close(self, *, complete: bool) -> None:
        """Let go of the file; if `complete`, first write whatever is still missing from it."""


class _QueuedWriter:
    """A context manager. Arrays given to `write` must not be changed afterwards."""

    def __init__(self, sink: FileSink, batch: int = 1) -> None:
        """The thread is given `batch` frames at a time."""
        self.path = sink.path
        self.encoder = sink.encoder
        self.warnings = sink.warnings
        self._sink = sink
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="rpca-video-writer")
        self._pending: deque[Future[None]] = deque()
        self._batch_size = batch
        self._batch: list[Callable[[], None]] = []
        self._closed = False
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._abandon()

    def close(self) -> None:
        """Wait for the queued frames and finish the file."""
        if self._closed:
            return
        try:
            self._hand_over(room=0)
            with writing_to(self.path):
                if self._failure:
                    raise self._failure
                self._sink.close(complete=True)
            self._closed = True
        finally:
            self._abandon()

    def _abandon(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if not self._closed:
            self._closed = True
            with suppress(OSError, av.FFmpegError):  # The first failure is the one to report.
                self._sink.close(complete=False)

    def _submit(self, work: Callable[[], None]) -> None:
        self._batch.append(work)
        if len(self._batch) == self._batch_size:
            self._hand_over(room=_QUEUED_BATCHES)

    def _hand_over(self, room: int) -> None:
        self._pending.append(self._thread.submit(self._attempt, self._batch))
        self._batch = []
        with writing_to(self.path):
            while len(self._pending) > room:
                self._pending.popleft().result()

    def _attempt(self, batch: list[Callable[[], None]]) -> None:
        """A sink that has failed gets no more frames: its next error would hide the cause."""
        if self._failure is None:
            try:
                for work in batch:
                    work()
            except Exception as error:
                self._failure = error
                raise


class Writer(_QueuedWriter):
    def write(self, pixels: Pixels, time: Fraction) -> None:
        self.draw(lambda: pixels, time)

    def draw(self, picture: Callable[[], Pixels], time: Fraction) -> None:
        """Write a frame that is made on the writer's thread, after those before it."""
        self._submit(lambda: self._sink.put(picture(), time))


class ArrayWriter(_QueuedWriter):
    def write(self, frame: Pixels) -> None:
        self._submit(lambda: self._sink.put(frame, Fraction(0)))
