"""From a survey to every frame's scene."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rpca_video.clip import Frame, Pixels
from rpca_video.compute.threads import serial_blas
from rpca_video.options import MAX_SCENES
from rpca_video.separation.scenes.signature import Signature, sign
from rpca_video.separation.scenes.steadying import Vote, steady
from rpca_video.separation.scenes.survey import Survey
from rpca_video.separation.step import Stay, Task

IDENTICAL = 1e-4  # Signatures whose samples differ by less give nothing to cluster.


@dataclass(frozen=True)
class Scenes:
    """A clip's scenes, numbered from 1 as they appear."""

    stays: list[Stay]
    recognise: Callable[[Pixels], int | None] = lambda pixels: 1  # The scene of any picture.

    @property
    def count(self) -> int:
        return max(stay.scene for stay in self.stays)

    @property
    def longest(self) -> int:
        """The scene with the most frames."""
        scenes, starts, stops, _ = zip(*self.stays, strict=True)
        return int(np.bincount(scenes, np.subtract(stops, starts)).argmax())


class SceneSearch:
    """Pass all the clip's frames through `watch`, and then `conclude`."""

    def __init__(self, task: Task, wanted: int | None, warn: Callable[[str], None]) -> None:
        """`wanted` is the number of scenes, if the user gave one."""
        self._task, self._wanted, self._warn = task, wanted, warn
        self._survey = Survey(task.clip.layout, keep_all=wanted is not None)
        self._frames = 0

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames if self._wanted == 1 else self._survey.watch(frames):
            self._frames += 1
            self._task.progress("sampling", self._frames, self._task.clip.expected_frames)
            yield frame

    def conclude(self) -> Scenes:
        """Return the scenes. If there are several, this reads the clip again."""
        views, signatures = self._survey.views.group(), self._survey.views.signatures
        found = int(views.max(initial=0)) + 1
        count = min(self._wanted or found, MAX_SCENES, len(signatures))
        if found > MAX_SCENES and not self._wanted:
            self._warn(
                f"the clip has more than {MAX_SCENES} views, so some share a background;"
                " separate it in parts with --start and --duration"
            )
        scenes = Scenes([Stay(1, 0, self._frames, 0.0)])
        if count > 1 and np.ptp(signatures, axis=0).max() > IDENTICAL:
            chosen = views >= 0
            if chosen.sum() < count:
                chosen[:] = True
            with serial_blas():
                scenes = self._label(signatures[chosen], views[chosen], count)
        if self._wanted and scenes.count < self._wanted:
            self._warn(
                f"only {scenes.count} of the {self._wanted} scenes could be told apart;"
                " lower --scenes or leave it out"
            )
        return scenes

    def _label(self, signatures: Signature, views: Pixels, count: int) -> Scenes:
        # Imported here, so that a clip of one scene does not wait for SciPy.
        from rpca_video.separation.scenes.clustering import Classifier

        classifier, clip = Classifier(signatures, views, count), self._task.clip

        def votes() -> Iterator[Vote]:
            last = None
            for frame in clip.frames():
                now = sign(frame.pixels, clip.layout)
                likeness = 1.0 if last is None else float(last @ now)
                yield Vote(classifier.classify(now), likeness, float(frame.time))
                self._task.progress("finding scenes", frame.index + 1, self._frames)
                last = now

        stays, order = steady(votes(), classifier.count)

        def recognise(pixels: Pixels) -> int | None:
            vote = classifier.classify(sign(pixels, clip.layout))
            return order.index(vote) + 1 if vote is not None and vote in order else None

        return Scenes(stays, recognise)
