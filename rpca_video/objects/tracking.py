"""Multi-object tracking: assigns each frame's blobs to tracks, and gives ids to those that last.

Tracks and blobs are matched one to one by the Hungarian method. A track that is left over shares
the blob that it has run into. A blob that is left over is a fragment of a track, or starts one.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.frames import Pixels
from rpca_video.objects.blobs import Blob, Blobs, Boxes, touches_border
from rpca_video.objects.occlusion import share_out
from rpca_video.objects.tracks import SAME_OBJECT, SLACK, Track, growth, mean_colour, tint
from rpca_video.steps import Step

# Costs are distances from the prediction in sizes, a size being the root of an area.
GATE = 3.0  # A blob further away is not the track's, unless they overlap.
NEWCOMER_GATE = 1.2  # The same for a track that has a velocity, and is no object yet.
# A blob of a more different colour is another thing, that came out as this went in.
MOST_TINT = 2.0
MISS_COST = 3.5  # Of leaving a track without a blob,
SHARING_COST = 1.5  # and of leaving it to share one.
NEWCOMER_COST = 0.5  # Added for a track that is no object yet, so that objects choose first.
OVERLAP = 0.3  # The share of its predicted shape that shows a track to be in a blob.
ROOM = 1.2  # A blob of this many times its area may hold a track, whatever its colour.
SETTLED_SIGHTINGS = 3  # Before these, a track that runs into another was only a part of it.
TOGETHER_RATIO = 4  # So was one that then stays for this many times as long as it was apart.

# Things below the least area of an object are tracked too, or they would pass for fragments of one:
TRACKED_SHARE, TRACKED_AREA = 1 / 32, 4  # down to this share of it, and to this many pixels.
# A blob that no track takes belongs to one that is within this many of its sizes, if it lies
# where the track was expected, as beyond a pole, or if it is a small share of it.
FRAGMENT_GAP, FRAGMENT_SHARE = 0.4, 0.25
# Tracks may be parts of one thing until they are this many sizes apart, or pass one another at
SIBLING_GAP, PASSING = 0.75, 2.5  # this many sizes a second.

DROPOUT_SECONDS, DROPOUT_FRAMES = 0.25, 2  # A track waits for the longer of these.
LEAST_HIT_RATE = 0.6  # Of its frames, in which an object is found. Raindrops line up less often.
# A lamp, or a flaw in the background, stays as it is. An object travels this many sizes,
LEAST_TRAVEL, TRAVEL_PER_FLICKER = 0.25, 5.0  # and more if it flickers, as leaves in the wind do.
# Or it fills this share of the view, hardly flickers, and this share of it stirs.
BODY_SHARE, BODY_FLICKER, LEAST_STIR = 0.01, 0.08, 0.03
BORDER_SHARE = 0.04  # Of the view. A strip this thin along its border is what shake uncovers.
# An object has left if for this long it is such a strip, and flickers this much or has shrunk.
STRIP_SECONDS, STRIP_FLICKER = 0.5, 0.3
MOST_LOST = 256  # Objects that are remembered in case they return.


class Tracker:
    """Takes the steps of one clip, in order."""

    def __init__(
        self, grid: Grid, period: float, min_area: float, min_duration: float, *, must_move: bool
    ) -> None:
        """`period` is the seconds that a frame lasts."""
        # Imported here, so that a run without objects does not wait for SciPy.
        from scipy.optimize import linear_sum_assignment

        self._assign = linear_sum_assignment
        self.tracks: list[Track] = []
        self.count = 0  # Of ids given.
        self._grid, self._period, self._must_move = grid, period, must_move
        self._min_area, self._min_duration = min_area, min_duration
        self._least_blob = min(min_area, max(TRACKED_SHARE * min_area, TRACKED_AREA))
        self._slack = SLACK * math.hypot(grid.layout.width, grid.layout.height)
        self._lost: deque[Track] = deque(maxlen=MOST_LOST)
        self._frames = 0

    def update(self, step: Step) -> list[Track]:
        """Return the tracks that are in this frame, whether or not they have an id yet."""
        time, self._frames = float(step.frame.time), self._frames + 1
        if step.held:
            for track in self.tracks:
                if not track.misses:
                    track.seen, track.sightings = time, track.sightings + 1
                    track.exposed, track.velocity = time, 0j
        elif self.tracks or step.mask.any():
            self._associate(Blobs(step.mask, step.picture, self._grid), time)
        self.tracks = [track for track in self.tracks if self._goes_on(track, time)]
        least = self._min_area if self._min_area > self._least_blob else 0
        found = (track for track in self.tracks if not track.misses)
        present = [track for track in found if min(track.area, track.blob.area) >= least]
        for track in present:
            if track.id is None and self._is_object(track):
                track.id = self._identify(track)
        return present

    def _associate(self, blobs: Blobs, time: float) -> None:
        owners = self._match(blobs, time) if self.tracks and blobs.all else {}
        parts = {index: [blobs.all[index]] for index in owners}
        left_over = [index for index in range(len(blobs.all)) if index not in owners]
        if left_over:
            boxes = Boxes(blobs.all)
            reach = FRAGMENT_GAP * max([b.size for b in blobs.all] + [t.size for t in self.tracks])
        for index in sorted(left_over, key=lambda index: -blobs.all[index].area):
            near = boxes.near(blobs.all[index], reach)
            self._adopt(index, near, blobs, owners, parts, time)
        for index, tracks in owners.items():
            blob, first = blobs.union(parts[index]), tracks[0]
            if len(tracks) > 1:
                predicted = [track.predict(time) for track in tracks]
                places = share_out(blob, blobs, [track.template for track in tracks], predicted)
                for track, place in zip(tracks, places, strict=True):
                    track.share(place, blobs.colours, time)
            elif first.since < time:
                first.see(blob, blobs.colours, time)
            else:
                self.tracks.append(Track(blob, blobs.colours, time, self._frames))
        self._note_siblings(time)

    def _match(self, blobs: Blobs, time: float) -> dict[int, list[Track]]:
        """Return the tracks of each blob that has any, by the blob's index."""
        tracks, count = self.tracks, len(blobs.all)
        overlaps = np.array(
            [blobs.overlaps(each.blob, each.predict(time) - each.centre) for each in tracks]
        )
        overlaps[:, [blob.area < self._least_blob for blob in blobs.all]] = 0
        may_share = overlaps.max(axis=1) >= OVERLAP
        left_over = np.full((len(tracks), len(tracks)), np.inf)
        np.fill_diagonal(left_over, np.where(may_share, SHARING_COST, MISS_COST))
        costs = np.hstack([self._costs(blobs, overlaps, time), left_over])
        pairs = list(zip(*self._assign(costs), strict=True))
        owners = {int(column): [tracks[row]] for row, column in pairs if column < count}
        for row in (row for row, column in pairs if column >= count and may_share[row]):
            track, index = tracks[row], int(overlaps[row].argmax())
            taken = any(each.id for each in owners.get(index, ()))
            has_room = not track.misses and blobs.all[index].area > ROOM * track.area
            if taken or has_room or np.isfinite(costs[row, index]):
                owners.setdefault(index, []).append(track)
        return {index: self._distinct(group) for index, group in owners.items()}

    def _costs(self, blobs: Blobs, overlaps: Pixels, time: float) -> Pixels:
        """Return (tracks, blobs), infinite where the two cannot be one thing."""

        def column(values: Sequence[complex]) -> Pixels:
            return np.array(values)[:, None]

        tracks = self.tracks
        areas, usual = np.array([b.area for b in blobs.all]), column([t.area for t in tracks])
        offsets = [b.centre for b in blobs.all] - column([t.predict(time) for t in tracks])
        # An object may turn, so it is given half its step. A raindrop must not profit by that.
        steps = column([abs(t.velocity) * (time - t.seen) / (2 if t.id else 8) for t in tracks])
        distances = np.abs(offsets) / (np.sqrt(np.minimum(areas, usual)) + self._slack + steps)
        colours = np.array([mean_colour(blob, blobs.colours) for blob in blobs.all])
        tints = tint(np.array([t.colour for t in tracks])[:, None], colours)
        costs = distances + tints + growth(usual, areas) - overlaps / 2
        costs += column([NEWCOMER_COST * (not t.id) for t in tracks])
        gates = column(
            [NEWCOMER_GATE if t.id is None and t.sightings > 1 else GATE for t in tracks]
        )
        possible = ((distances < gates) | (overlaps >= OVERLAP)) & (areas >= self._least_blob)
        possible &= (tints < MOST_TINT) | (column([t.id or 0 for t in tracks]) == 0)
        return np.where(possible, costs, np.inf)

    def _distinct(self, group: list[Track]) -> list[Track]:
        """Of the tracks in one blob, end those that were parts of another."""
        kept: list[Track] = []
        for track in sorted(group, key=lambda each: (each.id is None, -each.alone, -each.area)):
            related = any(track.sibling is other or other.sibling is track for other in kept)
            if kept and (related or not self._stands_alone(track, kept[0])):
                self.tracks.remove(track)
                track.appearance = track.sibling = None
            else:
                kept.append(track)
        return kept

    def _stands_alone(self, track: Track, other: Track) -> bool:
        if track.shared > TOGETHER_RATIO * track.alone:
            return False
        large = track.area >= FRAGMENT_SHARE * other.area
        if track.id is not None or (large and track.sightings >= SETTLED_SIGHTINGS):
            return True
        return track.area < self._min_area and self._is_object(track)

    def _adopt(
        self,
        index: int,
        near: list[int],
        blobs: Blobs,
        owners: dict[int, list[Track]],
        parts: dict[int, list[Blob]],
        time: float,
    ) -> None:
        """Make a blob that no track took a part of the nearest owned one, or give it an owner."""
        blob, hosts = blobs.all[index], []
        for host in filter(owners.__contains__, near):
            track, gap = owners[host][0], blob.gap_to(blobs.all[host])
            if gap <= FRAGMENT_GAP * track.size and (
                blob.area < FRAGMENT_SHARE * track.area or _expects(track, blob, time)
            ):
                hosts.append((gap, host))
        if hosts:
            parts[min(hosts)[1]].append(blob)
        elif blob.area >= self._least_blob:
            owners[index], parts[index] = [Track(blob, blobs.colours, time, self._frames)], [blob]

    def _note_siblings(self, time: float) -> None:
        def near(track: Track, other: Track) -> bool:
            size = max(track.size, other.size)
            passing = track.sightings > 1 and abs(track.course - other.course) > PASSING * size
            return track.blob.gap_to(other.blob) < SIBLING_GAP * size and not passing

        boxes = Boxes([track.blob for track in self.tracks])
        reach = SIBLING_GAP * max((track.size for track in self.tracks), default=0)
        for place, track in enumerate(self.tracks):
            if track.since == time:
                elders = (self.tracks[i] for i in boxes.near(track.blob, reach) if i < place)
                track.sibling = next((each for each in elders if near(track, each)), None)
            elif track.sibling and not (track.sibling.appearance and near(track, track.sibling)):
                track.sibling = None

    def _goes_on(self, track: Track, time: float) -> bool:
        track.misses = 0 if track.seen == time else track.misses + 1
        remnant = track.flicker > STRIP_FLICKER or track.blob.area < FRAGMENT_SHARE * track.largest
        if not (track.id and remnant and self._is_strip(track.blob)):
            track.in_view = time
        waits = track.misses <= DROPOUT_FRAMES or (
            track.id and time - track.seen <= DROPOUT_SECONDS
        )
        if waits and time - track.in_view <= STRIP_SECONDS:
            return True
        track.appearance = track.sibling = None  # Lets go of their frames.
        if track.id:
            self._lost.append(track)
        return False

    def _is_object(self, track: Track) -> bool:
        duration = round(track.seen - track.since + self._period, 6)
        hit_rate = track.sightings / (self._frames - track.first_frame + 1)
        moves = not self._must_move or self._moves(track)
        return duration >= self._min_duration and hit_rate >= LEAST_HIT_RATE and moves

    def _moves(self, track: Track) -> bool:
        layout, appearance, blob = self._grid.layout, track.appearance, track.blob
        if self._is_strip(blob):
            return False
        sizes = LEAST_TRAVEL + TRAVEL_PER_FLICKER * track.flicker
        if (
            abs(track.centre - track.origin)
            >= sizes * max(track.size, blob.size) + self._grid.factor
        ):
            return True
        large = track.area >= BODY_SHARE * layout.width * layout.height
        large &= track.flicker <= BODY_FLICKER
        if not (large and appearance and track.sightings >= SETTLED_SIGHTINGS):
            return False
        track.first_look = track.first_look or appearance.template
        return appearance.stir_since(track.first_look) >= LEAST_STIR

    def _is_strip(self, blob: Blob) -> bool:
        layout = self._grid.layout
        across = min(blob.right, layout.width - blob.left) / layout.width
        down = min(blob.bottom, layout.height - blob.top) / layout.height
        return touches_border(blob, layout) and min(across, down) < BORDER_SHARE

    def _identify(self, track: Track) -> int:
        """Return the id of the lost object that the track continues, or a new one."""
        costs = {
            lost: lost.cost_of_continuing(track, self._slack)
            for lost in self._lost
            if lost.seen < track.since and lost.may_return(track.since, self._grid.layout)
        }
        best = min(costs, key=costs.__getitem__, default=None)
        if best and best.id and costs[best] < SAME_OBJECT:
            self._lost.remove(best)
            return best.id
        self.count += 1
        return self.count


def _expects(track: Track, blob: Blob, time: float) -> bool:
    """Tell whether a blob's centre lies in the box that is predicted for an earlier track."""
    place, box = blob.centre - (track.predict(time) - track.centre), track.blob
    inside = box.left <= place.real < box.right and box.top <= place.imag < box.bottom
    return inside and track.since < time
