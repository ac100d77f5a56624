"""Follows a clip's masks, and gives its objects, events, zones and heat in the input's own units.

A thing is known to be an object only some time after it appears. So a frame's objects are handed
on late, once every track in it has an id or has ended. Events do not wait.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.frames import Frame, Layout
from rpca_video.objects.blobs import Blob
from rpca_video.objects.events import EventFinder, Moment
from rpca_video.objects.tracking import Tracker
from rpca_video.objects.tracks import Track
from rpca_video.objects.zones import Zones
from rpca_video.options import ZONE_SEPARATOR, EventOptions
from rpca_video.steps import Object, Step

LOOK_BACK = 10.0  # Seconds, beyond the least duration, for which a thing may wait before it moves.
WAITING_BYTES = 250 * 2**20  # Of the steps that wait for their objects: a second of 1080p.


class Origin(NamedTuple):
    """How the frames that are separated lie in the input."""

    frame: int  # The number of the first,
    time: float  # and its time.
    period: float  # Seconds that a frame lasts.
    width: int  # Of the input.
    height: int

    def moment(self, frame: Frame) -> Moment:
        """Return a separated frame's number and times in the input."""
        time = self.time + float(frame.time)
        return Moment(self.frame + frame.index, round(time, 6), round(time + self.period, 6))


class _Sightings(NamedTuple):
    """What a frame shows. The rows get their ids from the tracks."""

    moment: Moment
    found: dict[Track, tuple[Blob, Object]]

    @property
    def objects(self) -> list[Object]:
        rows = (row._replace(id=track.id) for track, (_, row) in self.found.items() if track.id)
        return sorted(rows, key=lambda row: row.id)


class Analysis:
    def __init__(
        self,
        layout: Layout,
        origin: Origin,
        options: EventOptions,
        *,
        still_objects: bool = False,
        live: bool = False,
    ) -> None:
        """With `still_objects`, a thing need not move to be an object.

        An event that is `live` ends without waiting for a still thing to move.
        """
        self.origin, self.grid, self.zones = origin, Grid(layout), Zones(options.zones)
        self.events = EventFinder(options.gap_seconds, [zone.name for zone in options.zones])
        self.heat = np.zeros(self.grid.shape)  # Seconds for which an object was in each cell.
        self.listeners: list[Callable[[list[Object]], None]] = []  # Told each frame's objects.
        self._min_duration = least = options.least_duration
        self._trial = least if live else self.reach
        self._scale = origin.width / layout.width, origin.height / layout.height
        # A frame of a time-lapse is long enough by itself, and one frame shows no motion.
        must_move = not (still_objects or layout.measured) and least > origin.period
        min_area = options.least_area / (self._scale[0] * self._scale[1])
        self._tracker = Tracker(self.grid, origin.period, min_area, least, must_move=must_move)
        self._waiting: deque[_Sightings] = deque()
        self._started: set[Track] = set()  # The objects in the latest frame.

    @property
    def count(self) -> int:
        return self._tracker.count

    @property
    def reach(self) -> float:
        """The most seconds by which an event's start can precede the frame that reveals it."""
        return self._min_duration + LOOK_BACK

    def follow(self, steps: Iterable[Step], *, wait: bool) -> Iterator[Step]:
        """Yield the steps with their objects.

        Unless they `wait`, they lack an object for as long as it has no id.
        """
        room = WAITING_BYTES // (3 * self.grid.layout.frame_bytes) if wait else 0
        held: deque[tuple[Step, _Sightings]] = deque()
        for step in steps:
            held.append((step, self.add(step)))
            while held and (len(held) > room or self._is_settled(held[0][1])):
                step, sightings = held.popleft()
                yield replace(step, objects=sightings.objects)
        yield from (replace(step, objects=sightings.objects) for step, sightings in held)

    def finish(self) -> None:
        while self._waiting:
            self._hand_on()
        self.events.end()

    def add(self, step: Step) -> _Sightings:
        now, time = self.origin.moment(step.frame), self.origin.time + float(step.frame.time)
        present = self._tracker.update(step)
        sightings = _Sightings(now, {track: self._describe(track, now) for track in present})
        self._waiting.append(sightings)
        self._update_events([track for track in present if track.id], now)
        while len(self._waiting) > 1 and (
            self._is_settled(self._waiting[0]) or self._waiting[0].moment.end < time - self.reach
        ):
            self._hand_on()
        return sightings

    def _describe(self, track: Track, now: Moment) -> tuple[Blob, Object]:
        blob, (across, down) = track.blob, self._scale
        x, y = (blob.centre.real + 0.5) * across - 0.5, (blob.centre.imag + 0.5) * down - 0.5
        left, top = round(blob.left * across), round(blob.top * down)
        extent = round(blob.right * across) - left, round(blob.bottom * down) - top
        zones = self.zones.at(x, y)
        track.zones.update(zones)
        place = round(x, 2), round(y, 2), round(blob.area * across * down), left, top, *extent
        return blob, Object(now.frame, now.start, 0, *place, ZONE_SEPARATOR.join(zones))

    def _update_events(self, objects: list[Track], now: Moment) -> None:
        events = self.events
        if objects:
            first, new = now, set(objects) - self._started
            if new:  # They count from their first frames, but not from within an earlier event.
                after = events.ended[-1].last_frame if events.ended else 0
                frames = (each for each in self._waiting if each.moment.frame > after)
                first = next(each.moment for each in frames if new & each.found.keys())
            events.add(objects, first, now)
        else:
            begun = (self.origin.time + track.since for track in self._tracker.tracks)
            earliest = min([*begun, now.end])
            events.pause(max(earliest, now.start - self._trial))
        self._started = {track for track in self._tracker.tracks if track.id}

    def _is_settled(self, sightings: _Sightings) -> bool:
        return all(track.id or track.appearance is None for track in sightings.found)

    def _hand_on(self) -> None:
        sightings = self._waiting.popleft()
        moment, objects = sightings.moment, sightings.objects
        seconds = (self._waiting[0].moment.start if self._waiting else moment.end) - moment.start
        self.zones.count(objects, seconds)
        for track, (blob, _) in sightings.found.items():
            if track.id:
                self.heat[blob.cells[:, 1], blob.cells[:, 0]] += seconds
        for listener in self.listeners:
            listener(objects)
