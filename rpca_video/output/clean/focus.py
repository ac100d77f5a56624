"""Blurs or sharpens the background to match a frame whose lens hunts or whose camera moves."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from rpca_video.frames import Layout, Pixels
from rpca_video.output.clean.cells import TILE

# The filters that are tried along each axis: deviations of a Gaussian in pixels, or below 0 the
# weight that sharpening gives to a pixel's neighbours.
BLURS = -0.4, -0.2, 0, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0
PROBES = 12  # The tiles with the most detail, on which they are tried.
BORDER = 8  # Pixels around a probe that the filters read.
LEAST_GAIN = 0.9  # A filter must bring the squared error down to this share.


@cache
def _taps(choice: int) -> Pixels:
    blur = BLURS[choice]
    if blur <= 0:
        return np.array([blur, 1 - 2 * blur, blur], np.float32)
    radius = min(round(2.5 * blur), BORDER)
    return np.asarray(cv2.getGaussianKernel(2 * radius + 1, blur, cv2.CV_32F))


def match_focus(frame: Pixels, background: Pixels, layout: Layout, detail: Pixels) -> Pixels:
    """Return the background, or a filtered copy. `detail` is 0 for tiles that hold an object."""
    inner = detail[1 : layout.height // TILE - 1, 1 : layout.width // TILE - 1]
    best = np.argsort(inner, axis=None)[-PROBES:]
    places = [divmod(i, inner.shape[1]) for i in best if inner.flat[i] > 0]
    if not places:
        return background

    def probes(pixels: Pixels) -> Pixels:
        plane = pixels[..., 1] if layout.kind == "rgb" else pixels
        corners = TILE * (np.array(places) + 1) - BORDER
        side = TILE + 2 * BORDER
        return np.vstack([plane[y : y + side, x : x + side] for y, x in corners], dtype=np.float32)

    seen, behind = probes(frame), probes(background)

    @cache
    def error(choice: tuple[int, int]) -> float:
        rest = seen - cv2.sepFilter2D(behind, -1, *map(_taps, choice))
        tiles = rest.reshape(len(places), -1, rest.shape[1])[:, BORDER:-BORDER, BORDER:-BORDER]
        return float(tiles.var(axis=(1, 2)).sum())

    choice = neutral = (BLURS.index(0),) * 2
    while (better := min(_neighbours(choice), key=error)) != choice:
        choice = better
    if error(choice) >= LEAST_GAIN * error(neutral):
        return background
    matched = background.copy()
    planes = layout.planes(background)[0], layout.planes(matched)[0]  # Chroma has little detail.
    across, down = map(_taps, choice)
    cv2.sepFilter2D(planes[0], -1, across, down, planes[1])
    return matched


def _neighbours(choice: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the choice itself, which wins a tie, and those next to it in `BLURS`."""
    steps = (0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, -1)
    near = [(choice[0] + across, choice[1] + down) for across, down in steps]
    return [each for each in near if min(each) >= 0 and max(each) < len(BLURS)]
