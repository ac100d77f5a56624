"""What can be measured without a truth: where the foreground is, and signal against noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Layout, Pixels
from rpca_video.steps import Step


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Energy:
    """Sums of squares over one frame or many, per channel, with black 0 and white 1."""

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
        return self.masked_pixels / max(self.pixels, 1)

    @property
    def background_snr(self) -> float | None:
        return decibels(self.background / max(self.pixels, 1), self._noise)

    @property
    def foreground_snr(self) -> float | None:
        return decibels(self.inside / max(self.masked_pixels, 1), self._noise)

    @property
    def _noise(self) -> float:
        return self.outside / max(self.pixels - self.masked_pixels, 1)


class Measures(NamedTuple):
    energy: Energy
    box: Box | None  # Around all of the foreground.


def measure(step: Step, layout: Layout) -> Measures:
    """Measure one frame: on the luma of planar video, and on every channel otherwise."""
    image, background = (layout.planes(each)[0] for each in (step.frame.pixels, step.background))
    mask: Pixels = step.mask.view(np.uint8)
    channels = image.size // mask.size
    if channels > 1:  # A flag for each sample keeps the kernel's loop flat.
        mask = cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB)
    image, background, mask = (
        each.reshape(layout.height, -1) for each in (image, background, mask)
    )
    black, gain = np.float32(layout.black), np.float32(1 / (layout.white - layout.black))

    power, inside, outside, count, top, bottom, left, right = _sum_squares(
        image, background, mask, black, gain, np.zeros(mask.shape[1], np.uint8)
    )
    sums = (each / channels for each in (power, inside, outside))
    box = Box(left // channels, top, (right - left + 1) // channels, bottom - top + 1)
    return Measures(Energy(step.mask.size, count // channels, *sums), box if count else None)


@kernel
def _sum_squares(
    image: Pixels,
    background: Pixels,
    mask: Pixels,
    black: np.float32,
    gain: np.float32,
    columns: Pixels,
) -> tuple[float, float, float, int, int, int, int, int]:
    """Return the sums of `Energy`, the mask's count, and its first and last row and column.

    `columns` is overwritten with the union of the mask's rows.
    Sums along a row are float32, for wide vectors; sums down the frame are float64.
    """
    total, top, bottom, left, right = 0, len(mask), 0, len(columns), 0
    zero = np.float32(0)
    power = inside = outside = 0.0
    for y in range(mask.shape[0]):
        count = np.int32(0)
        for x in range(mask.shape[1]):
            count = np.int32(count + mask[y, x])
        row_power = row_inside = row_outside = zero
        for x in range(mask.shape[1]):
            model = np.float32(background[y, x])
            level = (model - black) * gain
            difference = (np.float32(image[y, x]) - model) * gain
            square = difference * difference
            row_power += level * level
            if count:  # The compiler makes a loop of its own for the rows without any.
                row_inside += square * np.float32(mask[y, x])  # A branch would not vectorise.
                square *= np.float32(np.uint8(mask[y, x] ^ 1))
            row_outside += square
        for x in range(mask.shape[1] if count else 0):
            columns[x] |= mask[y, x]
        if count:
            total, top, bottom = total + int(count), min(top, y), y
        power += float(row_power)
        inside += float(row_inside)
        outside += float(row_outside)
    for x in range(len(columns)):
        if columns[x]:
            left, right = min(left, x), x
    return power, inside, outside, total, top, bottom, left, right


def decibels(signal: float, noise: float) -> float | None:
    """Return the ratio of two powers, or None where it is undefined or infinite."""
    return 10 * math.log10(signal / noise) if signal > 0 and noise > 0 else None
