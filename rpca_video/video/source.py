"""An opened input: the chosen part of it, on the chosen clock."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from contextlib import closing
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import InputError
from rpca_video.frames import Frame, Layout, Pixels
from rpca_video.video.calibration import Interval
from rpca_video.video.colour import convert, unpacked
from rpca_video.video.readers.reader import Reader, as_rate
from rpca_video.video.readers.sound import Soundtrack

_ROUNDING = Fraction(1, 2000)  # Seconds. Matroska and users both round times to milliseconds.


class _LeadIn(NamedTuple):
    """What a reader passes on its way to the chosen part."""

    began: Fraction  # The time of the first frame that it gave.
    frames: int
    ended: Fraction  # The time of the first chosen frame.


class RgbFrame(Frame):
    """A frame of planar video in RGB, with the same frame in planes."""

    def __init__(self, planar: Frame, load: Callable[[], Pixels]) -> None:
        super().__init__(planar.index, planar.time, load)
        self.planar = planar


class Source:
    """A clip that can be read many times, also by several threads at once.

    `frame_count`, `duration`, `damaged` and `warnings` are final after one complete read.
    """

    def __init__(
        self,
        path: Path | str | None,
        reader: Reader,
        *,
        start: float = 0.0,
        duration: float | None = None,
        fps: float | None = None,
        like: Source | None = None,
        live: bool = False,
    ) -> None:
        self.path = path
        self.live = live  # Its writers must keep up, and leave playable files at any moment.
        self.bit_depth = reader.bit_depth
        self.stored_dtype = reader.stored_dtype
        self.levels_estimated = _has_estimated_levels(reader)
        self.frame_rate = as_rate(fps) if fps else reader.frame_rate
        self.time_base = 1 / self.frame_rate if fps else reader.time_base
        self.has_clock = bool(fps) or reader.has_clock
        self.frame_count: int | None = None
        self.duration: float | None = None
        self.last_frame_duration = 1 / self.frame_rate
        self._reader = reader
        self._retimed = bool(fps)
        slack = min(_ROUNDING, 1 / self.frame_rate / 2)
        self._start = Fraction(float(start)) - slack  # Fraction takes no NumPy float32.
        self._stop = math.inf if duration is None else self._start + Fraction(float(duration))
        self._lead_in = None if start else _LeadIn(Fraction(0), 0, Fraction(0))
        self.longest_pause = max(1 / self.frame_rate, 0 if fps else reader.longest_pause)
        self.field_order = reader.field_order
        self._own = reader.layout if like is None else _levels_beside(reader, like)
        self.layout: Layout = self._own if like is None else self._layout_like(like.layout)
        self.colour = reader.colour if like is None else like._reader.colour
        self._planar: Source | None = None
        self.channel: int | None = None  # The one that is read, if one was chosen.
        self.calibration = reader.calibration
        if fps and self.calibration:
            self.calibration = replace(self.calibration, interval=Interval(1 / float(fps)))

    def in_rgb(self) -> Source:
        """Return a "yuv420" source as it would be read in RGB, and any other as it is."""
        if self.layout.kind != "yuv420":
            return self
        twin = copy(self)
        twin.layout, twin._planar = unpacked(self.layout), self
        return twin

    @property
    def planar(self) -> Source:
        """The source that `in_rgb` made this one from, or else itself."""
        return self._planar or self

    @cached_property
    def first_number(self) -> int:
        """The place of the first frame in the whole input, counting from 1."""
        began, passed, _ = self._find_lead_in()
        return self._reader.count_before(began) + passed + 1

    @property
    def first_time(self) -> Fraction:
        """The time of the first frame in the whole input, in seconds."""
        return self._find_lead_in().ended

    @property
    def soundtrack(self) -> Soundtrack | None:
        """The sound that goes with the frames. A new frame rate would leave it out of step."""
        own = self._reader.soundtrack
        if own is None or self.live or self._retimed:
            return None
        return own._replace(start=self.first_time)

    @property
    def expected_frames(self) -> int | None:
        if self.frame_count is not None:
            return self.frame_count
        return self._stated_frames

    @cached_property
    def _stated_frames(self) -> int | None:
        end = min(self._reader.expected_frames or math.inf, self._stop * self.frame_rate)
        if end == math.inf:
            return None
        return max(0, math.ceil(end) - math.ceil(self._start * self.frame_rate)) or None

    @property
    def damaged(self) -> bool:
        return self._reader.damage is not None

    @property
    def warnings(self) -> list[str]:
        lines = sorted(self._reader.notes)
        if self.damaged:
            count = "" if self.frame_count is None else f"; read {self.frame_count} frames"
            lines.insert(0, f"{self._name} is damaged: {self._reader.damage}{count}")
        return lines

    def set_levels(self, black: float, white: float) -> None:
        """Replace the estimated black and white. The samples stay as they are."""
        if _has_estimated_levels(self._reader):
            self._own = self.layout = replace(self.layout, black=black, white=white)

    def frames(self) -> Generator[Frame]:
        """Yield the frames, at times that start at 0 and strictly increase."""
        count, origin, last, length = 0, Fraction(0), Fraction(0), self.last_frame_duration
        bounded = self._stop != math.inf  # Comparing fractions takes a while.
        # A new clock counts frames from the first, so it cannot skip ahead.
        first_wanted = Fraction(0) if self._retimed else max(self._start, Fraction(0))
        with closing(self._reader.pictures(first_wanted)) as pictures:
            for number, (time, duration, load, load_rgb) in enumerate(pictures):
                if number == 0:
                    began = time
                if self._retimed:
                    time, duration = number / self.frame_rate, 1 / self.frame_rate
                if bounded and time >= self._stop:
                    break
                if count == 0 and time < self._start:
                    continue
                if count == 0:
                    origin, self._lead_in = time, _LeadIn(began, number, time)
                frame = Frame(
                    count, time - origin if origin else time, partial(self.planar._load, load)
                )
                yield RgbFrame(frame, load_rgb) if self._planar and load_rgb else frame
                count, last, length = count + 1, frame.time, duration
        if count == 0:
            raise InputError(
                f"{self._name}: has no frames in the chosen part; "
                "give an earlier start or a longer duration"
            )
        self.frame_count, self.last_frame_duration = count, length
        self.duration = float(last + length) if self.has_clock else None

    @property
    def _name(self) -> object:
        return self.path or "the array"

    def _find_lead_in(self) -> _LeadIn:
        if self._lead_in is None:
            with closing(self.frames()) as frames:
                next(frames)
        assert self._lead_in is not None
        return self._lead_in

    def _layout_like(self, other: Layout) -> Layout:
        width, height = self._own.width, self._own.height
        # An odd size cannot be packed, and cannot be the size of the packed clip either.
        layout = unpacked(other) if width % 2 or height % 2 else other
        return replace(layout, width=width, height=height)

    def _load(self, load: Callable[[], Pixels]) -> Pixels:
        pixels, layout = load(), self._own
        if layout.kind == "yuv420" and self._reader.colour.matrix != self.colour.matrix:
            pixels = convert(pixels, layout, unpacked(layout), self._reader.colour)
            layout = unpacked(layout)
        return convert(pixels, layout, self.layout, self.colour)


def _has_estimated_levels(reader: Reader) -> bool:
    """Gray video of 9 to 14 bits is measured too, but shown and stored by its format's levels."""
    return reader.layout.measured and not 8 < reader.bit_depth < 16


def _levels_beside(own: Reader, other: Source) -> Layout:
    """Return a companion's layout, with the other's levels if it is in the other's units.

    Judged apart, an empty scene could get a lower white than the clip that has things in it.
    """
    mine, theirs = own.layout, unpacked(other.layout)
    same_type = other.levels_estimated and mine.dtype == theirs.dtype
    plain_numbers = mine.dtype.kind == "f" and mine.white != 1
    if _has_estimated_levels(own) and (same_type or plain_numbers):
        return replace(mine, black=theirs.black, white=theirs.white)
    return mine
