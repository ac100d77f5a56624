"""A run's missing pixels: found and checked before the work, and accounted for after it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from rpca_video.clip import Frame, Mask, Pixels
from rpca_video.errors import InputError
from rpca_video.pipeline.incomplete import IncompleteClip
from rpca_video.report.document import Report
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.sampling import take_sample
from rpca_video.separation.step import Step
from rpca_video.video.levels import SAMPLED_FRAMES, with_judged_levels


def has_missing_pixels(clip: IncompleteClip) -> bool:
    """Read up to the first missing pixel; a clip that has none is read whole."""
    with closing(clip.frames()) as frames:
        return any(frame.missing is not None for frame in frames)


class Gaps:
    """Making one refuses a clip that shows nothing, and judges its levels from what it shows."""

    def __init__(self, clip: IncompleteClip) -> None:
        self.clip = clip
        with closing(clip.frames()) as frames:
            if all(frame.missing is not None and frame.missing.all() for frame in frames):
                raise InputError(
                    f"{clip.name}: no pixel of it is observed; check which way round the mask is"
                )
        source = clip.source
        if source.layout.measured:
            sample = map(_unknown_as_nan, take_sample(clip.frames(), SAMPLED_FRAMES))
            judged = with_judged_levels(clip.layout, sample, counts=source.stored_dtype.kind != "f")
            source.set_levels(judged.black, judged.white)
        self._unseen: Mask = np.ones((clip.layout.height, clip.layout.width), bool)
        self._frames = self._lost_frames = self._missing = 0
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

    def amend(self, report: Report) -> None:
        """Add what was missing, and how well it was recovered, to a finished run's report."""
        unseen = int(self._unseen.sum())
        report["missing"] = {
            "share": self._missing / (self._frames * self._unseen.size),
            "never_observed": unseen,
            "lost_frames": self._lost_frames,
        }
        report["recovery_error"] = math.sqrt(self._error / self._power) if self._power else None
        warnings = [*self.clip.unscaled.warnings, *report["warnings"]]
        report["input"]["damaged"] |= self.clip.unscaled.damaged  # Only loading shows some damage.
        if unseen:
            count = "1 pixel was" if unseen == 1 else f"{unseen} pixels were"
            warnings.append(f"{count} never observed, and filled from the neighbours")
        elif not self._missing:
            warnings.append("no pixel is missing, so the restored clip is the input")
        report["warnings"] = list(dict.fromkeys(warnings))

    def _count(self, missing: Mask | None) -> None:
        count = 0 if missing is None else int(np.count_nonzero(missing))
        self._frames += 1
        self._missing += count
        self._lost_frames += count == self._unseen.size
        self._unseen &= False if missing is None else missing

    def _compare(self, original: Frame, restored: Pixels) -> None:
        error = np.subtract(restored, original.pixels, dtype=np.float64)
        if original.missing is not None:
            error[original.missing] = 0
        self._error += float(np.square(error).sum())
        self._power += float(np.square(original.pixels, dtype=np.float64).sum())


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
    return np.where(missing if pixels.ndim == 2 else missing[..., None], guess, pixels)
