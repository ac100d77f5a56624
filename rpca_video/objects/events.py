"""Events: the times in which there are objects, joined over short pauses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rpca_video.objects.tracks import Track


class Event(NamedTuple):
    """A row of events.csv. Times and frames are the input's own."""

    event: int  # From 1.
    start: float
    end: float  # When its last frame ends.
    first_frame: int
    last_frame: int
    objects: int
    zones: tuple[str, ...]


class Moment(NamedTuple):
    """A frame of the input."""

    frame: int  # From 1.
    start: float
    end: float


# Told an event when it starts, and again, with True, when it has ended.
EventListener = Callable[[Event, bool], None]


class EventFinder:
    def __init__(self, gap: float, zones: Sequence[str]) -> None:
        self.ended: list[Event] = []
        self.current: Event | None = None  # As far as it has come.
        self.listeners: list[EventListener] = []
        self._gap, self._zones = gap, zones
        self._ids: set[int | None] = set()

    def add(self, objects: Sequence[Track], first: Moment, now: Moment) -> None:
        """Note the objects of a frame. One of them has been there since `first`."""
        if self.current and self._is_over(first.start):
            self.end()
        number, earlier = len(self.ended) + 1, self.current
        if earlier is None:
            self._ids = set()
        self._ids.update(track.id for track in objects)
        zones = set(earlier.zones if earlier else ()).union(*(track.zones for track in objects))
        if earlier and earlier.first_frame < first.frame:
            first = Moment(earlier.first_frame, earlier.start, earlier.start)
        names = tuple(name for name in self._zones if name in zones)
        self.current = Event(
            number, first.start, now.end, first.frame, now.frame, len(self._ids), names
        )
        if earlier is None:
            self._tell(self.current, False)

    def pause(self, until: float) -> None:
        """Note that no object can turn out to have been there before this time."""
        if self.current and self._is_over(until):
            self.end()

    def end(self) -> None:
        if event := self.current:
            self.current = None
            self.ended.append(event)
            self._tell(event, True)

    def _is_over(self, time: float) -> bool:
        assert self.current is not None
        return round(time - self.current.end, 6) >= self._gap

    def _tell(self, event: Event, ended: bool) -> None:
        for listener in self.listeners:
            listener(event, ended)
