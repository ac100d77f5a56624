"""The working grid: frames of any layout as small float32 YCbCr images, and back.

A working image is (3, height, width). Luma runs from 0 to 255 whatever the clip's depth, and
chroma is centred on 0 (and is 0 for grey), so one set of constants serves every input.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.compute.threads import map_large
from rpca_video.frames import LUMA_WEIGHTS, Layout, Pixels, storage_limits

Image = Pixels  # A working image, or a stack of them.

GRID_PIXELS = 135_000  # 1080p becomes 480 x 270, where an insect of 10 pixels still shows.
MIN_PICTURE_PIXELS = 16 * 16  # A smaller frame has no regions, so each pixel is judged alone.
REFERENCE_PIXELS = 320 * 240  # Lengths in this package are for a grid of this size.

_BLUE, _RED = np.eye(3)[2] - LUMA_WEIGHTS, np.eye(3)[0] - LUMA_WEIGHTS
_RGB_TO_YCC = np.stack([LUMA_WEIGHTS, _BLUE / (2 * _BLUE[2]), _RED / (2 * _RED[0])])

FIT_PIXELS = 800  # Twenty weights are known far better than the noise from this many.

PROBES = 9  # Samples for a first look at shake and light.


@brief_kernel
def repeats(image: Image, other: Image) -> bool:
    """Tell whether two images are one exposure, as from a frozen or frame-doubled video."""
    _, height, width = image.shape
    for first in range(8):  # A few rows settle it for most.
        for y in range(first, height, 8):
            differs = False
            for x in range(width):
                differs |= abs(image[0, y, x] - other[0, y, x]) >= 1
            if differs:
                return False
    return True


def length_scale(image: Image) -> float:
    """Return the factor by which lengths grow on this image's grid."""
    return math.sqrt(image.shape[-1] * image.shape[-2] / REFERENCE_PIXELS)


@cache
def square(side: float) -> Pixels:
    """Return a structuring element with an odd side near this one."""
    return np.ones((int(side) | 1,) * 2, np.uint8)


def average_boxes(plane: Pixels, side: int, shape: tuple[int, int]) -> Pixels:
    """Return the means of square boxes of a grey or RGB plane, as (channels, *shape)."""
    means = np.empty((*plane.shape[2:], *shape), np.float32).reshape(-1, *shape)
    rows = partial(_average_boxes, plane.reshape(len(plane), -1), (0,) * side, means)
    map_large(rows, shape[0], plane.nbytes)
    return means


@kernel
def _average_boxes(plane: Pixels, box: tuple[int, ...], out: Pixels, top: int, bottom: int) -> None:
    """Average (height, width * channels) samples into `out`, (channels, rows, columns).

    A box's side is the length of `box`, which makes it a constant that the compiler unrolls.
    Boxes that reach over the edge repeat the last row and column.
    """
    side = len(box)
    channels, _, columns = out.shape
    height, length = plane.shape
    sums = np.empty(columns * side * channels, np.float32)
    scale = np.float32(1 / side**2)
    for row in range(top, bottom):
        sums[:] = 0
        for y in range(row * side, row * side + side):
            line = plane[min(y, height - 1)]
            for i in range(length):
                sums[i] += np.float32(line[i])
        for i in range(length, len(sums)):
            sums[i] = sums[i - channels]
        for channel in range(channels):
            line_out = out[channel, row]
            for x in range(columns):
                total = np.float32(0)
                for k in range(side):
                    if channels == 1:
                        total += sums[x * side + k]
                    else:
                        total += sums[(x * side + k) * 3 + channel]
                line_out[x] = total * scale


@kernel
def mix_planes(
    a: Pixels, b: Pixels, c: Pixels, matrix: Pixels, low: np.float32, high: np.float32, out: Pixels
) -> None:
    """Overwrite each plane of `out` with its row of `matrix` times (a, b, c, 1), clipped."""
    for y in range(len(a)):
        for channel in range(len(out)):
            p, q, r, offset = matrix[channel]
            for x in range(a.shape[1]):
                value = p * np.float32(a[y, x]) + q * np.float32(b[y, x]) + r * np.float32(c[y, x])
                out[channel, y, x] = min(max(value + offset, low), high)


