"""From steps in YUV planes to steps in RGB, for the outputs that need full-size colour."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rpca_video.frames import Clip, Pixels
from rpca_video.steps import Step, Summary
from rpca_video.video import Source
from rpca_video.video.colour import yuv_to_rgb


def steps_in_rgb(steps: Iterator[Step], frames: Clip, source: Source) -> Iterator[Step]:
    """Give each step its frame from `frames`, which has all the colour that was decoded."""
    for step, frame in zip(steps, frames.frames(), strict=True):
        yield replace(step, frame=frame, background=_in_rgb(step.background, source))


def summary_in_rgb(summary: Summary, source: Source) -> Summary:
    plates = summary.scene_plates and _PlatesInRgb(summary.scene_plates, source)
    return replace(summary, plate=_in_rgb(summary.plate, source), scene_plates=plates)


@dataclass(frozen=True)
class _PlatesInRgb:
    """Converts them one at a time: those of many scenes are kept on disk."""

    plates: Iterable[Pixels]
    source: Source

    def __iter__(self) -> Iterator[Pixels]:
        return (_in_rgb(plate, self.source) for plate in self.plates)


def _in_rgb(pixels: Pixels, source: Source) -> Pixels:
    return yuv_to_rgb(pixels, source.planar.layout, source.colour)
