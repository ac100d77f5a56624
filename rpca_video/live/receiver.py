"""A camera, URL or pipe as one reader: one layout and one clock across all its connections."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain
from threading import Event

import av

from rpca_video.errors import InputError
from rpca_video.live.address import Address
from rpca_video.live.connection import Connection, LoginError, no_video
from rpca_video.video.colour import Colour, is_full_range, reformat
from rpca_video.video.readers.reader import Picture, Reader, Request
from rpca_video.video.readers.timeline import SMALLEST_STEP, Timeline
from rpca_video.video.readers.unpacking import SIZE_CHANGES, Unpacker

# Seconds between attempts, doubling from the first: a hiccup costs little, and a camera that is
# off for a night is not pestered.
FIRST_RETRY, SLOWEST_RETRY = 0.5, 10.0
LARGEST_LEAP = 60  # Seconds. A sender's clock that gains more on ours in one frame was reset.
# What webcams and MJPEG cameras send. As 4:2:0 planes they are half the work of RGB.
CAMERA_FORMATS = ("yuyv422", "uyvy422", "nv12", "yuv422p", "yuvj422p", "yuvj444p")

Stamped = tuple[av.VideoFrame, Fraction | None]


@dataclass
class Outages:
    count: int = 0
    reconnects: int = 0
    seconds: float = 0.0  # From the last frame before each to the first frame after it.


class Receiver(Reader):
    """Making one waits for the first frame. Its pictures can be read only once."""

    has_clock = True
    levels_judged = False
    expected_frames = None
    time_base = SMALLEST_STEP  # So coarse that one MP4 frame can last through weeks of outage.

    def __init__(
        self,
        address: Address,
        request: Request,
        camera: Mapping[str, str],
        closed: Event,
        tell: Callable[[str], None],
    ) -> None:
        super().__init__()
        self.outages = Outages()
        self._address, self._camera, self._closed, self._tell = address, camera, closed, tell
        self._pause = FIRST_RETRY
        self._connect()
        self._began = self._arrived = time.monotonic()
        self._last: Fraction | None = None
        first = self._first[0]
        self._first_size = first.width, first.height
        if request.planar and first.format.name in CAMERA_FORMATS:
            first = reformat(first, "yuv420p", Colour.of(first), full_range=is_full_range(first))
        self._unpack = Unpacker(address.name, first, self._connection.aspect, request)
        self.layout, self.colour = self._unpack.layout, self._unpack.colour
        self.bit_depth, self.stored_dtype = self._unpack.bit_depth, self.layout.dtype
        self.frame_rate = self._connection.frame_rate

    def pictures(self, start: Fraction) -> Generator[Picture]:
        while True:
            with closing(self._rest):
                yield from self._place(chain([self._first], self._rest))
            failure, kind = self._connection.failure, self._address.kind
            if kind == "camera":
                raise InputError(f"{self._address.name}: stopped sending; check its cable")
            if kind == "pipe" or (self._connection.finite and not failure):
                self.damage = failure
                return
            if not self._reconnect(failure or "the stream ended"):
                return

    def _connect(self) -> None:
        self._connection = Connection(self._address, self._camera)
        self._rest = self._connection.frames()
        first = next(self._rest, None)
        if first is None:
            raise no_video(self._address)
        self._first = first

    def _reconnect(self, reason: str) -> bool:
        """Try until frames come again, and return False if the stream is closed before that."""
        self.outages.count += 1
        earlier = self.outages.seconds
        self._tell(f"{self._address.name}: {reason}; reconnecting")
        while not self._closed.wait(self._pause):
            self._pause = min(2 * self._pause, SLOWEST_RETRY)
            try:
                self._connect()
            except LoginError:
                raise
            except InputError:
                continue
            finally:
                self.outages.seconds = earlier + time.monotonic() - self._arrived
            self.outages.reconnects += 1
            self._tell(f"{self._address.name}: back after {self.outages.seconds - earlier:.1f} s")
            return True
        return False

    def _place(self, frames: Iterator[Stamped]) -> Iterator[Picture]:
        """Give times to a connection's frames. Ours is the only clock that spans an outage."""
        period, connected = 1 / self.frame_rate, time.monotonic()
        timeline: Timeline | None = None
        offset = Fraction(0)
        for frame, stamp in frames:
            now = time.monotonic()
            elapsed = timeline.place(stamp) if timeline else None
            if elapsed is None or self._leaps(offset + elapsed, now):
                timeline = Timeline(stamp or Fraction(0), period)
                elapsed = timeline.place(stamp)
                if self._last is not None:
                    offset = max(self._last + period, Fraction(now - self._began))
            self._last, self._arrived = offset + elapsed, now
            if now - connected > SLOWEST_RETRY:  # One that fails at once goes on backing off.
                self._pause = FIRST_RETRY
            if (frame.width, frame.height) != self._first_size:
                self.notes.add(SIZE_CHANGES)
            if self._connection.met_damage:
                self.notes.add("some frames arrived damaged, and were left out")
            yield Picture(self._last, period, partial(self._unpack, frame))

    def _leaps(self, place: Fraction, now: float) -> bool:
        gain = float(place - (self._last or 0)) - (now - self._arrived)
        return self._address.kind != "pipe" and gain > LARGEST_LEAP
