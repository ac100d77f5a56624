"""Small pictures of a bounded number of frames. All are (height, width, 3) uint8 RGB."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.sampling import Decimator
from rpca_video.frames import Pixels
from rpca_video.objects.analysis import Analysis
from rpca_video.objects.events import Event
from rpca_video.output import pictures
from rpca_video.output.measures import Measures
from rpca_video.steps import Object, Step
from rpca_video.video import Source, to_rgb8
from rpca_video.video.colour import convert, rgb8

# These keep the page to some megabytes: frames evenly spaced over the clip, the same over its
# events, and the events that have a frame of their own.
MOST_THUMBNAILS, MOST_EVENT_THUMBNAILS, MOST_PICTURED_EVENTS = 120, 60, 200
MOST_POINTS = 600  # Of the timeline. A longer clip is binned.
MOST_BOXES = 200  # In a frame. More would hide it.
INPUT_SIDE, PANEL_SIDE = 640, 320  # Pixels of the input, and of the two pictures beside it.
PCA_SIDE = 160  # Pixels of the pictures that eigen-backgrounds are made from.
CLOSE_UP_SIDE = 160  # Pixels of an event's picture, and of the one that a batch's index shows.
CLOSE_UP_ROOM = 1.3  # Its side in the frame, in lengths of the object.
JPEG_QUALITY = 80


class Thumbnail(NamedTuple):
    """One frame of the clip, as the page shows it. Frames and times are the input's."""

    frame: int  # From 1.
    time: float
    scene: int
    panels: tuple[bytes, ...]  # JPEGs of the input, the background and the foreground.
    small_input: Pixels
    small_background: Pixels


class Highlight(NamedTuple):
    """The frame of an event in which its objects are largest."""

    thumbnail: Thumbnail
    close_up: bytes


class Thumbnails:
    """Keeps evenly spaced frames, each scene's first, more of the events, and their objects."""

    def __init__(self, source: Source, analysis: Analysis) -> None:
        self.source, self.analysis = source, analysis
        self.highlights: dict[int, Highlight] = {}  # By event.
        self.objects: dict[int, list[Object]] = {}  # By frame.
        # The most objects in view, by bin of `bin_seconds` from the first frame.
        self.counts, self.bin_seconds = Counter[int](), analysis.origin.period
        self._spaced = Decimator[Thumbnail](MOST_THUMBNAILS)
        self._busy, self._busy_frames = Decimator[Thumbnail](MOST_EVENT_THUMBNAILS), 0
        self._firsts: dict[int, Thumbnail] = {}
        self._best: dict[int, Step] = {}  # Of each event that has not been pictured yet.
        analysis.listeners.append(self._note_objects)
        analysis.events.listeners.append(self._note_event)

    def add(self, step: Step, measures: Measures) -> None:
        event, keepers = self.analysis.events.current, list[Callable[[Thumbnail], None]]()
        if self._spaced.wants(step.frame.index):
            keepers.append(self._spaced.add)
        if step.scene not in self._firsts:
            keepers.append(lambda thumbnail: self._firsts.update({step.scene: thumbnail}))
        if event and step.objects and step.objects[0].frame >= event.first_frame:
            if self._busy.wants(self._busy_frames):
                keepers.append(self._busy.add)
            self._busy_frames += 1
            best = self._best.get(event.event)
            if event.event <= MOST_PICTURED_EVENTS and (not best or _area(step) > _area(best)):
                self._best[event.event] = step
        if keepers:
            thumbnail = self._draw(step)
            for keep in keepers:
                keep(thumbnail)

    def evenly_spaced(self) -> list[Thumbnail]:
        return _in_order([*self._spaced.items, *self._firsts.values()])

    def all(self) -> list[Thumbnail]:
        highlights = [each.thumbnail for each in self.highlights.values()]
        return _in_order([*self.evenly_spaced(), *self._busy.items, *highlights])

    def cover(self) -> bytes:
        """Return a JPEG of the first event, or else of the view."""
        first = next(iter(self.highlights.values()), None)
        return first.close_up if first else as_jpeg(self._spaced.items[0].small_input)

    def _draw(self, step: Step) -> Thumbnail:
        small, layout = pictures.shrunk(step, self.source.layout, INPUT_SIDE)
        drawn = pictures.background(small, layout), pictures.foreground(small, layout)
        whole, *others = (
            convert(pixels, layout, rgb8(layout), self.source.colour)
            for pixels in (small.frame.pixels, *drawn)
        )
        panels = whole, *(shrink(each, PANEL_SIDE) for each in others)
        frame = self.analysis.origin.frame + step.frame.index
        if len(self.objects) > 2 * (MOST_THUMBNAILS + MOST_EVENT_THUMBNAILS + MOST_PICTURED_EVENTS):
            kept = {each.frame for each in self.all()}
            self.objects = {key: found for key, found in self.objects.items() if key in kept}
        self.objects[frame] = list(step.objects[:MOST_BOXES])
        return Thumbnail(
            frame,
            self.analysis.origin.time + float(step.frame.time),
            step.scene,
            tuple(map(as_jpeg, panels)),
            shrink(panels[0], PCA_SIDE),
            shrink(panels[1], PCA_SIDE),
        )

    def _note_objects(self, objects: list[Object]) -> None:
        """These come late, and have the objects that had no id yet when their frame was drawn."""
        if not objects:
            return
        if objects[0].frame in self.objects:
            self.objects[objects[0].frame] = objects[:MOST_BOXES]
        elapsed = objects[0].time - self.analysis.origin.time + self.analysis.origin.period / 2
        while elapsed >= MOST_POINTS * self.bin_seconds:
            self.bin_seconds *= 2
            halves = self.counts
            self.counts = Counter({n // 2: max(halves[n], halves[n ^ 1]) for n in halves})
        place = int(elapsed / self.bin_seconds)
        self.counts[place] = max(self.counts[place], len(objects))

    def _note_event(self, event: Event, ended: bool) -> None:
        if ended and (step := self._best.pop(event.event, None)):
            self.highlights[event.event] = Highlight(self._draw(step), self._close_up(step))

    def _close_up(self, step: Step) -> bytes:
        picture, largest = to_rgb8(step.picture, self.source), max(step.objects, key=_own_area)
        height, width = picture.shape[:2]
        scale = width / self.analysis.origin.width
        side = max(round(CLOSE_UP_ROOM * scale * max(largest.width, largest.height)), CLOSE_UP_SIDE)
        middle = largest.top + largest.height / 2, largest.left + largest.width / 2
        top, left = (
            max(min(round(scale * place - side / 2), length - side), 0)
            for place, length in zip(middle, (height, width), strict=True)
        )
        return as_jpeg(shrink(picture[top : top + side, left : left + side], CLOSE_UP_SIDE))


def _own_area(each: Object) -> int:
    return each.area


def _area(step: Step) -> int:
    return sum(map(_own_area, step.objects))


def _in_order(thumbnails: list[Thumbnail]) -> list[Thumbnail]:
    kept = {each.frame: each for each in thumbnails}
    return [kept[frame] for frame in sorted(kept)]


def shrink(picture: Pixels, side: int) -> Pixels:
    """Return the picture with no side longer than this."""
    height, width = picture.shape[:2]
    factor = min(side / max(height, width), 1)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def as_jpeg(picture: Pixels) -> bytes:
    blue_first = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].data)
