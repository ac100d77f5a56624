"""Times that start at 0 and strictly increase, from whatever stamps a file has."""

from __future__ import annotations

from fractions import Fraction

JOINABLE = "mpegts", "mpeg"  # Recordings in these are joined by putting their bytes end to end.
SMALLEST_STEP = Fraction(1, 1000)  # Seconds. Matroska cannot tell closer frames apart.
_RESTART = Fraction(1)  # Seconds. A clock that goes back further was restarted.
_OVERLAP = 4  # Frames. In a joinable file, going back further is a restart even within a second.
_LEAP = 10  # Seconds. Where FFmpeg, too, takes a jump in an MPEG stream for another clock.
_LEAP_STEPS = 10  # Times the step before it, so that the steps of a time-lapse are no leaps.


def is_leap(step: Fraction | float, step_before: Fraction | float) -> bool:
    return step > max(_LEAP, _LEAP_STEPS * step_before)


class Timeline:
    def __init__(self, origin: Fraction, period: Fraction, *, joinable: bool = False) -> None:
        """A `joinable` file may be several put end to end, so a leap in it is no pause."""
        self._origin = origin
        self._period = period
        self._joinable = joinable
        self._restart = min(_RESTART, _OVERLAP * period) if joinable else _RESTART
        self._last: Fraction | None = None
        self._step: Fraction | None = None  # The latest step forward, as stamped.

    def place(self, stamp: Fraction | None) -> Fraction:
        """Return the time of the next frame, given the file's stamp for it."""
        following = Fraction(0) if self._last is None else self._last + self._period
        time = following if stamp is None else stamp - self._origin
        if stamp is not None and self._last is not None and time <= self._last:
            if self._last - time > self._restart or time <= 0 < self._last - self._period:
                self._origin, time = stamp - following, following
            else:  # A small step leaves room for the frames whose stamps are right.
                time = self._last + min(SMALLEST_STEP, self._period)
        elif self._joinable and self._last is not None:
            before, self._step = self._step, time - self._last
            if before is not None and is_leap(self._step, before):
                self._origin += self._step - before
                time = self._last + before
        self._last = time
        return time