@kernel
def mix_pixels(pixels: Pixels, left: int, matrix: Pixels, out: Pixels) -> None:
    """Like `mix_planes`, unclipped, for the (rows, columns, 3) pixels from column `left` on."""
    _, height, width = out.shape
    samples, line = pixels.reshape(height, -1), np.empty((3, width), np.float32)
    for y in range(height):
        own = samples[y, 3 * left :]
        for x in range(width):
            line[0, x], line[1, x], line[2, x] = own[3 * x], own[3 * x + 1], own[3 * x + 2]
        for channel in range(3):
            p, q, r, offset = matrix[channel]
            for x in range(width):
                out[channel, y, x] = p * line[0, x] + q * line[1, x] + r * line[2, x] + offset


class Grid:
    """Converts between the frames of one layout and working images."""

    def __init__(self, layout: Layout, max_pixels: int = GRID_PIXELS) -> None:
        self.layout = layout
        excess = math.sqrt(layout.width * layout.height / max_pixels)
        # Even, so that a cell holds whole chroma samples.
        self.factor = 1 if excess <= 1 else 2 * math.ceil(excess / 2)
        self.shape = -(-layout.height // self.factor), -(-layout.width // self.factor)
        chroma = [self.factor // 2] * 2 if layout.kind == "yuv420" else []
        self.interleaved = 3 if layout.kind == "rgb" else 1
        self.plane_factors = [self.factor, *chroma]

        to_work = np.eye(4)
        to_work[:3, 3] = [-layout.black, -128, -128] if layout.kind == "yuv420" else -layout.black
        to_work[:3] /= layout.level
        if layout.kind == "rgb":
            to_work[:3] = _RGB_TO_YCC @ to_work[:3]
        self._from_work = np.linalg.inv(to_work)[:3].astype(np.float32)
        if layout.kind == "gray":
            to_work[1:3] = 0
        self._to_work = to_work[:3].astype(np.float32)

    def of_canvas(self, shape: tuple[int, int]) -> Grid:
        """Return the grid of this shape with the same cells, whose frames are as much larger."""
        if shape == self.shape:
            return self
        grid = copy(self)
        height, width = (side * self.factor for side in shape)
        grid.shape, grid.layout = shape, replace(self.layout, width=width, height=height)
        return grid

    def reduce(self, pixels: Pixels) -> Image:
        """Return a frame as a working image."""
        image = np.empty((3, *self.shape), np.float32)
        if self.factor == 1 and self.interleaved == 3:
            mix_pixels(np.ascontiguousarray(pixels), 0, self._to_work, image)
            return image
        channels: list[Pixels] = []
        for plane, factor in zip(self.layout.planes(pixels), self.plane_factors, strict=True):
            channels.extend(self._reduce_plane(plane, factor))
        a, b, c = channels * (3 // len(channels))  # Grey stands in for all three.
        low, high = storage_limits(image.dtype)
        mix_planes(a, b, c, self._to_work, low, high, image)
        return image

    def _reduce_plane(self, plane: Pixels, factor: int) -> Sequence[Pixels]:
        if factor == 0:  # Chroma, which is coarser than the grid.
            return [cv2.resize(plane, self.shape[::-1])]
        if self.factor == 1:
            return [plane]
        return list(average_boxes(plane, factor, self.shape))

    def channels(self, image: Image, dtype: np.dtype[np.generic]) -> list[Pixels]:
        """Return an image in the layout's colours and units, one array for each of its planes."""
        out = np.empty((1 if self.layout.kind == "gray" else 3, *self.shape), dtype)
        matrix = self._from_work.copy()
        matrix[:, 3] += 0.5 * (dtype.kind != "f")  # Storing an integer truncates.
        low, high = storage_limits(dtype)
        mix_planes(image[0], image[1], image[2], matrix, low, high, out)
        return [cv2.merge(list(out))] if self.layout.kind == "rgb" else list(out)


def lattice(height: int, width: int) -> tuple[Pixels, Pixels]:
    """Return rows and columns that cover the view evenly and lock on to no pattern in it."""
    steps = np.arange(min(FIT_PIXELS, height * width))
    return steps * height // len(steps), (steps * (math.sqrt(5) - 1) / 2 % 1 * width).astype(int)


def medoid(images: Image) -> Image:
    """Return the image most like the others. A median would blur moves and mix lights."""
    thumbnails = images[:, 0, *lattice(*images.shape[2:])]
    distances = [np.abs(thumbnails - thumbnail).sum() for thumbnail in thumbnails]
    return np.asarray(images[np.argmin(distances)])
