"""Scoring a finished result, this tool's or another's."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from rpca_video.errors import InputError
from rpca_video.evaluation.contents import find_contents
from rpca_video.evaluation.scorers import BackgroundScorer, MaskScorer
from rpca_video.output.record import read_report
from rpca_video.output.report import Json
from rpca_video.references.masks import HALF, MaskSeries
from rpca_video.references.matching import ClipSize, FrameRange, Size, count_frames
from rpca_video.video import open_source


@dataclass(frozen=True)
class _Extent:
    """What part of its input a result covers. Another tool's is taken to cover all of it."""

    offset: int = 0
    whole: bool = True
    scale: float = 1.0
    size: Size | None = None  # An MP4 of an odd size is padded beyond this.

    def frame_range(self, name: Path, count: int) -> FrameRange:
        return FrameRange(name, range(self.offset + 1, self.offset + count + 1), self.whole)


def score_result(result: Path, truth: Path) -> Json:
    """Score whatever `result` and `truth` both hold; the rest is None."""
    found, true = find_contents(result), find_contents(truth)
    extent = _read_extent(result if result.is_dir() and found.masks != result else result.parent)
    scores: Json = {"masks": None, "background": None, "plate": None}
    if found.masks and true.masks:
        scores["masks"] = _score_masks(found.masks, true.masks, extent)
    if found.background and (true_background := true.background or true.plate):
        scores["background"] = _score_background(found.background, true_background, extent)
    if found.plate and (true_plate := true.plate or true.background):
        scores["plate"] = _score_background(found.plate, true_plate, extent)
    if not any(scores.values()):
        wanted, output = ("masks", "mask") if true.masks else ("background clip", "background")
        raise InputError(
            f"{result} has no {wanted} to hold against {truth}; separate with --write {output}"
        )
    return {"result": result, "truth": truth, **scores}


def _read_extent(folder: Path) -> _Extent:
    report = read_report(folder)
    if report is None:
        return _Extent()
    options = report["options"]
    whole = options["start"] == 0 and options["duration"] is None
    clip = report["input"]
    size = Size(clip["width"], clip["height"])
    return _Extent(clip["first_frame"] - 1, whole, options["scale"], size)


def _score_masks(path: Path, truth: Path, extent: _Extent) -> Json:
    masks = MaskSeries(path)
    clip_size = ClipSize(path, extent.size or Size.of(masks.levels(masks.numbers[0])), extent.scale)
    scorer = MaskScorer(truth, clip_size, extent.frame_range(path, masks.numbers[-1]))
    if absent := scorer.numbers - {number + extent.offset for number in masks.numbers}:
        raise InputError(
            f"{path} lacks {len(absent)} of the {len(scorer.numbers)} frames that {truth} scores, "
            f"first frame {min(absent)}; give a mask for each"
        )
    for number in sorted(scorer.numbers):
        levels = masks.levels(number - extent.offset)
        levels = clip_size.unpadded(levels) if extent.size else levels
        scorer.add(number, clip_size.resize_labels(path, levels) > HALF)
    return scorer.score.describe()


def _score_background(path: Path, truth: Path, extent: _Extent) -> Json | None:
    source = open_source(path)
    scorer = BackgroundScorer(
        truth, source, ClipSize(path, extent.size or Size.of(source.layout), extent.scale)
    )
    count = count_frames(source)
    if count == 1 and not scorer.still:
        return None  # No one frame of a changing background is the plate's truth.
    scorer.check_length(extent.frame_range(path, count))
    for frame in source.frames():
        scorer.add(extent.offset + frame.index + 1, frame.pixels)
    return scorer.score.describe()
