"""One thing's track: its motion and appearance, and how well a blob or a later track fits them."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from rpca_video.compute.sampling import thinned
from rpca_video.frames import Layout, Pixels
from rpca_video.objects.blobs import Blob, Colours, touches_border
from rpca_video.objects.occlusion import Placement, Template

# The weight of the latest frame in the running means. In a shared blob a place is less certain.
VELOCITY_GAIN, SHARED_VELOCITY_GAIN, APPEARANCE_GAIN = 0.4, 0.15, 0.1
# With less than this share of its area, or in other colours, a thing is partly hidden, and
WHOLE_SHARE, PARTIAL_GAIN = 0.8, 0.02  # its means hardly follow.
LEAST_SUPPORT = 0.05  # Of a template in a shared blob. With less, its object is hidden.
TEMPLATE_SECONDS = 2.0  # After this long in a shared blob, a body has another pose.
COLOUR_LEVELS = 40.0  # A difference in mean colour that counts like a distance of one size.
SLACK = 0.01  # Of the frame's diagonal: what any place may be off by, however small the thing.
STIR_CELLS, STIR_LEVELS = 400, 20.0  # The cells that are compared, and a change that is no noise.

OCCLUSION_SECONDS = 3.0  # For which an object may be hidden and keep its id.
REST_SECONDS = 600.0  # The same, if it had stopped: the background may have taken it in.
RESTING_SPEED = 1.0  # Sizes a second.
LEAVING_SHARE = 0.6  # Of its usual area. With less in view at the border, an object is leaving.
SAME_OBJECT = 2.5  # The greatest cost at which a new track continues a lost one.


class Appearance:
    """A blob in its frame. Most never need a template, so that is made on demand."""

    def __init__(self, blob: Blob, colours: Colours, time: float) -> None:
        self.blob, self.time, self.colours = blob, time, colours

    @cached_property
    def template(self) -> Template:
        return Template(self.blob, self.colours.at(self.blob.cells))

    def stir_since(self, earlier: Template) -> float:
        """Return the share of a template that looks different now, and not by its light alone."""
        some = thinned(len(earlier.colours), STIR_CELLS)
        then, now = earlier.colours[some, 0], self.colours.at(earlier.blob.cells[some])[:, 0]
        design = np.column_stack([then, np.ones_like(then)])
        relit = design @ np.linalg.lstsq(design, now)[0]
        return float(np.mean(np.abs(now - relit) > STIR_LEVELS))


class Track:
    """Places are x + iy in pixels, and times are seconds."""

    def __init__(self, blob: Blob, colours: Colours, time: float, frame: int) -> None:
        self.id: int | None = None  # Until it has proved to be an object.
        self.first_frame, self.since, self.origin = frame, time, blob.centre
        self.blob, self.centre, self.velocity = blob, blob.centre, 0j
        self.course = 0j  # The velocity over a longer time.
        self.seen, self.exposed = time, time  # When it was last found, and last not hidden.
        self.sightings, self.misses = 1, 0  # In all, and in a row.
        self.alone, self.shared = 1, 0  # Frames with a blob to itself in all, and since the last.
        self.flicker = 0.0  # The mean second difference of its area's logarithm.
        self._growth = 0.0
        self.in_view, self.largest = time, 0.0  # When it was last more than a strip; its most area.
        self.first_look: Template | None = None  # Of a thing that is waited on to stir.
        self.area, self.colour = float(blob.area), mean_colour(blob, colours)
        self.appearance: Appearance | None = Appearance(blob, colours, time)  # None once lost.
        self.sibling: Track | None = None  # It began beside that, and may be a part of it.
        self.zones: set[str] = set()  # That it has been in.

    @property
    def size(self) -> float:
        return math.sqrt(self.area)

    @property
    def template(self) -> Template:
        assert self.appearance is not None
        return self.appearance.template

    def predict(self, time: float) -> complex:
        return self.centre + self.velocity * (time - self.seen)

    def see(self, blob: Blob, colours: Colours, time: float) -> None:
        """Note a blob that the track has to itself."""
        # On leaving a shared blob, the jump from the template's place is no motion.
        gain = VELOCITY_GAIN if self.centre == self.blob.centre else SHARED_VELOCITY_GAIN
        self._move(blob, blob.centre, time, gain)
        colour = mean_colour(blob, colours)
        whole = blob.area >= WHOLE_SHARE * self.area and tint(colour, self.colour) < 1
        gain = max(APPEARANCE_GAIN, 1 / self.sightings) if whole else PARTIAL_GAIN
        self.area += gain * (blob.area - self.area)
        self.largest = max(self.largest, self.area)
        self.colour += gain * (colour - self.colour)
        self.course += gain * (self.velocity - self.course)
        self.appearance, self.exposed = Appearance(blob, colours, time), time
        self.alone, self.shared = self.alone + 1, 0

    def share(self, placement: Placement, colours: Colours, time: float) -> None:
        """Note the track's place in a blob that it shares, if it is still to be found there."""
        if placement.support >= LEAST_SUPPORT:
            self.exposed = time
        if placement.part is None or time - self.exposed > OCCLUSION_SECONDS:
            return
        self._move(placement.part, placement.centre, time, SHARED_VELOCITY_GAIN)
        self.shared += 1
        assert self.appearance is not None
        if self.exposed == time > self.appearance.time + TEMPLATE_SECONDS:
            self.appearance, self.centre = Appearance(self.blob, colours, time), self.blob.centre

    def may_return(self, time: float, layout: Layout) -> bool:
        """Tell whether a lost object could still turn up at this time."""
        if touches_border(self.blob, layout) and self.blob.area < LEAVING_SHARE * self.area:
            return False
        rests = min(abs(self.velocity), abs(self.course)) < RESTING_SPEED * self.size
        return time - self.seen <= (REST_SECONDS if rests else OCCLUSION_SECONDS)

    def cost_of_continuing(self, later: Track, slack: float) -> float:
        """Compare a lost track with one that began after it. It may have stopped on the way."""
        path = 1.5 * self.course * min(later.since - self.seen, OCCLUSION_SECONDS)
        offset = later.origin - self.centre
        along = min(max((offset / path).real, 0), 1) if path else 0
        distance = abs(offset - along * path) / (self.size + slack + along * abs(path) / 4)
        speeds = abs(self.course) + abs(later.course) + RESTING_SPEED * self.size
        turn = abs(self.course - later.course) / speeds
        looks = tint(self.colour, later.colour) + growth(self.area, later.area)
        return float(distance + turn + looks)

    def _move(self, blob: Blob, centre: complex, time: float, gain: float) -> None:
        measured = (centre - self.centre) / (time - self.seen)
        self.velocity += max(gain, 1 / self.sightings) * (measured - self.velocity)
        growth = math.log(blob.area / self.blob.area)
        if self.sightings > 1:
            self.flicker += (min(abs(growth - self._growth), 1) - self.flicker) / (
                self.sightings - 1
            )
        self._growth = growth
        self.blob, self.centre, self.seen = blob, centre, time
        self.sightings += 1


def mean_colour(blob: Blob, colours: Colours) -> Pixels:
    return np.asarray(colours.at(blob.sample).mean(axis=0))


def tint(colour: Pixels, other: Pixels) -> Pixels:
    """Return the difference of colours, on the scale of distances in sizes."""
    return np.asarray(np.abs(colour - other).max(axis=-1) / COLOUR_LEVELS)


def growth(area: float | Pixels, other: float | Pixels) -> Pixels:
    """Return the difference of areas, on the same scale."""
    return np.asarray(np.abs(np.log(area / other)) / 2)
