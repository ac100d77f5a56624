"""Scorers read the ground truth in step with a clip, and add each frame to a score."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from rpca_video.errors import InputError
from rpca_video.evaluation.contents import find_contents
from rpca_video.evaluation.scores import BackgroundScore, Levels, MaskScore
from rpca_video.frames import Mask, Pixels
from rpca_video.options import ReadOptions
from rpca_video.output.report import Json
from rpca_video.references.masks import HALF, MaskSeries, read_region
from rpca_video.references.matching import (
    ClipSize,
    FrameCursor,
    FrameRange,
    frame_range,
    open_empty_scene,
)
from rpca_video.steps import Step
from rpca_video.video import Source, to_rgb8

# CDnet's labels besides 0 and 255. Shadow counts as background; the others are not scored.
SHADOW, OUTSIDE, UNKNOWN = 50, 85, 170
RANGE_NAME = "temporalROI.txt"
REGION_NAMES = ("ROI.bmp", "ROI.png")  # CDnet's ROI.jpg is only an illustration.


class TruthScorer:
    """Scores a run against all that a truth holds: masks, backgrounds and a plate.

    Sizes and lengths are checked on construction, so a wrong truth fails before any long work.
    """

    def __init__(
        self, path: Path, source: Source, clip_size: ClipSize, reading: ReadOptions
    ) -> None:
        contents = find_contents(path)
        clip_range = frame_range(source, clip_size, reading)
        self._first = clip_range.numbers[0]
        self._masks = contents.masks and MaskScorer(contents.masks, clip_size, clip_range)
        self._background = self._plate = None
        if true_background := contents.background or contents.plate:
            self._background = BackgroundScorer(true_background, source, clip_size)
            self._background.check_length(clip_range)
        if true_plate := contents.plate or contents.background:
            self._plate = BackgroundScorer(true_plate, source, clip_size)

    def add(self, step: Step) -> None:
        number = self._first + step.frame.index
        if self._masks:
            self._masks.add(number, step.mask)
        if self._background:
            self._background.add(number, step.background)

    def conclude(self, plate: Pixels) -> Json:
        if self._plate and self._plate.still:
            self._plate.add(1, plate)
        scorers = {"masks": self._masks, "background": self._background, "plate": self._plate}
        return {
            name: scorer.score.describe() if scorer and scorer.score.frames else None
            for name, scorer in scorers.items()
        }


class MaskScorer:
    """Scores masks by the CDnet rules. `numbers` are the frames that it wants to see."""

    def __init__(self, path: Path, clip_size: ClipSize, clip_range: FrameRange) -> None:
        self.score = MaskScore()
        self._truth = MaskSeries(path)
        self._clip_size = clip_size
        region = _beside(path, REGION_NAMES)
        self._region = None if region is None else read_region(region, clip_size)

        numbers = self._truth.numbers
        if limits := _beside(path, (RANGE_NAME,)):
            scored = _read_range(limits)
            numbers = [number for number in numbers if number in scored]
        # A truth for chosen frames may stop early, but never runs past the clip.
        complete = limits is None and len(numbers) == numbers[-1]
        if numbers and (complete or (clip_range.whole and numbers[-1] > clip_range.numbers[-1])):
            clip_range.check_length(path, numbers[-1])
        self.numbers = {number for number in numbers if number in clip_range.numbers}
        if not self.numbers:
            raise InputError(
                f"{path} scores none of the frames of {clip_range.clip}; choose others"
            )
        self._labels(min(self.numbers))  # A wrong size shows now, not after the work.

    def add(self, number: int, mask: Mask) -> None:
        if number in self.numbers:
            labels = self._labels(number)
            scored = _scored(labels) if self._region is None else _scored(labels) & self._region
            self.score.add(mask, labels > HALF, scored)

    def _labels(self, number: int) -> Pixels:
        return self._clip_size.resize_labels(self._truth.path, self._truth.levels(number))


class BackgroundScorer:
    """Scores backgrounds in the layout of `source` against a true still or clip."""

    def __init__(self, path: Path, source: Source, clip_size: ClipSize) -> None:
        self.score = BackgroundScore()
        self._source, self._clip_size = source, clip_size
        # Packed into planes, the truth would lose colour detail and flatter the result.
        like = None if source.layout.kind == "yuv420" else source
        self._truth = FrameCursor(open_empty_scene(path, clip_size, like))
        self.still = self._truth.count == 1

    def check_length(self, clip_range: FrameRange) -> None:
        if not self.still:
            clip_range.check_length(self._truth.source.path, self._truth.count)

    def add(self, number: int, background: Pixels) -> None:
        truth = self._truth.read(1 if self.still else number)
        found = self._clip_size.unpadded(_levels(background, self._source))
        self.score.add(found, _levels(truth, self._truth.source))


def _levels(pixels: Pixels, source: Source) -> Levels:
    layout = source.layout
    if layout.kind == "yuv420":
        return to_rgb8(pixels, source).astype(np.float32)
    shifted: Levels = np.subtract(pixels, layout.black, dtype=np.float32)
    shifted *= 255 / (layout.white - layout.black)
    return shifted


def _scored(labels: Pixels) -> Mask:
    """In a lossy copy of a two-level mask, 85 and 170 are coding noise and not labels."""
    counts = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()
    if 2 * counts[[SHADOW, OUTSIDE, UNKNOWN]].sum() <= counts[SHADOW : 256 - SHADOW].sum():
        return np.ones(labels.shape, bool)
    scored: Mask = (labels != OUTSIDE) & (labels != UNKNOWN)
    return scored


def _beside(masks: Path, names: tuple[str, ...]) -> Path | None:
    places = (folder / name for folder in (masks, masks.absolute().parent) for name in names)
    return next((place for place in places if place.is_file()), None)


def _read_range(path: Path) -> range:
    try:
        first, last = map(int, path.read_text(encoding="utf-8-sig").split())
    except ValueError as error:
        raise InputError(f"{path}: must hold the first and last scored frame; mend it") from error
    return range(first, last + 1)
