"""A rough picture of the scene from observed pixels alone, to guide the first filling."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rpca_video.clip import Frame, Layout, Mask, Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import parallel_map
from rpca_video.separation.filling import fill_holes, overlay

BAND_ROWS = 16  # Stacked at a time, so that the sample is not held twice.
MEMORY = 16  # Observations that a running scene averages, which leaves a quarter of the noise.
USUAL_CHANGE = 20.0  # Levels. A larger difference is an object, and pulls only this hard.


def median_scene(sample: Sequence[Frame], layout: Layout) -> Pixels:
    """Return each pixel's median over the frames that observe it, as a float32 frame."""
    whole = np.zeros((layout.height, layout.width), bool)
    masks = parallel_map(lambda frame: whole if frame.missing is None else frame.missing, sample)
    scene, unseen = np.zeros(layout.shape, np.float32), np.empty_like(whole)

    def take_band(top: int) -> None:
        rows = slice(top, top + BAND_ROWS)
        values = np.array([frame.pixels[rows] for frame in sample], np.float32)
        missing = np.array([mask[rows] for mask in masks])
        values[missing] = np.inf  # Sorted to the end.
        values.sort(axis=0)
        counts = len(sample) - missing.sum(axis=0)
        unseen[rows] = counts == 0
        counts = counts.reshape(1, *counts.shape, *[1] * (scene.ndim - 2))
        low, high = (np.take_along_axis(values, at // 2, 0)[0] for at in (counts - 1, counts))
        scene[rows] = low / 2 + high / 2

    parallel_map(take_band, range(0, layout.height, BAND_ROWS))
    return fill_holes(scene, unseen)


class RunningScene:
    """A robust running mean of each pixel's observations."""

    def __init__(self, layout: Layout) -> None:
        self.pixels = np.zeros(layout.shape, np.float32)
        self._counts = np.zeros((layout.height, layout.width), np.uint8)
        self._limit = np.float32(USUAL_CHANGE * (layout.white - layout.black) / 255)

    @property
    def unseen(self) -> Mask:
        """Where `pixels` holds only a guess."""
        return np.asarray(self._counts == 0)

    def add(self, restored: Pixels, missing: Mask | None) -> None:
        """Take in a frame. Its filled pixels stand in until they are first observed."""
        restored = restored.astype(np.float32, copy=False)
        missing = np.zeros(self._counts.shape, bool) if missing is None else missing
        overlay(self.pixels, restored, self.unseen)
        frame, scene = (each.reshape(missing.size, -1) for each in (restored, self.pixels))
        _pull(frame, missing.ravel(), self._limit, self._counts.reshape(-1), scene)


@kernel
def _pull(frame: Pixels, missing: Mask, limit: np.float32, counts: Pixels, scene: Pixels) -> None:
    for i in range(len(frame)):
        seen = not missing[i]
        counts[i] = min(counts[i] + seen, MEMORY)
        rate = np.float32(seen) / np.float32(max(counts[i], 1))
        for channel in range(frame.shape[1]):
            scene[i, channel] += rate * min(
                max(frame[i, channel] - scene[i, channel], -limit), limit
            )
