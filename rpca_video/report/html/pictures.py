"""The pictures on a page. All are (height, width, 3) uint8 RGB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.clip import Pixels

JPEG_QUALITY = 80
MOST_COMPONENTS = 5
MIN_COMPONENT = 0.25  # Levels, root mean square. A weaker component is only rounding.


class Shot(NamedTuple):
    """One frame of the clip, as the page shows it."""

    frame: int  # From 0.
    time: float
    scene: int
    share: float
    panels: tuple[bytes, ...]  # JPEGs of the input, the background and the foreground.
    small_input: Pixels
    small_background: Pixels


class Components(NamedTuple):
    """The PCA of some pictures."""

    variances: Pixels  # Descending, in levels squared for each sample.
    pictures: list[Pixels]  # The leading components, with grey for zero.

    @property
    def shares(self) -> Pixels:
        total = self.variances.sum()
        return np.asarray(self.variances / total) if total else np.empty(0)


def find_components(pictures: Sequence[Pixels]) -> Components:
    matrix = np.array(pictures, np.float32).reshape(len(pictures), -1)
    matrix -= matrix.mean(axis=0)
    squares, courses = np.linalg.eigh((matrix @ matrix.T).astype(np.float64))
    variances = squares[::-1].clip(0) / matrix.size
    count = min(int(np.count_nonzero(variances > MIN_COMPONENT**2)), MOST_COMPONENTS)
    components = courses[:, ::-1][:, :count].T.astype(np.float32) @ matrix
    shown = [127.5 + 127.5 * each / np.abs(each).max() for each in components]
    return Components(
        variances, [each.astype(np.uint8).reshape(pictures[0].shape) for each in shown]
    )


def shrink(picture: Pixels, side: int) -> Pixels:
    """Return the picture with no side longer than this."""
    height, width = picture.shape[:2]
    factor = min(side / max(height, width), 1)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def as_jpeg(picture: Pixels) -> bytes:
    blue_first = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].data)
