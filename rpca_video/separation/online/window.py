"""The bounded memory of a stream: evenly spaced samples of its recent past."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.separation.model.grid import Image

WHOLE_FRAMES = 3  # The newest samples keep their frames, whose detail renews the plate.


@dataclass(frozen=True)
class Sample:
    number: int
    image: Image
    pixels: Pixels | None


class Window:
    """Keeps up to `capacity` samples of the last `length` frames.

    They start dense and thin out, so a young stream is known as well as an old one.
    """

    def __init__(self, length: int, capacity: int) -> None:
        self._length, self._capacity = length, capacity
        self.samples: list[Sample] = []

    def offer(self, number: int, image: Image, pixels: Pixels, *, insist: bool = False) -> None:
        """Take the frame if one is due, or on `insist`."""
        samples = self.samples
        if samples and not insist:
            spacing = min(number - samples[0].number, self._length) // self._capacity
            if number - samples[-1].number < spacing:
                return
        samples.append(Sample(number, image, pixels))
        if len(samples) > WHOLE_FRAMES:
            old = samples[-1 - WHOLE_FRAMES]
            samples[-1 - WHOLE_FRAMES] = Sample(old.number, old.image, None)
        while len(samples) > 2 and number - samples[0].number >= self._length:
            del samples[0]
        if len(samples) > self._capacity:
            numbers = np.array([sample.number for sample in samples])
            del samples[1 + (numbers[2:] - numbers[:-2]).argmin()]  # It leaves the least gap.
