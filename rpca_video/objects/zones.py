"""Named zones: which ones hold a point, and the time spent in each and the entries to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.errors import OptionError
from rpca_video.options import ZONE_SEPARATOR, Zone
from rpca_video.steps import Object

# An object has left a zone once it is this many of its sizes outside. One that sits on the line
# would else enter again with each flicker of its outline.
HYSTERESIS = 0.1


class ZoneUse(NamedTuple):
    """A row of zones.csv."""

    zone: str
    seconds: float  # In which at least one object's centroid was inside.
    entries: int  # An object that is first seen inside has entered too.
    objects: int


@dataclass
class _Tally:
    seconds: float = 0.0
    entries: int = 0
    inside: set[int] = field(default_factory=set)
    visitors: set[int] = field(default_factory=set)


class Zones:
    def __init__(self, zones: Sequence[Zone]) -> None:
        self.outlines = {zone.name: np.array(zone.corners, np.float32) for zone in zones}
        self._tallies = {name: _Tally() for name in self.outlines}

    def at(self, x: float, y: float) -> list[str]:
        return [name for name in self.outlines if self._depth(name, x, y) >= 0]

    def count(self, objects: Sequence[Object], seconds: float) -> None:
        """Add a frame that lasts this long."""
        for name, tally in self._tallies.items():
            present = {each.id for each in objects if name in each.zone.split(ZONE_SEPARATOR)}
            tally.seconds += seconds * bool(present)
            tally.entries += len(present - tally.inside)
            tally.visitors |= present
            tally.inside |= present
            for each in objects:
                if self._depth(name, each.x, each.y) < -HYSTERESIS * each.area**0.5:
                    tally.inside.discard(each.id)

    def uses(self) -> list[ZoneUse]:
        return [
            ZoneUse(name, round(tally.seconds, 6), tally.entries, len(tally.visitors))
            for name, tally in self._tallies.items()
        ]

    def _depth(self, name: str, x: float, y: float) -> float:
        """Corners lie between pixels, and a centroid's whole numbers at their middles."""
        return float(cv2.pointPolygonTest(self.outlines[name], (x + 0.5, y + 0.5), True))


def check_inside(zones: Sequence[Zone], width: float, height: float) -> None:
    for zone in zones:
        if not all(0 <= x <= width and 0 <= y <= height for x, y in zone.corners):
            raise OptionError(
                f"zone {zone.name} reaches outside the frame of {width:.0f}×{height:.0f};"
                " give it in the input's pixels, from the top left corner"
            )
