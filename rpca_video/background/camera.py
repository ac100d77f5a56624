"""Follows the camera from frame to frame, and notices when a fixed one starts to move."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from rpca_video.background.grid import Grid
from rpca_video.background.motion import IDENTITY, Homography, Motion, displacement
from rpca_video.background.registration import Registration
from rpca_video.compute.threads import map_ahead
from rpca_video.frames import Frame, Layout, Pixels

# Shares of the view's longer side.
SHAKE = 0.04  # A camera that stays this near one position is fixed.
KEY_DISTANCE = 0.25  # From the key frame, at which there is a new one;
PATIENCE = 12  # and so there is when it has not been found for this many frames.
PROBE_FRAMES = 15  # A fixed camera is checked this often.
RETURN_PROBES = 2  # If it is back in place within this many, something only passed before it.
MIN_MOVE = 8  # Frames. What fills a fixed view can pass for a pan, but not for so long.


class CameraTracker:
    """Measures each frame against an old key frame, in which only the background is still found.

    Where that fails, the frame before stands in, and after a while becomes the key frame.
    """

    def __init__(self, luma: Pixels) -> None:
        self._registration = Registration(luma)
        self._key = self._last = luma
        # From the key frame to the last frame, and to the last in which it was found.
        self._pose = self._found = IDENTITY
        self._velocity, self._misses = IDENTITY, 0

    def step(self, luma: Pixels) -> Homography | None:
        """Return the map to this frame from the last that had one; None if there is no telling."""
        pose = self._against_key(luma)
        if pose is not None:
            self._found, self._misses = pose, 0
        elif motion := self._against_last(luma):
            pose, self._misses = motion.homography @ self._pose, self._misses + 1
        else:
            return None
        self._velocity = pose @ np.linalg.inv(self._pose)
        self._pose, self._last = pose, luma
        if self._misses > PATIENCE or displacement(pose, luma.shape) > KEY_DISTANCE:
            self._renew_key()
        return np.asarray(self._velocity)

    def _against_key(self, luma: Pixels) -> Homography | None:
        key = self._registration
        if key.is_still(luma) or (self._pose is IDENTITY and key.shows_same_view(luma)):
            return IDENTITY
        for guess in self._velocity @ self._pose, self._found, IDENTITY:
            if motion := key.locate(luma, guess):
                return motion.homography
        return None

    def _against_last(self, luma: Pixels) -> Motion | None:
        last = Registration(self._last)
        return last.locate(luma, self._velocity) or last.locate(luma)

    def _renew_key(self) -> None:
        """What has moved since the last key frame gets no vote, however large it grows."""
        self._registration = Registration(self._last)
        self._registration.leave_out_movers(self._key, np.linalg.inv(self._pose))
        self._pose = self._found = IDENTITY.copy()  # Which, unlike IDENTITY, is no rest.
        self._key, self._misses = self._last, 0


def track_camera(frames: Iterable[Frame], layout: Layout) -> Iterator[Homography | None]:
    """Yield the step that leads to each frame, on the usual grid. The first has none.

    A gap after which the view is found again is bridged. After any other, tracking starts afresh.
    """
    grid = Grid(layout)
    lumas = map_ahead(lambda frame: grid.reduce(frame.pixels)[0], frames)
    tracker, followed = CameraTracker(next(lumas)), False
    gap: list[Pixels] = []
    again: deque[Pixels] = deque()
    yield None
    while (luma := again.popleft() if again else next(lumas, None)) is not None or gap:
        step = None if luma is None else tracker.step(luma)
        if step is not None:
            yield from [IDENTITY] * len(gap)
            yield step
            gap, followed = [], True
            continue
        gap += [] if luma is None else [luma]
        if luma is None or not followed or len(gap) > PATIENCE:
            again.extendleft(gap[:0:-1])
            tracker, followed, gap = CameraTracker(gap[0]), False, []
            yield None


class CameraWatch:
    """Finds out cheaply whether the camera ever moves, from frames that pass through `watch`."""

    def __init__(self, layout: Layout) -> None:
        self.moves = False
        self._grid = Grid(layout)
        self._home: Registration | None = None  # The last view that was seen twice.
        self._anchor: Registration | None = None  # That, or a later view.
        self._away = 0  # Probes since the camera was at home.
        self._drift = self._earlier_drift = 0.0  # From the anchor, and from those before it.
        self._probes_left = RETURN_PROBES

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        recent: deque[Frame] = deque(maxlen=PROBE_FRAMES + 1)
        for frame in frames:
            recent.append(frame)
            if frame.index % PROBE_FRAMES == 0:
                self._probe(recent)
            yield frame
        if recent:
            self._probe(recent)

    def _probe(self, recent: deque[Frame]) -> None:
        if not self._probes_left:
            return
        luma = self._grid.reduce(recent[-1].pixels)[0]
        if self._home is None or self._anchor is None:
            self._home = self._anchor = Registration(luma)
        elif _is_in_place(self._home, luma):
            self._anchor, self._away, self._drift, self._earlier_drift = self._home, 0, 0.0, 0.0
            self.moves, self._probes_left = False, RETURN_PROBES
        elif self.moves:
            self._probes_left -= 1
        elif self._anchor is not self._home and _is_in_place(self._anchor, luma):
            self._home, self._away = self._anchor, 0
        elif motion := self._anchor.locate(luma):
            self._drift = displacement(motion.homography, luma.shape)
            self.moves = self._earlier_drift + self._drift > SHAKE
        else:
            # A cut, a lamp, something that fills the view, or a camera that has gone far.
            # A view of particles is new at every probe, so it is tracked ever more rarely.
            self._away += 1
            self.moves = self._away.bit_count() == 1 and self._is_tracked_far(recent)
            self._earlier_drift, self._drift = self._earlier_drift + self._drift, 0.0
            self._anchor = Registration(luma)

    def _is_tracked_far(self, frames: Iterable[Frame]) -> bool:
        pose, count = IDENTITY, 0
        for step in track_camera(frames, self._grid.layout):
            if step is None:
                pose, count = IDENTITY, 0
                continue
            pose, count = step @ pose, count + (displacement(step, self._grid.shape) > 0)
            if count >= MIN_MOVE and displacement(pose, self._grid.shape) > SHAKE:
                return True
        return False


def _is_in_place(view: Registration, luma: Pixels) -> bool:
    return view.shows_same_view(luma) or view.is_still(luma)
