"""A run's missing pixels: checked before the work, and counted for the report."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import repeat

import cv2
import numpy as np

from rpca_video.compute.sampling import take_sample
from rpca_video.errors import InputError
from rpca_video.frames import Frame, Mask, Pixels, to_layout_type
from rpca_video.missing.lost_frames import is_lost
from rpca_video.missing.observation import IncompleteClip
from rpca_video.steps import Step
from rpca_video.video.levels import SAMPLED_FRAMES, with_estimated_levels


def has_missing_pixels(clip: IncompleteClip) -> bool:
    """Read up to the first missing pixel; a clip that has none is read whole."""
    with closing(clip.frames()) as frames:
        return any(frame.missing is not None for frame in frames)


class MissingPixels:
    """Counts what is missing, and scores the recovery of what --drop hid.

    The constructor refuses a clip with no observed pixel, and estimates its black and white anew
    from the observed ones.
    """

    def __init__(self, clip: IncompleteClip) -> None:
        self.clip = clip
        with closing(clip.frames()) as frames:
            if all(map(is_lost, frames)):
                raise InputError(
                    f"{clip.name}: no pixel of it is observed; check which way round the mask is"
                )
        source = clip.source
        if source.layout.measured:
            sample = map(
                _unknown_as_nan, take_sample(clip.frames(), SAMPLED_FRAMES, 2 * SAMPLED_FRAMES)
            )
            estimated = with_estimated_levels(
                clip.layout, sample, counts=source.stored_dtype.kind != "f"
            )
            source.set_levels(estimated.black, estimated.white)
        self._unseen: Mask = np.ones((clip.layout.height, clip.layout.width), bool)
        self._frames = self.lost_frames = self._missing = 0
        self._error = self._power = 0.0

    def restore(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Yield the steps with completed frames, so that no output or measure sees a hole."""
        options = self.clip.options
        undropped = replace(self.clip, options=replace(options, drop=None, seed=None))
        known = repeat(None) if options.drop is None else undropped.frames()
        for step, original in zip(steps, known, strict=False):
            frame = step.frame
            self._count(frame.missing)
            restored = _completed(step)
            if original is not None:
                self._compare(original, restored)
            pixels = to_layout_type(restored, self.clip.layout)
            whole = Frame(frame.index, frame.time, partial(np.asarray, pixels))
            yield replace(step, frame=whole, restored=restored)

    @property
    def share(self) -> float:
        return self._missing / (self._frames * self._unseen.size)

    @property
    def never_observed(self) -> int:
        return int(self._unseen.sum())

    @property
    def recovery_error(self) -> float | None:
        """Relative to the clip before pixels were dropped from it; None if none were."""
        return math.sqrt(self._error / self._power) if self._power else None

    @property
    def damaged(self) -> bool:
        return self.clip.unscaled.damaged  # Only loading shows some damage.

    @property
    def warnings(self) -> list[str]:
        warnings = self.clip.unscaled.warnings
        if unseen := self.never_observed:
            count = "1 pixel was" if unseen == 1 else f"{unseen} pixels were"
            warnings.append(f"{count} never observed, and filled from the neighbours")
        elif not self._missing:
            warnings.append("no pixel is missing, so the restored clip is the input")
        return warnings

    def _count(self, missing: Mask | None) -> None:
        count = 0 if missing is None else int(np.count_nonzero(missing))
        self._frames += 1
        self._missing += count
        self.lost_frames += count == self._unseen.size
        self._unseen &= False if missing is None else missing

    def _compare(self, original: Frame, restored: Pixels) -> None:
        known = None if original.missing is None else (~original.missing).view(np.uint8)
        pixels = original.pixels.astype(restored.dtype, copy=False)
        self._error += cv2.norm(restored, pixels, cv2.NORM_L2SQR, known)
        self._power += cv2.norm(pixels, cv2.NORM_L2SQR)


def _unknown_as_nan(frame: Frame) -> Pixels:
    pixels = frame.pixels.astype(np.float32)
    if frame.missing is not None:
        pixels[frame.missing] = np.nan
    return pixels


def _completed(step: Step) -> Pixels:
    """Whatever a method does, observed pixels come back as they were."""
    pixels, missing = step.frame.pixels, step.frame.missing
    if missing is None:
        return pixels
    guess = step.background if step.restored is None else step.restored
    dtype = np.result_type(guess, pixels)
    completed = pixels.astype(dtype)
    cv2.copyTo(guess.astype(dtype, copy=False), missing.view(np.uint8), completed)
    return completed
