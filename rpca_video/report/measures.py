"""What can be measured without a truth: where the foreground is, and signal against noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.clip import Layout
from rpca_video.separation.step import Step


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


def decibels(signal: float, noise: float) -> float | None:
    """Return the ratio of two powers, or None where it is undefined or infinite."""
    return 10 * math.log10(signal / noise) if signal > 0 and noise > 0 else None


@dataclass(frozen=True)
class Energy:
    """Sums of squares over one frame or many, each divided by the number of channels."""

    pixels: int = 0
    masked_pixels: int = 0
    background: float = 0.0
    inside: float = 0.0  # Of input minus background, under the mask.
    outside: float = 0.0  # The same, off the mask: the noise.

    def __add__(self, other: Energy) -> Energy:
        return Energy(
            self.pixels + other.pixels,
            self.masked_pixels + other.masked_pixels,
            self.background + other.background,
            self.inside + other.inside,
            self.outside + other.outside,
        )

    @property
    def foreground_share(self) -> float:
        return self.masked_pixels / self.pixels

    @property
    def background_snr(self) -> float | None:
        return decibels(self.background / self.pixels, self._noise)

    @property
    def foreground_snr(self) -> float | None:
        return decibels(self.inside / max(self.masked_pixels, 1), self._noise)

    @property
    def _noise(self) -> float:
        return self.outside / max(self.pixels - self.masked_pixels, 1)


def measure(step: Step, layout: Layout) -> tuple[Energy, Box | None]:
    """Measure one frame: on the luma of planar video, and on every channel otherwise."""
    background = layout.planes(step.background)[0]
    image = layout.planes(step.frame.pixels)[0].astype(background.dtype, copy=False)
    channels = background.size // step.mask.size
    mask = step.mask.view(np.uint8)
    masked_pixels = cv2.countNonZero(mask)

    # sum((b - black)²) = sum(b²) - 2 black sum(b) + n black², without a shifted copy.
    power = cv2.norm(background, cv2.NORM_L2SQR) + background.size * layout.black**2
    if layout.black:
        power -= 2 * layout.black * float(np.sum(cv2.sumElems(background)))

    box, inside = None, 0.0
    if masked_pixels:
        box = Box(*cv2.boundingRect(mask))
        window = box.window
        inside = cv2.norm(image[window], background[window], cv2.NORM_L2SQR, mask[window])
    # Not the total less the inside: rounding would leave noise where there is none.
    outside = cv2.norm(image, background, cv2.NORM_L2SQR, (~step.mask).view(np.uint8))
    energy = Energy(
        mask.size, masked_pixels, power / channels, inside / channels, outside / channels
    )
    return energy, box
