"""Matching a mask or an empty scene to its clip, in size, frame numbers and units."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.frames import Layout, Pixels
from rpca_video.options import ReadOptions
from rpca_video.video import Source, array_source, open_source

COLOUR_CHANNELS = (3, 4)
UNITS_SLACK = 0.25  # Of the clip's range: how far beyond it the usual value of its scene may be.


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, picture: Layout | Pixels) -> Size:
        if isinstance(picture, Layout):
            return cls(picture.width, picture.height)
        return cls(picture.shape[1], picture.shape[0])

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True)
class ClipSize:
    """A clip's size, and the scale that brought it there. A reference may have either size."""

    clip: object  # Its name, for messages.
    size: Size
    scale: float = 1.0

    def scale_for(self, name: object, size: Size) -> float:
        """Return the scale that brings a reference to the clip's size, or raise."""
        if size == self.size:
            return 1.0
        if self.size == tuple(max(1, round(side * self.scale)) for side in size):
            return self.scale
        scaled = "" if self.scale == 1 else f" at scale {self.scale:g}"
        raise InputError(
            f"{name} is {size} but {self.clip} is {self.size}{scaled}; give one of the same size"
        )

    def resize_labels(self, name: object, image: Pixels) -> Pixels:
        """Bring an image to the clip's size without mixing its values."""
        if self.scale_for(name, Size.of(image)) == 1:
            return image
        return np.asarray(cv2.resize(image, self.size, interpolation=cv2.INTER_NEAREST_EXACT))

    def unpadded(self, image: Pixels) -> Pixels:
        return image[: self.size.height, : self.size.width]


@dataclass(frozen=True)
class FrameRange:
    """Which frames of an input a clip holds, numbered from 1."""

    clip: object  # Its name, for messages.
    numbers: range
    whole: bool

    def check_length(self, name: object, length: int) -> None:
        """Raise unless a reference with a frame for each of the input's can have this length."""
        last = self.numbers[-1]
        if length < last or (self.whole and length > last):
            has = f"has {last}" if self.whole else f"runs to frame {last}"
            raise InputError(
                f"{name} has {length} frames but {self.clip} {has}; give one of the same length"
            )


def frame_range(source: Source, clip_size: ClipSize, reading: ReadOptions) -> FrameRange:
    """Return which frames of its input a source holds."""
    first = source.first_number
    return FrameRange(clip_size.clip, range(first, first + count_frames(source)), reading.whole)


class FrameCursor:
    """Access to frames by number. Going forward is quick; going back decodes from the start."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.count = count_frames(source)
        self._frames = source.frames()
        self._frame = next(self._frames)

    def read(self, number: int) -> Pixels:
        """Return a frame, counting from 1."""
        if self._frame.index >= number:
            self._frames = self.source.frames()
            self._frame = next(self._frames)
        while self._frame.index + 1 < number:
            self._frame = next(self._frames)
        return self._frame.pixels


def count_frames(source: Source) -> int:
    """Headers only hint at the count, so this decodes the clip."""
    return sum(1 for _ in source.frames())


def open_empty_scene(scene: Path | ArrayLike, clip_size: ClipSize, like: Source | None) -> Source:
    """Open a still or a clip at the clip's size, and in the layout of `like`."""
    if isinstance(scene, Path):
        name, opener = str(scene), partial(open_source, scene)
    else:
        array = np.asarray(scene)
        still = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in COLOUR_CHANNELS)
        name, opener = "the background", partial(array_source, array[None] if still else array)
    source = opener(like=like)
    if like is not None and like.levels_estimated:
        _check_units(name, source)
    scale = clip_size.scale_for(name, Size.of(source.layout))
    return source if scale == 1 else opener(like=like, scale=scale)


def _check_units(name: str, scene: Source) -> None:
    """An image editor saves a stretched plate without the note that gives its values back."""
    with closing(scene.frames()) as frames:
        pixels = next(frames).pixels
    known, black, white = pixels[np.isfinite(pixels)], scene.layout.black, scene.layout.white
    slack = UNITS_SLACK * (white - black)
    if known.size and not black - slack <= (usual := np.median(known)) <= white + slack:
        raise InputError(
            f"{name}: its values are about {usual:g}, but the clip's lie between {black:g} and "
            f"{white:g}; give a picture in the clip's units, such as a result's plate.tiff"
        )
