"""Small pictures of a bounded number of frames. All are (height, width, 3) uint8 RGB."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.sampling import Decimator
from rpca_video.frames import Pixels
from rpca_video.output import pictures
from rpca_video.output.measures import Measures
from rpca_video.steps import Step
from rpca_video.video import Source
from rpca_video.video.colour import convert, rgb8

MOST_THUMBNAILS = 120  # Evenly spaced, which keeps the page to a few megabytes.
PANEL_SIDE = 420  # Pixels: three panels fill a laptop's screen.
PCA_SIDE = 160  # Pixels of the pictures that eigen-backgrounds are made from.
INDEX_SIDE = 160  # Pixels of the picture that a batch's index shows.
JPEG_QUALITY = 80


class Thumbnail(NamedTuple):
    """One frame of the clip, as the page shows it."""

    frame: int  # From 0.
    time: float
    scene: int
    share: float
    panels: tuple[bytes, ...]  # JPEGs of the input, the background and the foreground.
    small_input: Pixels
    small_background: Pixels


class Thumbnails:
    """Keeps evenly spaced frames, and each scene's first."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.busiest = b""  # A JPEG of the frame with the most foreground among those kept.
        self._spaced, self._most = Decimator[Thumbnail](MOST_THUMBNAILS), -1.0
        self._firsts: dict[int, Thumbnail] = {}

    def add(self, step: Step, measures: Measures) -> None:
        spaced = self._spaced.wants(step.frame.index)
        if not spaced and step.scene in self._firsts:
            return
        small, layout = pictures.shrunk(step, self.source.layout, PANEL_SIDE)
        drawn = pictures.background(small, layout), pictures.foreground(small, layout)
        panels = [
            convert(pixels, layout, rgb8(layout), self.source.colour)
            for pixels in (small.frame.pixels, *drawn)
        ]
        share = measures.energy.foreground_share
        thumbnail = Thumbnail(
            step.frame.index,
            float(step.frame.time),
            step.scene,
            share,
            tuple(map(as_jpeg, panels)),
            shrink(panels[0], PCA_SIDE),
            shrink(panels[1], PCA_SIDE),
        )
        self._firsts.setdefault(step.scene, thumbnail)
        if spaced:
            self._spaced.add(thumbnail)
        if share > self._most:
            self._most, self.busiest = share, as_jpeg(shrink(panels[0], INDEX_SIDE))

    def in_order(self) -> list[Thumbnail]:
        kept = {each.frame: each for each in (*self._spaced.items, *self._firsts.values())}
        return [kept[frame] for frame in sorted(kept)]


def shrink(picture: Pixels, side: int) -> Pixels:
    """Return the picture with no side longer than this."""
    height, width = picture.shape[:2]
    factor = min(side / max(height, width), 1)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def as_jpeg(picture: Pixels) -> bytes:
    blue_first = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].data)
