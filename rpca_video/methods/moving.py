"""The offline method's intervals where the camera moves: a canvas at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice

import numpy as np

from rpca_video.background.camera import track_camera
from rpca_video.background.grid import Grid
from rpca_video.background.learning import FitResult, PreparedSample, prepare
from rpca_video.compute.threads import map_ahead
from rpca_video.frames import Clip, Frame, Pixels, Progress
from rpca_video.methods import diagnostics
from rpca_video.methods.model import Interval, SceneModel
from rpca_video.methods.sampling import INTERVAL_FRAMES, SAMPLE_FRAMES, DiskCache, load
from rpca_video.scenes.camera_path import CameraPath, CanvasPlan
from rpca_video.scenes.panorama import Panorama
from rpca_video.scenes.segmentation import Scenes
from rpca_video.steps import SceneSegment

Learn = Callable[[Grid, PreparedSample, Sequence[Pixels]], tuple[SceneModel, FitResult]]


class MovingCamera:
    """Making one reads the clip, to follow the camera through it."""

    def __init__(self, clip: Clip, scenes: Scenes, learn: Learn, progress: Progress) -> None:
        self._clip, self._learn, self._grid = clip, learn, Grid(clip.layout)
        total = scenes.segments[-1].stop
        self._times = np.zeros(total, np.float32)

        def timed(frame: Frame) -> Frame:
            self._times[frame.index] = frame.time
            progress("following the camera", frame.index + 1, total)
            return frame

        frames = map(timed, islice(clip.frames(), total))
        self._path = CameraPath(track_camera(frames, clip.layout), self._grid.shape)
        self.resting = [rest for each in scenes.segments for rest in self._rest_in(each)]
        if self._path.is_mostly_covered():
            self.resting = scenes.segments
        edges = [0, *(edge for rest in self.resting for edge in (rest.start, rest.stop)), total]
        self._plans = [
            plan
            for start, stop in zip(edges[::2], edges[1::2], strict=True)
            for run in self._path.runs(range(start, stop))
            for plan in self._path.canvases(run, INTERVAL_FRAMES, SAMPLE_FRAMES)
        ]
        self._troubles: list[tuple[range, str]] = []

        # A scene's plate is the middle view of its longest segment, and its panorama that shot's.
        by_length = sorted(scenes.segments, key=lambda each: each.stop - each.start)
        self._middles = {each.scene: (each.start + each.stop) // 2 for each in by_length}
        self._panoramas: dict[int, Panorama] = {}
        self.panoramas = DiskCache[Pixels | None]()
        for scene in range(scenes.count):
            self.panoramas.put(scene, None)

    def intervals(self, resting: Iterable[Interval]) -> Iterator[Interval]:
        """Add the rest of the clip to the intervals in which the camera rests."""
        resting, canvases, reached = iter(resting), self._canvas_intervals(), 0
        parts = merge(
            ((rest.start, rest.stop, resting) for rest in self.resting),
            ((plan.frames.start, plan.frames.stop, canvases) for plan in self._plans),
            [(len(self._times), len(self._times), resting)],
        )
        for start, stop, intervals in parts:
            if reached < start:
                self._troubles.append((range(reached, start), diagnostics.CAMERA_LOST))
                yield Interval(range(reached, start), None)
            reached = start
            while reached < stop:
                interval = next(intervals)
                self._extend_panoramas(interval)
                yield interval
                reached = interval.frames.stop

    def plates_in(self, interval: Interval) -> Iterator[tuple[int, Pixels]]:
        """Yield each scene whose plate is to be had from the interval, with that plate."""
        for scene, index in self._middles.items():
            if index in interval.frames:
                if interval.model is None:
                    yield scene, next(islice(self._clip.frames(), index, None)).pixels
                else:
                    yield scene, interval.model.plate(interval.pose_of(index))

    def warnings(self) -> list[str]:
        spans = [(self._times[[each[0], each[-1]]], cause) for each, cause in self._troubles]
        return diagnostics.describe_troubles(spans)

    def _rest_in(self, segment: SceneSegment) -> Iterator[SceneSegment]:
        """Yield the part in which the camera rests, if that is most of the segment."""
        frames = range(segment.start, segment.stop)
        rest = max(self._path.positions(frames), key=len)
        if rest == frames or 2 * len(rest) * self._path.followed_share(rest) > len(frames):
            yield segment._replace(start=rest.start, stop=rest.stop)

    def _canvas_intervals(self) -> Iterator[Interval]:
        """Read the clip a little ahead, and hold the frames that a canvas yet to come needs."""
        last_use = {index: n for n, plan in enumerate(self._plans) for index in plan.sample}
        ahead, read = self._clip.frames(), 0
        held: dict[int, Frame] = {}
        for number, plan in enumerate(self._plans):
            for frame in islice(ahead, max(plan.sample[-1] + 1 - read, 0)):
                read += 1
                if frame.index in last_use:
                    held[frame.index] = frame
            model = self._learn_canvas(plan, load([held[index] for index in plan.sample]))
            held = {index: frame for index, frame in held.items() if last_use[index] > number}
            yield Interval(plan.frames, model, plan.poses)

    def _learn_canvas(self, plan: CanvasPlan, frames: Sequence[Pixels]) -> SceneModel:
        sample = prepare(map_ahead(self._grid.reduce, frames), canvas=plan.canvas)
        if diagnostics.has_parallax(sample):
            self._troubles.append((plan.frames, diagnostics.CAMERA_TRAVELS))
        return self._learn(self._grid, sample, frames)[0]

    def _extend_panoramas(self, interval: Interval) -> None:
        assert interval.model is not None
        plate = interval.model.plate
        for scene, middle in self._middles.items():
            run = self._path.run_around(middle)
            if run.start < interval.frames.stop and interval.frames.start < run.stop:
                if scene not in self._panoramas:
                    self._panoramas[scene] = Panorama(self._path, run, self._grid)
                self._panoramas[scene].add(interval.frames, lambda i: plate(interval.pose_of(i)))
                if run.stop <= interval.frames.stop:
                    self.panoramas.put(scene - 1, self._panoramas.pop(scene).pixels)
