"""A camera, URL or pipe as one reader: one layout and one clock across all its connections."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from threading import Event

import av
import numpy as np

from rpca_video.errors import InputError
from rpca_video.live.address import Address
from rpca_video.live.connection import UNDECODABLE, Connection
from rpca_video.live.footage import Footage
from rpca_video.live.opening import LoginError
from rpca_video.live.transport import CertificateError
from rpca_video.options import StreamOptions
from rpca_video.video.colour import Colour, is_full_range, reformat
from rpca_video.video.levels import with_estimated_levels
from rpca_video.video.readers.container import SMALLEST_STEP, Timeline
from rpca_video.video.readers.movie import SIZE_CHANGES, Unpacker
from rpca_video.video.readers.reader import Reader, Request, TimedFrame

# Seconds between attempts, doubling from the first: a hiccup costs little, and a camera that is
# off for a night gets few requests.
FIRST_RETRY, SLOWEST_RETRY = 0.5, 10.0
LARGEST_LEAP = 60  # Seconds. A sender's clock that gains more on ours in one frame was reset.
# A recording that ends before a silence has grown into a lost connection still counts it as an
# outage, if it has lasted this many seconds, and twice as long as any before it.
SHORTEST_OUTAGE = 1.0
# What webcams and MJPEG cameras send. As 4:2:0 planes they are half the work of RGB.
CAMERA_FORMATS = ("yuyv422", "uyvy422", "nv12", "yuv422p", "yuvj422p", "yuvj444p")

Stamped = tuple[av.VideoFrame, Fraction | None]


@dataclass(frozen=True)
class Outages:
    count: int = 0
    reconnects: int = 0
    seconds: float = 0.0  # From the last frame before each to the first frame after it, or the end.


class Receiver(Reader):
    """Reconnects after an outage. The constructor waits for a frame, and it is read only once."""

    has_clock = True
    expected_frames = None
    time_base = SMALLEST_STEP  # So coarse that one MP4 frame can last through weeks of outage.

    def __init__(
        self,
        address: Address,
        request: Request,
        options: StreamOptions,
        closed: Event,
        warn: Callable[[str], None],
        footage: Footage | None = None,
    ) -> None:
        super().__init__()
        self._footage = footage
        self._address, self._options, self._closed, self._warn = address, options, closed, warn
        # Those that are over, and whether one is under way. One value, as another thread reads it.
        self._outages = Outages(), False
        self._waiting_since: float | None = None  # None while a frame is being handed on.
        self._longest_wait = 0.0
        self._pause = FIRST_RETRY
        self._first: Stamped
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
        # A blank first frame says nothing of the levels, and waiting for more would be latency.
        if self.bit_depth == 16 and np.ptp(pixels := self._unpack(first)):
            self.layout = with_estimated_levels(self.layout, [pixels], counts=True)
        self.frame_rate = self._connection.frame_rate

    def skip_until(self, ready: Event) -> None:
        """Discard a live source's frames in real time until `ready`, to begin with a fresh one."""
        if self._address.kind == "pipe" or self._connection.finite:
            return
        origin = self._first[1]
        for frame, stamp in self._rest:
            self._first = frame, stamp
            elapsed = 0 if stamp is None or origin is None else stamp - origin
            if ready.wait(self._began + elapsed - time.monotonic()):
                break
        ready.wait()
        self._began = self._arrived = time.monotonic()

    def pictures(self, start: Fraction) -> Generator[TimedFrame]:
        while True:
            connection, name, kind = self._connection, self._address.name, self._address.kind
            with closing(self._rest):
                yield from self._with_times(chain([self._first], self._rest))
            self._waiting_since, failure = None, connection.failure
            if kind != "network" and failure == UNDECODABLE:
                raise InputError(f"{name}: {failure} any more; check what sends it")
            if kind == "camera":
                raise InputError(f"{name}: stopped sending; check its cable")
            if kind == "pipe" or connection.finite:  # A new connection would begin the file anew.
                self.damage = failure or ("frames were lost" if connection.met_damage else None)
                return
            if not self._reconnect(failure or "the stream ended"):
                return

    def outages(self, duration: float) -> Outages:
        """Count them for a recording that ends now, or has ended at `duration`. For any thread."""
        end = min(time.monotonic(), self._began + duration)
        (over, lost), waiting_since = self._outages, self._waiting_since
        if not lost:
            if waiting_since is None or self._address.kind == "pipe" or self._connection.finite:
                return over
            usual = max(self._longest_wait, self._connection.usual_silence)
            if end - waiting_since < max(SHORTEST_OUTAGE, 2 * usual):
                return over
        seconds = over.seconds + max(0, end - self._arrived)
        return replace(over, count=over.count + 1, seconds=seconds)

    def _connect(self) -> None:
        self._connection = Connection(self._address, self._options, self._footage)
        self._rest = self._connection.frames()
        first = next(self._rest, None)
        if first is None:
            raise self._connection.no_video()
        self._first = first

    def _reconnect(self, reason: str) -> bool:
        """Try until frames come again, and return False if the stream is closed before that."""
        over, warned = self._outages[0], False
        self._outages = over, True
        self._warn(f"{self._address.name}: {reason}; reconnecting")
        while not self._closed.wait(self._pause):
            self._pause = min(2 * self._pause, SLOWEST_RETRY)
            try:
                self._connect()
            except LoginError:
                raise
            except InputError as error:
                if isinstance(error, CertificateError) and not warned:
                    warned = True
                    self._warn(str(error))
                continue
            gap = time.monotonic() - self._arrived
            self._outages = Outages(over.count + 1, over.reconnects + 1, over.seconds + gap), False
            self._warn(f"{self._address.name}: back after {gap:.1f} s")
            return True
        return False

    def _with_times(self, frames: Iterator[Stamped]) -> Iterator[TimedFrame]:
        """Give times to a connection's frames. Ours is the only clock that spans an outage."""
        period, connected = 1 / self.frame_rate, time.monotonic()
        timeline: Timeline | None = None
        offset = Fraction(0)
        for frame, stamp in frames:
            now = time.monotonic()
            held_back = self._connection.failure is not None  # It arrived before the failure.
            if not held_back:
                self._longest_wait = max(self._longest_wait, now - (self._waiting_since or now))
            self._waiting_since = None
            elapsed = timeline.place(stamp) if timeline else None
            if elapsed is None or self._leaps(offset + elapsed, now):
                timeline = Timeline(stamp or Fraction(0), period)
                elapsed = timeline.place(stamp)
                if self._last is not None:
                    offset = max(self._last + period, Fraction(now - self._began))
            self._last, self._arrived = offset + elapsed, self._arrived if held_back else now
            if now - connected > SLOWEST_RETRY:  # One that fails at once goes on backing off.
                self._pause = FIRST_RETRY
            if (frame.width, frame.height) != self._first_size:
                self.notes.add(SIZE_CHANGES)
            if self._connection.met_damage:
                self.notes.add("some frames arrived damaged, and were left out")
            if self._footage:
                self._footage.place(frame, stamp, self._last, period)
            yield self._unpack.timed(frame, self._last, period)
            self._waiting_since = time.monotonic()

    def _leaps(self, place: Fraction, now: float) -> bool:
        """Tell whether the sender's clock has jumped ahead of ours."""
        gain = float(place - (self._last or 0)) - (now - self._arrived)
        # A pipe may run ahead of time as it likes, unless that is the clock of a second recording.
        return gain > LARGEST_LEAP and (self._address.kind != "pipe" or self._connection.joinable)
