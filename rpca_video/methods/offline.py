"""The default method: learn models from samples of the clip, then fit them to every frame.

The clip is read once for the sample and once for the fit. A long clip is also sampled interval by
interval, just ahead of the fit, so that the model follows slow change. A clip of several scenes
is also read to label its frames and to sample each scene, and a moving camera's to follow it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from rpca_video.background.grid import Grid, Image, repeats
from rpca_video.background.learning import learning_bytes
from rpca_video.background.model import Fit
from rpca_video.compute.limits import default_memory
from rpca_video.compute.sampling import take_sample
from rpca_video.compute.threads import batch_size, map_ahead
from rpca_video.foreground.regions import Regions
from rpca_video.foreground.tracks import with_later_frames
from rpca_video.frames import FLOAT32, Frame, Layout, Pixels
from rpca_video.methods.method import Method
from rpca_video.methods.model import Interval, MaskOptions
from rpca_video.methods.planner import Planner
from rpca_video.methods.sampling import FEWEST_HELD, SAMPLE_FRAMES, frames_held
from rpca_video.missing.restoration import restore_offline
from rpca_video.steps import Step, Summary, Task

T = TypeVar("T")
R = TypeVar("R")

# Smaller frames are mostly Python's work, and threads would only hand its lock to and fro.
MIN_PARALLEL_PIXELS = 12_000
# Bytes that the sample of an incomplete clip's first plate is planned for. Its frames are all
# loaded, with their masks, so it gets less than the method's own sample.
PLATE_MEMORY = 750 * 2**20


class OfflineMethod(Method):
    """Its memory does not grow with the clip's length."""

    def summary(self) -> Summary:
        return self._planner.summary()

    def least_memory(self) -> int:
        layout = self._task.clip.layout
        return FEWEST_HELD * layout.frame_bytes + learning_bytes(Grid(layout), SAMPLE_FRAMES)

    def _separate(self) -> Iterator[Step]:
        if not self._task.incomplete:
            return self._separate_complete(self._task)
        memory = min(self._options.max_memory or default_memory(), PLATE_MEMORY)
        sample = partial(
            take_sample, held=frames_held(self._task.clip.layout, memory), count=SAMPLE_FRAMES
        )
        return restore_offline(self._task, self._separate_complete, sample)

    def _separate_complete(self, task: Task) -> Iterator[Step]:
        self._planner = Planner(task, self._options)
        frames = task.clip.frames()
        for interval in self._planner.intervals():
            last = interval.frames.stop == self._planner.scenes.segments[-1].stop
            own = frames if last else islice(frames, len(interval.frames))
            own = filter(task.wanted, own) if task.wanted else own
            if interval.model is None:
                yield from (self._unseparated(task, frame) for frame in own)
            else:
                yield from self._separate_interval(task, interval, own)

    def _unseparated(self, task: Task, frame: Frame) -> Step:
        background = frame.pixels.astype(FLOAT32, copy=False) if task.unrounded else frame.pixels
        mask = np.zeros((task.clip.layout.height, task.clip.layout.width), bool)
        return Step(frame, background, mask, scene=self._planner.scenes.at(frame.index))

    def _separate_interval(
        self, task: Task, interval: Interval, frames: Iterator[Frame]
    ) -> Iterator[Step]:
        """Score frames on the pool, link their regions in order, and upsample on the pool."""
        layout, model, normaliser = task.clip.layout, interval.model, self._planner.normaliser
        assert model is not None
        options = MaskOptions(self._options.sensitivity, task.ignore, task.unrounded)

        def detect(frame: Frame) -> _Detection:
            pixels = normaliser.normalise(frame.pixels)
            image = model.grid.reduce(pixels)
            fit = model.background.fit(image, interval.pose_of(frame.index))
            regions = Regions.of(model.score(image, fit, options.sensitivity))
            return _Detection(frame, pixels, image, fit, regions)

        def tracked(detections: Iterable[_Detection]) -> Iterator[tuple[_Detection, Pixels]]:
            regions = None
            for detection, tracker, age in with_later_frames(_marking_repeats(detections)):
                if detection.regions is not regions:
                    regions, shifts = detection.regions, tracker.shifts(age)
                yield detection, shifts

        def finish(verdict: tuple[_Detection, Pixels]) -> Step:
            (frame, pixels, _, fit, regions), shifts = verdict
            found = model.upsample(pixels, fit, regions.mask(shifts), options)
            scene = self._planner.scenes.at(frame.index)
            return Step(frame, *normaliser.restore(frame.pixels, *found), scene=scene)

        return _in_batches(finish, tracked(_in_batches(detect, frames, layout)), layout)


class _Detection(NamedTuple):
    frame: Frame
    pixels: Pixels  # With their range normalised.
    image: Image
    fit: Fit
    regions: Regions


def _marking_repeats(
    detections: Iterable[_Detection],
) -> Iterator[tuple[_Detection, Regions, bool]]:
    """A frame that repeats another gets its regions, so that the two share one verdict."""
    first = None
    for detection in detections:
        repeated = first is not None and repeats(detection.image, first.image)
        first = first if first and repeated else detection
        yield detection._replace(regions=first.regions), first.regions, repeated


def _in_batches(work: Callable[[T], R], items: Iterator[T], layout: Layout) -> Iterator[R]:
    """Like `map_ahead`, with enough frames at a time to be worth another thread."""
    if layout.width * layout.height < MIN_PARALLEL_PIXELS:
        return map(work, items)
    size = batch_size(layout.width, layout.height)
    batches = iter(lambda: list(islice(items, size)), [])
    return chain.from_iterable(map_ahead(lambda batch: list(map(work, batch)), batches))
