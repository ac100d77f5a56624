"""Absorption: a thing that has lain perfectly still for a given time becomes background.

This is a causal filter on a method's steps, which leaves the method's model as it is. A connected
part of the mask that stops changing is remembered. Any later change at it is either occlusion, by
something that came from elsewhere, or its own movement, which makes all of it foreground again.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image, square
from rpca_video.background.upsampling import upsample_weights
from rpca_video.compute.statistics import MAD_TO_DEVIATION
from rpca_video.frames import PEDESTAL, Layout, Mask, Pixels, to_layout_type
from rpca_video.steps import Step

NOISE_MULTIPLE = 6.0  # A cell has changed if it differs by this many deviations of the noise,
CONTRAST_SHARE = 0.2  # and by this share of its thing's contrast, as codecs blur sharp edges.
STILL_SHARE = 0.01  # Of a still thing's cells, so many may change, as at a key frame.
LARGE_SHARE = 1 / 3  # Of an area or a time: too much to be an accident.
MARGIN = 2  # Cells around a thing, over which the outline of its mask may flicker.

Box = tuple[slice, slice]


class Absorber:
    """Takes the steps of one clip in order. Each scene has its own still things."""

    def __init__(self, layout: Layout, seconds: float) -> None:
        grid = Grid(layout)
        self._scenes: dict[int, _Scene] = defaultdict(lambda: _Scene(grid, seconds))

    def update(self, step: Step) -> Step:
        return self._scenes[step.scene].update(step)


class _View:
    """One step on the grid. Its values are relative to the light, so exposure changes none."""

    def __init__(self, grid: Grid, step: Step) -> None:
        self.time = float(step.frame.time)
        self.mask = _covered(grid, step.mask) > 0
        self.observed = np.ones(grid.shape, bool)
        if step.frame.missing is not None:
            self.observed = _covered(grid, step.frame.missing) <= 0.5
        # Both are rounded, so that asking for unrounded ones changes no mask.
        self.picture = to_layout_type(step.picture, grid.layout)
        image = grid.reduce(self.picture)
        background = grid.reduce(to_layout_type(step.background, grid.layout))
        side = max(1, round(LARGE_SHARE * min(grid.shape)))
        light = np.maximum(cv2.blur(background[0], (side, side)), np.float32(PEDESTAL))
        residuals = np.abs(image[0, ::4, ::4] - background[0, ::4, ::4])
        residuals = residuals[(self.observed > self.mask)[::4, ::4]]
        deviation = MAD_TO_DEVIATION * np.median(residuals) if residuals.size else 0
        self.image: Image = image / light
        self.contrast = _distance(image, background) / light
        self.noise: Pixels = np.float32(NOISE_MULTIPLE * deviation) / light

    def changed(self, earlier: Image, contrast: Pixels | float, box: Box) -> Mask:
        """Return the cells of a box that differ from an earlier image of it."""
        tolerance = np.maximum(self.noise[box], CONTRAST_SHARE * contrast)
        differs: Mask = _distance(self.image[:, *box], earlier) > tolerance
        return differs & self.observed[box]


@dataclass
class _Thing:
    """A connected part of the mask that has stopped changing. Its arrays are of its box."""

    box: Box
    region: Mask
    reach: Mask  # The region with its margin.
    image: Image
    contrast: float
    since: float  # The time of its last change,
    found: float  # of its first being a part on its own,
    seen: float  # and of its last being in the method's mask.
    neighbours: Mask  # The whole mask when it was found. What stays there may be of the same body.
    shown: Mask  # Where it is seen now.
    absorbed: bool = False
    disturbed: bool = False
    occluder: int = 0  # The cells of what has come to it; 0 if nothing has.

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.region))

    @property
    def accounted_for(self) -> bool:
        return not self.disturbed or self.occluder > 0


class _Scene:
    def __init__(self, grid: Grid, seconds: float) -> None:
        self._grid, self._seconds = grid, seconds
        self._things: list[_Thing] = []
        self._settled = np.zeros((3, *grid.shape), np.float32)  # Each cell after its last change,
        self._since = np.full(grid.shape, np.inf)  # and the time of that.
        self._last_mask = np.zeros(grid.shape, bool)
        self._last_seen: Pixels | None = None  # A frame with each thing as it was last seen.

    def update(self, step: Step) -> Step:
        view = _View(self._grid, step)
        self._note_changes(view)
        earlier, self._things = self._things, []
        for thing in earlier:
            if self._follow(thing, view):
                self._things.append(thing)
            else:  # Its time starts again, even if only a limb has moved.
                self._since[thing.box][thing.region] = view.time
        self._find_things(view)
        self._last_mask = view.mask
        return self._draw(step, view.picture)

    def _note_changes(self, view: _View) -> None:
        _, parts, stats, _ = cv2.connectedComponentsWithStats(view.mask.view(np.uint8))
        sums = np.bincount(parts[view.mask], view.contrast[view.mask], len(stats))
        contrasts = (sums / stats[:, cv2.CC_STAT_AREA].clip(1)).astype(np.float32)
        changed = view.changed(self._settled, contrasts[parts], np.s_[:, :]) | np.isinf(self._since)
        np.copyto(self._settled, view.image, where=changed)
        self._since[changed] = view.time

    def _follow(self, thing: _Thing, view: _View) -> bool:
        """Update a thing, and return whether it is still there."""
        changed = view.changed(thing.image, thing.contrast, thing.box)
        # An occluder may look like the thing in places.
        hidden = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, square(2 * MARGIN))
        thing.shown = thing.reach & (hidden == 0)
        masked, area = view.mask[thing.box], thing.area
        uncovered = int(np.count_nonzero(thing.region & changed & ~masked))
        self._judge_disturbance(thing, view, changed, uncovered)
        if uncovered > (LARGE_SHARE if thing.occluder else STILL_SHARE) * area:
            return False
        if not thing.disturbed:
            thing.shown = thing.reach
        if not thing.accounted_for:
            # It may be a shadow on it. An absorbed thing is foreground meanwhile, but is kept.
            return thing.absorbed and view.time - thing.seen < self._seconds
        elapsed = view.time - thing.seen
        if (masked & thing.region).any():
            thing.seen = view.time
        elif elapsed > self._seconds:  # The method's own model has taken it in.
            return False
        if thing.absorbed:  # The direction of the light drifts over hours.
            drift = (view.image[:, *thing.box] - thing.image) * (thing.shown & ~changed)
            thing.image += min(elapsed / self._seconds, 1) * drift
        elif (
            view.time - thing.since >= self._seconds
            and view.time - thing.found >= LARGE_SHARE * self._seconds
            and np.count_nonzero(thing.region > thing.shown) <= STILL_SHARE * area
        ):
            thing.absorbed = True
        return True

    def _judge_disturbance(self, thing: _Thing, view: _View, changed: Mask, uncovered: int) -> None:
        """Set whether anything moves at the thing, and whether that came from elsewhere."""
        attached = _attached(thing, view.mask)
        moving = attached & (self._since > thing.found) if attached.any() else attached.copy()
        moving[thing.box] = np.where(thing.reach, attached[thing.box] & changed, moving[thing.box])
        size, allowed = int(np.count_nonzero(attached)), STILL_SHARE * thing.area
        was_disturbed = thing.disturbed
        thing.disturbed = bool(np.count_nonzero(moving) + uncovered > allowed)
        if not thing.disturbed or size < LARGE_SHARE * thing.occluder:
            thing.occluder = 0
        elif not was_disturbed:
            elsewhere = self._since > thing.found
            elsewhere[thing.box] &= ~thing.reach
            # It may have come as far as its own width since the last frame.
            near = _box(*cv2.boundingRect(moving.view(np.uint8)), pad=math.isqrt(size))
            approached = np.count_nonzero(elsewhere[near] & self._last_mask[near]) > allowed
            large = np.count_nonzero(elsewhere & moving) > LARGE_SHARE * thing.area
            new = size if thing.absorbed else np.count_nonzero(attached > thing.neighbours)
            if (approached or large) and new > LARGE_SHARE * size:
                thing.occluder = size

    def _find_things(self, view: _View) -> None:
        """Remember each part of the mask that no thing accounts for, if it has not changed."""
        rest = view.mask > self._union([each for each in self._things if each.accounted_for])
        _, parts, stats, _ = cv2.connectedComponentsWithStats(rest.view(np.uint8))
        areas = stats[:, cv2.CC_STAT_AREA]
        changes = np.bincount(parts[rest & (self._since == view.time)], minlength=len(stats))
        for part in 1 + np.flatnonzero((changes <= STILL_SHARE * areas)[1:]):
            box = _box(*stats[part, : cv2.CC_STAT_AREA], pad=MARGIN + 1)
            region = parts[box] == part
            reach = _dilated(region, MARGIN)
            self._things.append(
                _Thing(
                    box,
                    region,
                    reach,
                    view.image[:, *box].copy(),
                    float(view.contrast[box][region].mean()),
                    since=np.quantile(self._since[box][region], 1 - STILL_SHARE, method="higher"),
                    found=view.time,
                    seen=view.time,
                    neighbours=view.mask,
                    shown=reach,
                )
            )

    def _union(self, things: list[_Thing], *, whole: bool = False) -> Mask:
        """Return the cells in which the things are seen, or with `whole`, all of their cells."""
        cells = np.zeros(self._grid.shape, bool)
        for thing in things:
            cells[thing.box] |= thing.region | thing.shown if whole else thing.shown
        return cells

    def _draw(self, step: Step, picture: Pixels) -> Step:
        absorbed = [thing for thing in self._things if thing.absorbed and thing.accounted_for]
        if not absorbed:
            return step
        grid = self._grid
        shown, whole = (
            upsample_weights(grid, self._union(absorbed, whole=whole).view(np.uint8))
            for whole in (False, True)
        )
        if self._last_seen is None:
            self._last_seen = picture.copy()
        cv2.copyTo(picture, shown, self._last_seen)
        last_seen = self._last_seen.astype(step.background.dtype, copy=False)
        background = cv2.copyTo(last_seen, whole, step.background.copy())
        cleared = np.atleast_3d(grid.layout.planes(shown)[0])[..., 0].view(np.bool_)
        return replace(step, background=background, mask=step.mask > cleared)


def _attached(thing: _Thing, mask: Mask) -> Mask:
    """Return the parts of the mask that lie on a thing or beside it, without the thing itself."""
    touching = _dilated(thing.reach, 1) & (mask[thing.box] > thing.shown)
    if not touching.any():
        return np.zeros_like(mask)
    rest = mask.copy()
    rest[thing.box] &= ~thing.shown
    count, parts = cv2.connectedComponents(rest.view(np.uint8))
    chosen = np.zeros(count, bool)
    chosen[parts[thing.box][touching]] = True
    return np.asarray(chosen[parts])


def _box(left: int, top: int, width: int, height: int, *, pad: int) -> Box:
    return np.s_[max(top - pad, 0) : top + height + pad, max(left - pad, 0) : left + width + pad]


def _covered(grid: Grid, mask: Mask) -> Pixels:
    """Return the share of each cell that a full-size mask covers."""
    height, width = mask.shape
    levels = mask.view(np.uint8) * np.uint8(255)
    overhang = 0, -height % grid.factor, 0, -width % grid.factor
    levels = cv2.copyMakeBorder(levels, *overhang, cv2.BORDER_REPLICATE)
    shares: Pixels = cv2.resize(levels, grid.shape[::-1], interpolation=cv2.INTER_AREA)
    return shares / np.float32(255)


def _distance(first: Image, second: Image) -> Pixels:
    return np.asarray(np.abs(first - second).max(axis=0))


def _dilated(mask: Mask, cells: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), square(2 * cells))).view(np.bool_)
