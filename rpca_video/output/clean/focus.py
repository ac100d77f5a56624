"""Matches the background to the blur of a frame whose lens hunts or whose camera moves."""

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
_IDENTITY, _SLOPE = np.array([[0, 1, 0], [-0.5, 0, 0.5]], np.float32)


@cache
def _taps(choice: int) -> Pixels:
    blur = BLURS[choice]
    if blur <= 0:
        return np.array([blur, 1 - 2 * blur, blur], np.float32)
    radius = min(round(2.5 * blur), BORDER - 1)
    return np.asarray(cv2.getGaussianKernel(2 * radius + 1, blur, cv2.CV_32F)).ravel()


def match_focus(frame: Pixels, background: Pixels, layout: Layout, detail: Pixels) -> Pixels:
    """Return the background, or a filtered copy. `detail` is 0 for tiles that hold an object."""
    inner = detail[1 : layout.height // TILE - 1, 1 : layout.width // TILE - 1]
    best = np.argsort(inner, axis=None)[-PROBES:]
    places = [divmod(i, inner.shape[1]) for i in best if inner.flat[i] > 0]
    if not places:
        return background

    side = TILE + 2 * BORDER

    def probes(pixels: Pixels) -> Pixels:
        plane = pixels[..., 1] if layout.kind == "rgb" else pixels
        corners = TILE * (np.array(places) + 1) - BORDER
        return np.vstack([plane[y : y + side, x : x + side] for y, x in corners], dtype=np.float32)

    seen, behind = probes(frame), probes(background)

    def tiles(pictures: Pixels) -> Pixels:
        """Return the probes without their borders and their means, in one row."""
        inner = pictures.reshape(len(places), -1, side)[:, BORDER:-BORDER, BORDER:-BORDER]
        return np.ravel(inner - inner.mean(axis=(1, 2), keepdims=True))

    # One Lucas-Kanade step finds the part of a pixel by which registration is off.
    slopes = [tiles(cv2.filter2D(behind, -1, taps)) for taps in (_SLOPE[None], _SLOPE[:, None])]
    shift = np.linalg.lstsq(np.transpose(slopes), tiles(seen - behind))[0].clip(-1, 1)

    def filters(choice: tuple[int, int]) -> list[Pixels]:
        moves = _IDENTITY + shift[:, None] * _SLOPE
        return [np.convolve(_taps(each), move) for each, move in zip(choice, moves, strict=True)]

    @cache
    def error(choice: tuple[int, int]) -> float:
        return float(tiles(seen - cv2.sepFilter2D(behind, -1, *filters(choice))).var())

    choice = (BLURS.index(0),) * 2
    while (better := min(_neighbours(choice), key=error)) != choice:
        choice = better
    if error(choice) >= LEAST_GAIN * tiles(seen - behind).var():
        return background
    matched = background.copy()
    planes = layout.planes(background)[0], layout.planes(matched)[0]  # Chroma has little detail.
    across, down = filters(choice)
    cv2.sepFilter2D(planes[0], -1, across, down, planes[1])
    return matched


def _neighbours(choice: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the choice itself, which wins a tie, and those next to it in `BLURS`."""
    steps = (0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, -1)
    near = [(choice[0] + across, choice[1] + down) for across, down in steps]
    return [each for each in near if min(each) >= 0 and max(each) < len(BLURS)]
