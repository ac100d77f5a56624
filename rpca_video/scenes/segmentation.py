"""Temporal segmentation: every frame is classified, and Viterbi smoothing gives the segments."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rpca_video.compute.threads import serial_blas
from rpca_video.frames import Frame, Pixels
from rpca_video.options import MAX_SCENES
from rpca_video.scenes.signature import Signature, signature_of
from rpca_video.scenes.survey import CUT_SIMILARITY, Survey
from rpca_video.steps import SceneSegment, Step, Task

IDENTICAL = 1e-4  # Signatures whose samples differ by less give nothing to cluster.

# What a change of scene costs, in misclassified frames: at a cut, and between two identical
# frames. In between it is cheapest where the picture changes most.
CUT_COST, STILL_COST = 1.5, 15.0


@dataclass(frozen=True)
class Scenes:
    """A clip's scenes, numbered from 1 as they appear."""

    segments: list[SceneSegment]
    recognise: Callable[[Pixels], int | None] = lambda pixels: 1  # The scene of any picture.
    warnings: Sequence[str] = ()

    @property
    def count(self) -> int:
        return max(segment.scene for segment in self.segments)

    def at(self, index: int) -> int:
        """Return a frame's scene."""
        return self.segments[bisect(self.segments, index, key=lambda each: each.start) - 1].scene

    @property
    def longest(self) -> int:
        """The scene with the most frames."""
        scenes, starts, stops, _ = zip(*self.segments, strict=True)
        return int(np.bincount(scenes, np.subtract(stops, starts)).argmax())


class SceneSearch:
    """Pass all the clip's frames through `watch`, and then `conclude`."""

    def __init__(self, task: Task, wanted: int | None) -> None:
        """`wanted` is the number of scenes, if the user gave one."""
        self._task, self._wanted = task, wanted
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
        warnings = []
        if found > MAX_SCENES and not self._wanted:
            warnings.append(
                f"the clip has more than {MAX_SCENES} views, so some share a background;"
                " separate it in parts with --start and --duration"
            )
        scenes = Scenes([SceneSegment(1, 0, self._frames, 0.0)])
        if count > 1 and np.ptp(signatures, axis=0).max() > IDENTICAL:
            chosen = views >= 0
            if chosen.sum() < count:
                chosen[:] = True
            with serial_blas():
                scenes = self._label(signatures[chosen], views[chosen], count)
        if self._wanted and scenes.count < self._wanted:
            warnings.append(
                f"only {scenes.count} of the {self._wanted} scenes could be told apart;"
                " lower --scenes or leave it out"
            )
        return replace(scenes, warnings=warnings)

    def _label(self, signatures: Signature, views: Pixels, count: int) -> Scenes:
        # Imported here, so that a clip of one scene does not wait for SciPy.
        from rpca_video.scenes.clustering import Classifier

        classifier, clip = Classifier(signatures, views, count), self._task.clip

        def predictions() -> Iterator[_Prediction]:
            last = None
            for frame in clip.frames():
                now = signature_of(frame.pixels, clip.layout)
                similarity = 1.0 if last is None else float(last @ now)
                yield _Prediction(classifier.classify(now), similarity, float(frame.time))
                self._task.progress("finding scenes", frame.index + 1, self._frames)
                last = now

        segments, order = _viterbi(predictions(), classifier.count)

        def recognise(pixels: Pixels) -> int | None:
            label = classifier.classify(signature_of(pixels, clip.layout))
            return order.index(label) + 1 if label is not None and label in order else None

        return Scenes(segments, recognise)


class _Change(NamedTuple):
    """A Viterbi path as a linked list of scene changes, so memory does not grow with frames."""

    scene: int
    start: int
    time: float
    before: _Change | None


class _Prediction(NamedTuple):
    scene: int | None  # From 0; None if the frame resembles no scene.
    similarity: float  # To the frame before.
    time: float


def _viterbi(
    predictions: Iterable[_Prediction], count: int
) -> tuple[list[SceneSegment], list[int]]:
    """Return the segments, with scenes numbered as they appear, and the class of each scene."""
    costs = np.zeros(count)
    paths = [_Change(scene, 0, 0.0, None) for scene in range(count)]
    frames = 0
    for prediction in predictions:
        best = int(costs.argmin())
        changed = costs[best] + np.interp(
            prediction.similarity, [0, CUT_SIMILARITY, 1], [CUT_COST, 2 * CUT_COST, STILL_COST]
        )
        for scene in np.flatnonzero(costs > changed).tolist():
            paths[scene] = _Change(scene, frames, prediction.time, paths[best])
        np.minimum(costs, changed, out=costs)
        if prediction.scene is not None:
            costs[prediction.scene] -= 1
        frames += 1

    changes = [paths[int(costs.argmin())]]
    while earlier := changes[-1].before:
        changes.append(earlier)
    changes.reverse()
    order = list(dict.fromkeys(change.scene for change in changes))
    stops = [*(change.start for change in changes[1:]), frames]
    segments = [
        SceneSegment(order.index(change.scene) + 1, change.start, stop, change.time)
        for change, stop in zip(changes, stops, strict=True)
    ]
    return segments, order


def extend_segments(segments: list[SceneSegment], step: Step) -> None:
    """Add the clip's next frame to its segments, in place."""
    index = step.frame.index
    if segments and segments[-1].scene == step.scene:
        segments[-1] = segments[-1]._replace(stop=index + 1)
    else:
        segments.append(SceneSegment(step.scene, index, index + 1, float(step.frame.time)))
