"""The few frames that wait between the source's thread and the separation."""

from __future__ import annotations

import time
from collections import deque
from threading import Condition
from typing import NamedTuple

from rpca_video.clip import Frame

# A frame may wait this many seconds, which rides out a key frame or a burst from the network.
# Any longer means that the source is faster than we are.
PATIENCE = 0.25
MOST_WAITING = 8  # Frames: as many as come in that time at 30 frames/s.


class Arrival(NamedTuple):
    frame: Frame
    arrived: float  # On the monotonic clock, like `due`.
    due: float  # Later than `arrived` if the source sent the frame ahead of its time.


class Backlog:
    """Hands frames on in order while they are fresh, and skips to the newest once they are not."""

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
            if self._overrun or time.monotonic() - self._waiting[0].due > PATIENCE:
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
