"""Small pictures of a bounded number of frames, kept for the page."""

from __future__ import annotations

import numpy as np

from rpca_video.report.html.pictures import Shot, as_jpeg, shrink
from rpca_video.results import pictures
from rpca_video.separation.step import Step
from rpca_video.video import Source
from rpca_video.video.convert import convert, rgb8

MOST_SHOTS = 120  # Evenly spaced, which keeps the page to a few megabytes.
PANEL_SIDE = 420  # Pixels: three panels fill a laptop's screen.
SKETCH_SIDE = 160  # Pixels of the pictures that eigen-backgrounds are made from.
THUMBNAIL_SIDE = 160


class Film:
    """Like `take_sample`, it halves its rate when full. Each scene's first frame stays too."""

    def __init__(self, source: Source) -> None:
        self.shots: list[Shot] = []
        self.thumbnail = b""  # A JPEG of the busiest frame that was kept.
        self._source, self._stride, self._busiest = source, 1, -1.0
        self._firsts: dict[int, int] = {}

    def add(self, step: Step) -> None:
        self._firsts.setdefault(step.scene, step.frame.index)
        if not self._wanted(step.frame.index, step.scene):
            return
        small, layout = pictures.shrunk(step, self._source.layout, PANEL_SIDE)
        drawn = pictures.background(small, layout), pictures.foreground(small, layout)
        panels = [
            convert(pixels, layout, rgb8(layout), self._source.colour)
            for pixels in (small.frame.pixels, *drawn)
        ]
        share = np.count_nonzero(step.mask) / step.mask.size
        self.shots.append(
            Shot(
                step.frame.index,
                float(step.frame.time),
                step.scene,
                share,
                tuple(map(as_jpeg, panels)),
                shrink(panels[0], SKETCH_SIDE),
                shrink(panels[1], SKETCH_SIDE),
            )
        )
        if share > self._busiest:
            self._busiest, self.thumbnail = share, as_jpeg(shrink(panels[0], THUMBNAIL_SIDE))
        if step.frame.index >= MOST_SHOTS * self._stride:
            self._stride *= 2
            self.shots = [shot for shot in self.shots if self._wanted(shot.frame, shot.scene)]

    def _wanted(self, index: int, scene: int) -> bool:
        return index % self._stride == 0 or index == self._firsts[scene]
