"""`--truth`: scoring a separation while it runs."""

from __future__ import annotations

from pathlib import Path

from rpca_video.clip import Pixels
from rpca_video.options import ReadOptions
from rpca_video.references.contents import find_contents
from rpca_video.references.judges import BackgroundJudge, MaskJudge
from rpca_video.references.matching import ClipSize
from rpca_video.references.reel import span_of
from rpca_video.report.document import Report
from rpca_video.separation.step import Step
from rpca_video.video import Source


class Truth:
    """Opening it checks sizes and lengths, so that a wrong truth costs no long work."""

    def __init__(
        self, path: Path, source: Source, clip_size: ClipSize, reading: ReadOptions
    ) -> None:
        contents = find_contents(path)
        span = span_of(source, clip_size, reading)
        self._first = span.numbers[0]
        self._masks = contents.masks and MaskJudge(contents.masks, clip_size, span)
        self._background = self._plate = None
        if true_background := contents.background or contents.plate:
            self._background = BackgroundJudge(true_background, source, clip_size)
            self._background.check_length(span)
        if true_plate := contents.plate or contents.background:
            self._plate = BackgroundJudge(true_plate, source, clip_size)

    def add(self, step: Step) -> None:
        number = self._first + step.frame.index
        if self._masks:
            self._masks.add(number, step.mask)
        if self._background:
            self._background.add(number, step.background)

    def conclude(self, plate: Pixels) -> Report:
        if self._plate and self._plate.still:
            self._plate.add(1, plate)
        judges = {"masks": self._masks, "background": self._background, "plate": self._plate}
        return {
            name: judge.score.describe() if judge and judge.score.frames else None
            for name, judge in judges.items()
        }
