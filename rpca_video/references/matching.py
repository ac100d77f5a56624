"""How a reference has to match its clip, in size and in length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.clip import Layout, Pixels
from rpca_video.errors import InputError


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

    def labels(self, name: object, image: Pixels) -> Pixels:
        """Bring an image to the clip's size without mixing its values."""
        if self.scale_for(name, Size.of(image)) == 1:
            return image
        return np.asarray(cv2.resize(image, self.size, interpolation=cv2.INTER_NEAREST_EXACT))

    def unpadded(self, image: Pixels) -> Pixels:
        return image[: self.size.height, : self.size.width]


@dataclass(frozen=True)
class Span:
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
