"""A source read on its own thread, so that it never delays a stop, and its queue of frames."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from threading import Condition, Event, Thread
from typing import NamedTuple

from rpca_video.errors import OptionError
from rpca_video.frames import Frame
from rpca_video.live.address import Address
from rpca_video.live.footage import Footage
from rpca_video.live.receiver import Outages, Receiver
from rpca_video.options import ReadOptions, StreamOptions
from rpca_video.video import Source, open_source
from rpca_video.video.paths import frames_path
from rpca_video.video.readers.reader import Request

STOP_POLL = 0.1  # Seconds between checks for a stop, while no frame comes.
# Seconds for which a camera's frames may come ahead of their time: those that piled up while we
# started. After that a frame is due as it arrives, whatever the camera's clock says.
CATCH_UP = 3.0
# Seconds that the first frame may wait for start-up. After that a live source's frames are skipped.
STALE_AFTER = 2.0
END_GRACE = 1.0  # Seconds that the frames of a duration may be late. A dead source ends after it.

# A frame may wait this many seconds, which rides out a key frame or a burst from the network.
# Any longer means that the source is faster than we are.
MAX_WAIT = 0.25
MOST_WAITING = 8  # Frames: as many as come in that time at 30 frames/s.


class Arrival(NamedTuple):
    frame: Frame
    arrived: float  # On the monotonic clock, like `due`.
    due: float  # Later than `arrived` if the source sent the frame ahead of its time.


class Feed:
    """Call `open`, `start`, `arrivals` and `close`, in that order."""

    def __init__(
        self,
        address: Address,
        reading: ReadOptions,
        options: StreamOptions,
        *,
        rgb: bool,
        warn: Callable[[str], None],
        footage: Footage | None = None,
    ) -> None:
        if options.camera and address.kind != "camera":
            raise OptionError(f"camera options do not apply to {address.name}; leave them out")
        if options.insecure and not address.uses_tls:
            raise OptionError(
                f"insecure does not apply to {address.name}; it applies to https and rtsps"
            )
        if reading.fps and address.kind in ("camera", "network"):
            raise OptionError(f"fps does not apply to {address.name}, which sets its own pace")
        if reading.fps and footage:
            raise OptionError("fps does not apply to a pipe's clips, which keep the sender's times")
        self.outages = Outages()
        self._address, self._reading, self._options = address, reading, options
        self._rgb, self._warn, self._footage = rgb, warn, footage
        self._receiver: Receiver | None = None
        self._backlog = Backlog()
        self._opened: Future[Source] = Future()
        self._failure: Exception | None = None
        self._ready, self._fresh, self._warm, self._closed = Event(), Event(), Event(), Event()
        self._origin = math.inf  # When the stream's time was 0, on the monotonic clock.
        # A daemon, because nothing can interrupt a read from a silent source. If it outlives
        # `close`, the process must end without finalising Python; `cli.process` knows it by name.
        self._thread = Thread(target=self._run, name="rpca-video-feed", daemon=True)

    @property
    def dropped(self) -> int:
        return self._backlog.dropped

    def open(self, stopping: Callable[[], bool]) -> Source | None:
        """Wait for the source's first frame; None if the stream is stopped before it."""
        self._thread.start()
        while not stopping():
            if wait([self._opened], STOP_POLL).done:
                return self._opened.result()
        return None

    def start(self, stopping: Callable[[], bool]) -> bool:
        """Say that frames are wanted now, and wait for a fresh one; False if a stop comes first."""
        self._ready.set()
        while not stopping():
            if self._fresh.wait(STOP_POLL):
                return True
        return False

    def arrivals(self, stopping: Callable[[], bool]) -> Iterator[Arrival]:
        """Yield at least one frame, and more until the source ends, time is up, or a stop."""
        deadline = (self._reading.duration or math.inf) + END_GRACE
        while not (self._warm.is_set() and stopping()):
            ended = self._backlog.ended
            if arrival := self._backlog.take(STOP_POLL):
                yield arrival
                if not self._warm.is_set():  # The first frame sets up the model and the files.
                    self._origin = time.monotonic()
                    self._warm.set()
            elif ended or time.monotonic() - self._origin > deadline:
                break
        if self._failure:
            raise self._failure

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            if self._receiver:
                self.outages = self._receiver.outages(self._reading.duration or math.inf)
            self._ready.set()
            self._warm.set()
            self._backlog.end()
            self._thread.join(END_GRACE)

    def _run(self) -> None:
        try:
            source = self._open_source()
            source = source.in_rgb() if self._rgb else source
            self._opened.set_result(source)
            if self._receiver and not self._ready.wait(STALE_AFTER):
                self._receiver.skip_until(self._ready)
            self._fresh.set()
            self._read(source)
        except Exception as error:  # Raised again on the thread that waits for frames.
            self._failure = error
            if not self._opened.done():
                self._opened.set_exception(error)
        finally:
            self._fresh.set()
            self._backlog.end()

    def _open_source(self) -> Source:
        address, reading = self._address, self._reading
        if address.kind == "file":
            path = frames_path(Path(address.target))
            return open_source(path, planar=True, live=True, **asdict(reading))
        request = Request(reading.gray, reading.scale, planar=True)
        receiver = Receiver(
            address, request, self._options, self._closed, self._warn, self._footage
        )
        self._receiver = receiver
        return Source(address.name, receiver, duration=reading.duration, fps=reading.fps, live=True)

    def _read(self, source: Source) -> None:
        kind = self._address.kind
        can_wait = kind != "camera" and not self._address.name.startswith("rtsp")
        with closing(source.frames()) as frames:
            for frame in frames:
                due = self._origin + frame.time if frame.index else time.monotonic()
                if kind == "file":
                    self._closed.wait(due - time.monotonic())
                if self._closed.is_set():
                    return
                now = time.monotonic()
                early = due > now and (can_wait or now - self._origin < CATCH_UP)
                # A file that is decoded too slowly is late, though each frame has only just come.
                arrived = min(now, due) if kind == "file" else now
                self._backlog.put(Arrival(frame, arrived, due if early else arrived))
                self._warm.wait()


class Backlog:
    """A bounded queue that keeps the order, but skips to the newest frame when it runs late."""

    def __init__(self) -> None:
        self.dropped = 0
        self.ended = False
        self._waiting: deque[Arrival] = deque()
        self._overrun = False
        self._changed = Condition()

    def put(self, arrival: Arrival) -> None:
        """Add a frame. One that is ahead of its time waits for room, but only until it is due."""
        with self._changed:
            self._changed.wait_for(self._has_room, arrival.due - time.monotonic())
            if self.ended:
                return
            if not self._has_room():
                self._drop()
                self._overrun = True
            self._waiting.append(arrival)
            self._changed.notify_all()

    def take(self, timeout: float) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.ended, timeout)
            if not self._waiting:
                return None
            if self._overrun or time.monotonic() - self._waiting[0].due > MAX_WAIT:
                while len(self._waiting) > 1:
                    self._drop()
            self._overrun = False
            self._changed.notify_all()
            return self._waiting.popleft()

    def end(self) -> None:
        """Accept no more frames. Those that wait can still be taken."""
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self.ended or len(self._waiting) < MOST_WAITING

    def _drop(self) -> None:
        self._waiting.popleft()
        self.dropped += 1
