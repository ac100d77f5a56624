"""Times that start at 0 and strictly increase, from whatever stamps a file has."""

from __future__ import annotations

from fractions import Fraction

SMALLEST_STEP = Fraction(1, 1000)  # Seconds. Matroska cannot tell closer frames apart.
_RESTART = 1  # Seconds. A clock that goes back further was restarted, as in joined recordings.


class Timeline:
    def __init__(self, origin: Fraction, period: Fraction) -> None:
        self._origin = origin
        self._period = period
        self._last: Fraction | None = None

    def place(self, stamp: Fraction | None) -> Fraction:
        """Return the time of the next frame, given the file's stamp for it."""
        following = Fraction(0) if self._last is None else self._last + self._period
        time = following if stamp is None else stamp - self._origin
        if stamp is not None and self._last is not None and time <= self._last:
            if self._last - time > _RESTART or time <= 0 < self._last - self._period:
                self._origin, time = stamp - following, following
            else:  # A small step leaves room for the frames whose stamps are right.
                time = self._last + min(SMALLEST_STEP, self._period)
        self._last = time
        return time
