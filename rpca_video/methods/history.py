"""A stream's recent past: a window of samples to learn from, and global change detection."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from rpca_video.background.grid import Image
from rpca_video.background.model import Fit
from rpca_video.background.motion import Homography, displacement
from rpca_video.background.registration import Canvas
from rpca_video.frames import Pixels
from rpca_video.scenes.camera_path import MIN_OVERLAP

WHOLE_FRAMES = 3  # The newest samples keep their frames, whose detail renews the plate.

SETTLING = 6  # Frames that a change must last: a fifth of a second, to let exposure settle.
SUDDEN = 0.1  # The share of the view that no object covers from one frame to the third after.
LOST = 0.8  # With this share changed, the model is wrong however it came about.
STILL = 0.8  # A changed view then holds still in this share of the changed area,
STILL_LEVELS = 12.0  # to within this many levels. A passing lorry does not.
MISFIT, LEAST_MISFIT = 4.0, 5.0  # Deviations of the noise, and levels.
DISPLACED = 0.005  # Of the view. Less than that is left to the alignment of shake.
LAMP = 1.2  # A step in gain that calls for a refresh, although the model has followed it.


@dataclass(frozen=True)
class Sample:
    number: int
    image: Image
    pixels: Pixels | None
    pose: Homography  # From the view that the model started with.


class Window:
    """Keeps up to `capacity` samples of the last `length` frames.

    They start dense and thin out, so a young stream is known as well as an old one.
    """

    def __init__(self, length: int, capacity: int) -> None:
        self._length, self._capacity = length, capacity
        self.samples: list[Sample] = []

    def offer(self, sample: Sample, *, insist: bool = False) -> None:
        """Take the frame if one is due, or on `insist`."""
        samples, number = self.samples, sample.number
        if samples and not insist:
            spacing = min(number - samples[0].number, self._length) // self._capacity
            if number - samples[-1].number < spacing:
                return
        samples.append(sample)
        if len(samples) > WHOLE_FRAMES:
            samples[-1 - WHOLE_FRAMES] = replace(samples[-1 - WHOLE_FRAMES], pixels=None)
        while len(samples) > 2 and number - samples[0].number >= self._length:
            del samples[0]
        if len(samples) > self._capacity:
            numbers = np.array([sample.number for sample in samples])
            del samples[1 + (numbers[2:] - numbers[:-2]).argmin()]  # It leaves the least gap.

    def canvas(self) -> Canvas | None:
        """If the camera has moved, forget what is out of view, and lay the rest on the newest."""
        view, back = self.samples[-1].image.shape[1:], np.linalg.inv(self.samples[-1].pose)
        distances = [displacement(each.pose @ back, view) for each in self.samples]
        if max(distances) < DISPLACED:
            return None
        self.samples = list(compress(self.samples, np.less(distances, 1 - MIN_OVERLAP)))
        return Canvas(view, [each.pose @ back for each in self.samples], len(self.samples) - 1)


class _FrameState(NamedTuple):
    luma: Pixels
    mask: Pixels
    changed: Pixels  # Like `luma`, at every other row and column.
    share: float
    gain: float


class ChangeDetector:
    """Watches the last few frames."""

    def __init__(self) -> None:
        self._past: deque[_FrameState] = deque(maxlen=SETTLING + 3)

    def watch(self, image: Image, fit: Fit, mask: Pixels, noise: Image) -> None:
        """What misfits counts as changed too, since a new view looks like no object."""
        luma, kept, variance = (each[0, ::2, ::2] for each in (image, fit.in_view, noise))
        misfits = np.square(luma - kept) > MISFIT**2 * variance + LEAST_MISFIT**2
        changed = misfits | mask[::2, ::2].view(np.bool_)
        share = np.count_nonzero(changed) / changed.size
        self._past.append(_FrameState(luma, mask, changed, share, fit.gain))

    def new_view(self) -> Pixels | None:
        """If the model no longer holds, return the mask of what is still taken for objects."""
        if len(self._past) < SETTLING + 3:
            return None
        before, _, _, *since = self._past
        now = since[-1]
        least = min(state.share for state in since)
        if least <= min(before.share + SUDDEN, LOST):
            return None
        if np.mean(np.abs(now.luma - since[1].luma)[now.changed] < STILL_LEVELS) <= STILL:
            return None
        return now.mask & before.mask if before.share < LOST / 2 else np.zeros_like(now.mask)

    def new_illumination(self) -> bool:
        """Tell whether the light stepped a moment ago."""
        if len(self._past) < SETTLING + 3:
            return False
        return not 1 / LAMP < self._past[1].gain / self._past[0].gain < LAMP
