"""Rough plates from observed pixels alone, offline and online, to guide the first filling."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import Frame, Layout, Mask, Pixels, luma
from rpca_video.missing.interpolation import copy_where, fill_holes

BAND_ROWS = 16  # Stacked at a time, so that the sample is not held twice.
RUNNING_WINDOW = 16  # Observations in the running mean, which leaves a quarter of the noise.
USUAL_CHANGE = 20.0  # Levels. A larger difference is an object.
OBJECT_SIDE = 9  # Pixels: a window that holds a dozen observed ones when most are missing.


def median_plate(sample: Sequence[Frame], layout: Layout) -> Pixels:
    """Return each pixel's median over the frames that show it uncovered, as a float32 frame.

    Where few frames observe a pixel, most of them may show an object, which leaves a speck in
    the first median. That object covers the pixels around it too, and so can be left out.
    """
    whole = np.zeros((layout.height, layout.width), bool)
    masks = parallel_map(lambda frame: whole if frame.missing is None else frame.missing, sample)
    frames = [frame.pixels for frame in sample]
    specked, unseen = _median(frames, masks)

    def hide_objects(index: int) -> Mask:
        change = np.abs(luma(np.subtract(frames[index], specked, dtype=np.float32), layout))
        excess = (change - USUAL_CHANGE * layout.level) * ~masks[index]
        return np.asarray(masks[index] | (cv2.blur(excess, (OBJECT_SIDE, OBJECT_SIDE)) > 0))

    plate, covered = _median(frames, parallel_map(hide_objects, range(len(frames))))
    return fill_holes(plate, covered) if not covered.all() else fill_holes(specked, unseen)


def _median(frames: Sequence[Pixels], masks: Sequence[Mask]) -> tuple[Pixels, Mask]:
    """Return the median of what is not masked, and where that is nothing; it is 0 there."""
    median, unseen = np.empty(frames[0].shape, np.float32), np.empty_like(masks[0])

    def take_band(top: int) -> None:
        rows = slice(top, top + BAND_ROWS)
        values = np.array([frame[rows] for frame in frames], np.float32)
        missing = np.array([mask[rows] for mask in masks])
        stack = values.reshape(-1, *values.shape[2:])
        last = np.full_like(stack, np.inf)
        copy_where(stack, last, missing.reshape(len(stack), -1))
        values = np.moveaxis(values, 0, -1).copy()
        values.sort()
        counts = len(frames) - missing.sum(axis=0)
        unseen[rows] = counts == 0
        counts = counts.reshape(*counts.shape, *[1] * (median.ndim - 1))
        low, high = (np.take_along_axis(values, at // 2, -1) for at in (counts - 1, counts))
        median[rows] = np.where(counts, low / 2 + high / 2, 0)[..., 0]

    parallel_map(take_band, range(0, len(median), BAND_ROWS))
    return median, unseen


class RunningPlate:
    """A robust running mean of each pixel's observations."""

    def __init__(self, layout: Layout) -> None:
        self.pixels = np.zeros(layout.shape, np.float32)
        self._counts = np.zeros((layout.height, layout.width), np.uint8)
        self._limit = np.float32(USUAL_CHANGE * layout.level)

    @property
    def unseen(self) -> Mask:
        """Where `pixels` holds only a guess."""
        return np.asarray(self._counts == 0)

    def add(self, pixels: Pixels, missing: Mask | None) -> None:
        """Take in a frame's observed pixels. Filled ones would feed their errors back."""
        missing = np.zeros(self._counts.shape, bool) if missing is None else missing
        frame, plate = (each.reshape(missing.size, -1) for each in (pixels, self.pixels))
        _update_running_mean(frame, missing.ravel(), self._limit, self._counts.reshape(-1), plate)
        if not self._counts.all():
            self.pixels = fill_holes(self.pixels, self.unseen)


@kernel
def _update_running_mean(
    frame: Pixels, missing: Mask, limit: np.float32, counts: Pixels, plate: Pixels
) -> None:
    """Move `plate` towards the observed pixels of `frame`; both are (pixels, channels)."""
    for i in range(len(frame)):
        seen = not missing[i]
        counts[i] = min(counts[i] + seen, RUNNING_WINDOW)
        rate = np.float32(seen) / np.float32(max(counts[i], 1))
        reach = limit if counts[i] > 1 else np.float32(np.inf)  # The first is taken whole.
        for channel in range(frame.shape[1]):
            change = np.float32(frame[i, channel]) - plate[i, channel]
            plate[i, channel] += rate * min(max(change, -reach), reach)
