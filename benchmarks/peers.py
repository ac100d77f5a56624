"""The methods that we are compared with, each at its own defaults, and a cache of their scores."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.harness import Array, Table, main, sequences
from benchmarks.labelled import Labelled

CLEANING = 7  # The side of the median filter that the plain subtractors' masks get.
MEDIAN_THRESHOLD = 30  # Levels, on any colour channel.
MEDIAN_FRAMES = 200
SHORT_CLIP = 400  # Frames. A subtractor would spend much of a shorter clip on learning.
# Delete it after changing how a peer is run.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rpca-video/peers.csv")
# The package whose version a peer's score depends on.
PACKAGES = {
    "median": "opencv-python-headless",
    "MOG2": "opencv-python-headless",
    "KNN": "opencv-python-headless",
    "SuBSENSE": "pybgs",
}
OPENCV = {"MOG2": cv2.createBackgroundSubtractorMOG2, "KNN": cv2.createBackgroundSubtractorKNN}


def median_plate(frames: Array) -> Array:
    return np.median(frames[:: max(1, len(frames) // MEDIAN_FRAMES)], axis=0).astype(np.uint8)


def median(frames: Array) -> Iterator[Array]:
    plate = median_plate(frames)
    for frame in frames:
        changed = np.atleast_3d(cv2.absdiff(frame, plate) > MEDIAN_THRESHOLD).any(axis=2)
        yield cv2.medianBlur(changed.view(np.uint8), CLEANING) > 0


def subsense() -> Any:
    import pybgs  # It loads the system's OpenCV, which cached scores do not need.

    return pybgs.SuBSENSE()


def f_measure(folder: Path, peer: str) -> float:
    """Return a peer's score on a sequence, which is loaded only if the cache lacks it."""
    key = [f"{folder.parent.name}/{folder.name}", peer, version(PACKAGES[peer])]
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with CACHE.open("a+", newline="", encoding="utf-8") as file:
        file.seek(0)
        for *known, score in csv.reader(file):
            if known == key:
                return float(score)
        score = _run(peer, Labelled.load(folder))
        csv.writer(file).writerow([*key, score])
    return score


def _run(peer: str, clip: Labelled) -> float:
    if peer == "median":
        return clip.f_measure(median(clip.frames))
    cv2.setRNGSeed(0)  # KNN draws from it.
    subtractor = OPENCV.get(peer, subsense)()
    to_bgr = cv2.COLOR_RGB2BGR if clip.frames.ndim == 4 else cv2.COLOR_GRAY2BGR

    def masks() -> Iterator[Array]:
        for frame in clip.frames:
            found = subtractor.apply(cv2.cvtColor(frame, to_bgr)) == 255  # Less is shadow.
            yield cv2.medianBlur(found.view(np.uint8), CLEANING) > 0 if peer in OPENCV else found

    # Sequences with a true plate are scored from their first frame, so they get two passes too.
    passes = 2 if len(clip.frames) < SHORT_CLIP or clip.plate is not None else 1
    return max(clip.f_measure(masks()) for _ in range(passes))


def tables(data: Path) -> Iterator[Table]:
    for group in ("hard", "sequences"):
        rows = [
            [folder.name, *(f"{f_measure(folder, peer):.3f}" for peer in PACKAGES)]
            for folder in sequences(data, group)
        ]
        yield Table(f"F-measure on `{group}/`", ["Sequence", *PACKAGES], rows)


if __name__ == "__main__":
    main(tables, __doc__)
