"""Sequences with true masks, and the scores of a method on them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Array, load_frames
from rpca_video import methods
from rpca_video.evaluation.scores import BAD_PIXEL_LEVELS, MaskScore
from rpca_video.options import SeparationOptions
from rpca_video.steps import Task
from rpca_video.video import array_source

SHADOW, FOREGROUND, UNSCORED = 50, 255, 85  # CDnet's labels; up to the first is background.

LONG, THINNING = 600, 4

Method = Callable[[Array], Iterator[Array]]  # From frames to their masks.


@dataclass(frozen=True)
class Labelled:
    name: str
    frames: Array
    labels: Array
    plate: Array | None  # Grey.

    @classmethod
    def load(cls, folder: Path) -> Labelled:
        frames = load_frames(folder)
        labels = np.full(frames.shape[:3], UNSCORED, np.uint8)
        for path in folder.glob("groundtruth/gt*.png"):
            labels[int(path.stem[2:]) - 1] = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        plate = folder / "background.png"
        grey = cv2.imread(str(plate), cv2.IMREAD_GRAYSCALE) if plate.exists() else None
        return cls(folder.name, frames, labels, grey)

    def part(self, frames: slice) -> Labelled:
        return replace(self, frames=self.frames[frames], labels=self.labels[frames])

    def shortened(self) -> Labelled:
        return self.part(slice(None, None, THINNING if len(self.frames) > LONG else 1))

    def f_measure(self, masks: Iterable[Array]) -> float:
        return f_measure(masks, self.labels)

    def bad_share(self, plate: Array) -> float:
        grey = cv2.cvtColor(plate, cv2.COLOR_RGB2GRAY) if plate.ndim == 3 else plate
        return float(np.mean(cv2.absdiff(grey, self.plate) > BAD_PIXEL_LEVELS))


def f_measure(masks: Iterable[Array], truths: Array) -> float:
    """Score masks by the CDnet rules, first bringing them to the labels' size."""
    score = MaskScore()
    for mask, labels in zip(masks, truths, strict=True):
        if mask.shape != labels.shape:
            mask = cv2.resize(mask * np.uint8(255), labels.shape[::-1]) > 127
        score.add(mask, labels == FOREGROUND, (labels <= SHADOW) | (labels == FOREGROUND))
    return score.describe()["f_measure"]


def method_for(frames: Array, method: str = "auto") -> methods.Method:
    return methods.METHODS[method](Task(array_source(frames)), SeparationOptions(method))


def ours(frames: Array, method: str = "auto") -> Iterator[Array]:
    """Yield masks. The backgrounds are computed too, as they are for the command."""
    return (step.mask for step in method_for(frames, method).steps())
