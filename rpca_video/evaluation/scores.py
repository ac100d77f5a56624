"""The mask and background metrics of the CDnet and SBI benchmarks."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from rpca_video.frames import Mask
from rpca_video.output.measures import decibels

# Grey levels of 255 by which a pixel may differ from the true background: SBI's threshold.
BAD_PIXEL_LEVELS = 20

Levels = NDArray[np.float32]  # Grey (height, width) or RGB, with black 0 and white 255.


@dataclass
class MaskScore:
    """Pixel counts, pooled over the scored frames."""

    frames: int = 0
    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    def add(self, mask: Mask, foreground: Mask, scored: Mask) -> None:
        found, true = mask & scored, foreground & scored
        hits = int(np.count_nonzero(found & true))
        false_alarms = int(np.count_nonzero(found)) - hits
        misses = int(np.count_nonzero(true)) - hits
        self.frames += 1
        self.tp += hits
        self.fp += false_alarms
        self.fn += misses
        self.tn += int(np.count_nonzero(scored)) - hits - false_alarms - misses

    def describe(self) -> dict[str, Any]:
        return {
            "precision": _ratio(self.tp, self.tp + self.fp),
            "recall": _ratio(self.tp, self.tp + self.fn),
            "f_measure": _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn),
            **asdict(self),
        }


@dataclass
class BackgroundScore:
    """Errors of one or more backgrounds. All but the SNR are taken on grey levels."""

    frames: int = 0
    pixels: int = 0
    bad_pixels: int = 0
    absolute_error: float = 0.0
    squared_error: float = 0.0
    signal: float = 0.0
    noise: float = 0.0

    def add(self, background: Levels, truth: Levels) -> None:
        grey, true_grey = _grey(background), _grey(truth)
        if background.ndim != truth.ndim:
            background, truth = grey, true_grey
        error = cv2.absdiff(grey, true_grey)
        self.frames += 1
        self.pixels += error.size
        self.bad_pixels += int(np.count_nonzero(error > BAD_PIXEL_LEVELS))
        self.absolute_error += cv2.norm(error, cv2.NORM_L1)
        self.squared_error += cv2.norm(error, cv2.NORM_L2SQR)
        self.signal += cv2.norm(truth, cv2.NORM_L2SQR)
        self.noise += cv2.norm(background, truth, cv2.NORM_L2SQR)

    def describe(self) -> dict[str, Any]:
        return {
            "age": self.absolute_error / self.pixels,
            "bad_pixels": self.bad_pixels / self.pixels,
            "psnr_db": decibels(255**2 * self.pixels, self.squared_error),
            "snr_db": decibels(self.signal, self.noise),
            "frames": self.frames,
        }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _grey(image: Levels) -> Levels:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
