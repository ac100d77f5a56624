"""Turns a background on the working grid into a whole frame.

Light multiplies a scene's texture. So the detail that the grid lacks comes from one full-size
plate, relit by the ratio of the wanted background to that plate on the grid.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image
from rpca_video.background.learning import SEEN
from rpca_video.background.motion import Motion
from rpca_video.compute.jit import kernel
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.compute.statistics import FALLBACK_WEIGHT
from rpca_video.compute.threads import map_ahead, map_large
from rpca_video.frames import FLOAT32, PEDESTAL, Pixels, storage_limits, to_layout_type

PLATE_FRAMES = 8  # Averaged for the detail, which cuts its noise to a third,
COVER_FRAMES = 8  # with up to this many more that show what those all hide.


@dataclass(frozen=True)
class PlateFrame:
    """A frame that lends its detail to the plate."""

    pixels: Pixels
    motion: Motion | None
    visible: Pixels  # Its uint8 weight at each pixel of the grid.


class Upsampler:
    """A full-size plate, ready to be relit."""

    def __init__(self, grid: Grid, plate: Pixels) -> None:
        self.grid, self.plate = grid, plate
        # For the first plane, and for Cb and Cr where those are planes of their own.
        self._pedestals = np.array(
            [PEDESTAL * grid.layout.level - grid.layout.black, PEDESTAL, PEDESTAL], FLOAT32
        )
        if grid.factor > 1:
            small = grid.channels(grid.reduce(plate), FLOAT32)
            least = np.float32(PEDESTAL * grid.layout.level / 2)
            self._inverses = [
                1 / np.maximum(plane + pedestal, least)
                for plane, pedestal in zip(small, self._pedestals, strict=False)
            ]

    @classmethod
    def from_frames(
        cls, view: Grid, mean: Image, frames: Sequence[PlateFrame], earlier: Upsampler | None = None
    ) -> Upsampler:
        """Average the frames' detail. What none of them shows is `earlier`'s, or stays smooth."""
        grid = view.of_canvas(mean.shape[1:])
        dtype = grid.layout.dtype
        if grid.factor == 1:
            return cls(grid, _enlarge(grid, mean, dtype))

        def relit(frame: PlateFrame) -> Pixels:
            pixels = frame.pixels
            if frame.motion is not None:
                pixels = frame.motion.warp_frame(pixels, view, grid, to_view=False)
            return cls(grid, pixels).render(mean, dtype)

        chosen, sums = list(_choose(frames)), np.zeros(grid.layout.shape, np.float32)
        rough = earlier.render(mean, dtype) if earlier else _enlarge(grid, mean, dtype)
        weights = [np.full(grid.shape, FALLBACK_WEIGHT), *(frame.visible for frame in chosen)]
        shares = np.array(weights, np.float32)
        shares /= shares.sum(axis=0)
        for picture, share in zip(chain([rough], map_ahead(relit, chosen)), shares, strict=True):
            planes = grid.layout.planes(picture), grid.layout.planes(sums), grid.plane_factors
            for plane, total, factor in zip(*planes, strict=True):
                rows = len(plane), -1
                _add_share(
                    plane.reshape(rows), share, factor, grid.interleaved, total.reshape(rows)
                )
        return cls(grid, to_layout_type(sums, grid.layout))

    def render(self, background: Image, dtype: np.dtype[np.generic]) -> Pixels:
        """Return a background on the canvas at full size."""
        grid = self.grid
        if grid.factor == 1:
            frame = _enlarge(grid, background, dtype)
        else:
            frame = np.empty(grid.layout.shape, dtype)
            wanted = grid.channels(background, FLOAT32)
            plates, outs = grid.layout.planes(self.plate), grid.layout.planes(frame)
            for i, factor in enumerate(grid.plane_factors):
                rounding = np.float32(0.5 * (dtype.kind != "f"))
                limits = storage_limits(dtype)
                arrays = plates[i], wanted[i], self._inverses[i], outs[i]
                plate, small, inverse, out = (array.reshape(len(array), -1) for array in arrays)
                shape = (0,) * factor, (0,) * grid.interleaved
                levels = self._pedestals[i], rounding
                rows = partial(_relight, plate, small, inverse, out, *shape, *levels, limits)
                map_large(rows, len(small) + 1, out.nbytes)
        return frame


def _choose(frames: Sequence[PlateFrame]) -> Iterator[PlateFrame]:
    """Yield a few frames that between them show all that any view shows."""
    seen = np.array([frame.visible[::2, ::2] == SEEN for frame in frames])
    chosen = evenly_spaced(len(frames), PLATE_FRAMES)
    gaps = seen[:, ~seen[chosen].any(axis=0)]
    while gaps.any() and len(chosen) < PLATE_FRAMES + COVER_FRAMES:
        chosen.append(gaps.sum(axis=1).argmax())
        gaps = gaps[:, ~gaps[chosen[-1]]]
    return (frames[i] for i in chosen)


def _pack(grid: Grid, smalls: Sequence[Pixels], interpolation: int) -> Pixels:
    """Return a frame whose planes are these arrays on the grid, resized."""
    if grid.plane_factors == [1]:
        return smalls[0]
    frame = np.empty(grid.layout.shape, smalls[0].dtype)
    for out, small, factor in zip(
        grid.layout.planes(frame), smalls, grid.plane_factors, strict=True
    ):
        if factor <= 1:
            cv2.resize(small, out.shape[1::-1], out, 0, 0, interpolation)
        else:  # The grid's last cells may reach over the edge.
            larger = cv2.resize(small, None, None, factor, factor, interpolation)
            out[...] = larger[: len(out), : out.shape[1]]
    return frame


def _enlarge(grid: Grid, image: Image, dtype: np.dtype[np.generic]) -> Pixels:
    return _pack(grid, grid.channels(image, dtype), cv2.INTER_LINEAR)


def upsample_weights(grid: Grid, weights: Pixels) -> Pixels:
    """Return uint8 values on the grid, repeated for each sample of a frame."""
    small = cv2.merge([weights] * grid.interleaved)
    return _pack(grid, [small] * len(grid.plane_factors), cv2.INTER_NEAREST)


@kernel
def _add_share(plane: Pixels, shares: Pixels, side: int, channels: int, sums: Pixels) -> None:
    """Add (rows, columns * channels) samples to `sums`, each times its cell's share."""
    width = side * channels
    line = np.empty(shares.shape[1] * width, np.float32)
    for y in range(len(plane)):
        for cell in range(0 if y % side else shares.shape[1]):
            for i in range(width):
                line[np.uint64(cell * width + i)] = shares[y // side, cell]
        for i in range(plane.shape[1]):
            sums[y, i] += line[i] * np.float32(plane[y, i])


@kernel
def _relight(
    plate: Pixels,
    wanted: Pixels,
    inverse: Pixels,
    out: Pixels,
    box: tuple[int, ...],
    pixel: tuple[int, ...],
    pedestal: np.float32,
    rounding: np.float32,
    limits: Pixels,
    top: int,
    bottom: int,
) -> None:
    """Overwrite `out` with the plate times a gain, `wanted` times `inverse`, enlarged bilinearly.

    All are (rows, columns * channels). The enlargement and the channels are the lengths of `box`
    and `pixel`, which makes them constants that the compiler unrolls. `top` and `bottom` count the
    spaces between the small rows, with those above the first and below the last.
    """
    side, channels = len(box), len(pixel)
    height, length = plate.shape
    rows, cells = wanted.shape
    padded = np.empty(cells + 2 * channels, np.float32)
    middle, right = padded[channels:], padded[2 * channels :]
    upper, lower = np.empty(cells * side, np.float32), np.empty(cells * side, np.float32)
    low, high = limits[0], limits[1]
    for row in range(max(top - 1, 0), bottom):
        upper, lower = lower, upper
        target, scale = wanted[min(row, rows - 1)], inverse[min(row, rows - 1)]
        for i in range(cells):
            middle[i] = (target[i] + pedestal) * scale[i]
        for i in range(channels):
            padded[i], middle[cells + i] = middle[i], padded[cells + i]
        for cell in range(cells // channels):
            for k in range(side):
                reach = np.float32((k + 0.5) / side - 0.5)
                for channel in range(channels):
                    u = np.uint64(cell * channels + channel)  # Unsigned needs no wrapping round.
                    other = padded[u] if reach < 0 else right[u]
                    value = middle[u] + abs(reach) * (other - middle[u])
                    lower[np.uint64((cell * side + k) * channels + channel)] = value
        if row < top:
            continue
        above = upper if row else lower
        for y in range(max(row * side - side // 2, 0), min(row * side + side - side // 2, height)):
            blend = np.float32((y + 0.5) / side + 0.5 - row)
            line, line_out = plate[y], out[y]
            for i in range(length):
                factor = above[i] + blend * (lower[i] - above[i])
                value = (np.float32(line[i]) + pedestal) * factor + (rounding - pedestal)
                line_out[i] = min(max(value, low), high)
