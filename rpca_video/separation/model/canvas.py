"""Turns a background on the working grid into a whole frame.

Light multiplies a scene's texture. So the detail that the grid lacks comes from one full-size
plate, relit by the ratio of the wanted background to that plate on the grid.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.clip import FLOAT32, Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.spacing import evenly_spaced
from rpca_video.compute.threads import map_ahead
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.model.alignment import Motion, enlarge_motion, warp
from rpca_video.separation.model.averages import weighted_mean
from rpca_video.separation.model.grid import PEDESTAL, Grid, Image, storage_limits
from rpca_video.separation.model.visibility import SEEN

PLATE_FRAMES = 8  # Averaged for the detail, which cuts its noise to a third,
COVER_FRAMES = 8  # with up to this many more that show what those all hide.


@dataclass(frozen=True)
class View:
    """A frame that lends its detail to the plate."""

    pixels: Pixels
    motion: Motion | None
    visible: Pixels  # Its uint8 weight at each pixel of the grid.


class Canvas:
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
    def from_views(
        cls, grid: Grid, mean: Image, views: Sequence[View], earlier: Canvas | None = None
    ) -> Canvas:
        """Average the views' detail. What none of them shows is `earlier`'s, or stays smooth."""
        rough = earlier.paint(mean, None, FLOAT32) if earlier else _enlarge(grid, mean, FLOAT32)
        if grid.factor > 1:

            def relit(view: View) -> tuple[Pixels, Pixels]:
                pixels = view.pixels
                if view.motion is not None:
                    pixels = warp_frame(grid, pixels, view.motion, steady=True)
                return cls(grid, pixels).paint(mean, None, FLOAT32), spread(grid, view.visible)

            rough = weighted_mean(map_ahead(relit, _choose(views)), rough)
        return cls(grid, to_layout_type(rough, grid.layout))

    def paint(
        self, background: Image, motion: Motion | None, dtype: np.dtype[np.generic]
    ) -> Pixels:
        """Return the background as a frame in the clip's layout, displaced by `motion`."""
        grid = self.grid
        if grid.factor == 1:
            frame = _enlarge(grid, background, dtype)
        else:
            frame = np.empty(grid.layout.shape, dtype)
            wanted = grid.channels(background, FLOAT32)
            plates, outs = grid.layout.planes(self.plate), grid.layout.planes(frame)
            for i, factor in enumerate(grid.plane_factors):
                rounding = 0.5 * (dtype.kind != "f")
                settings = np.array([self._pedestals[i], rounding, *storage_limits(dtype)], FLOAT32)
                arrays = plates[i], wanted[i], self._inverses[i], outs[i]
                plate, small, inverse, out = (array.reshape(len(array), -1) for array in arrays)
                _relight(
                    plate, small, inverse, out, (0,) * factor, (0,) * grid.interleaved, settings
                )
        return frame if motion is None else warp_frame(grid, frame, motion, steady=False)


def _choose(views: Sequence[View]) -> Iterator[View]:
    """Yield a few views that between them show all that any view shows."""
    seen = np.array([view.visible[::2, ::2] == SEEN for view in views])
    chosen = evenly_spaced(len(views), PLATE_FRAMES)
    gaps = seen[:, ~seen[chosen].any(axis=0)]
    while gaps.any() and len(chosen) < PLATE_FRAMES + COVER_FRAMES:
        chosen.append(gaps.sum(axis=1).argmax())
        gaps = gaps[:, ~gaps[chosen[-1]]]
    return (views[i] for i in chosen)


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


def spread(grid: Grid, weights: Pixels) -> Pixels:
    """Return uint8 values on the grid, repeated for each sample of a frame."""
    small = cv2.merge([weights] * grid.interleaved)
    return _pack(grid, [small] * len(grid.plane_factors), cv2.INTER_NEAREST)


def warp_frame(grid: Grid, frame: Pixels, motion: Motion, *, steady: bool) -> Pixels:
    """Do to a frame in the clip's layout what `alignment.warp` does on the grid.

    A frame is steadied only to go into a plate, so that is done sharply.
    """
    moved = np.empty_like(frame)
    planes = zip(
        grid.layout.planes(frame), grid.layout.planes(moved), grid.plane_factors, strict=True
    )
    for plane, out, factor in planes:
        warp(plane, enlarge_motion(motion, factor or 0.5), out, steady=steady, sharp=steady)
    return moved


@kernel
def _relight(
    plate: Pixels,
    wanted: Pixels,
    inverse: Pixels,
    out: Pixels,
    box: tuple[int, ...],
    pixel: tuple[int, ...],
    settings: Pixels,
) -> None:
    """Overwrite `out` with the plate times a gain, `wanted` times `inverse`, enlarged bilinearly.

    All are (rows, columns * channels). The enlargement and the channels are the lengths of `box`
    and `pixel`, which makes them constants that the compiler unrolls.
    """
    side, channels = len(box), len(pixel)
    pedestal, rounding, low, high = settings
    height, length = plate.shape
    rows, cells = wanted.shape
    padded = np.empty(cells + 2 * channels, np.float32)
    middle, right = padded[channels:], padded[2 * channels :]
    upper, lower = np.empty(cells * side, np.float32), np.empty(cells * side, np.float32)
    for row in range(rows + 1):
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
        above = upper if row else lower
        for y in range(max(row * side - side // 2, 0), min(row * side + side - side // 2, height)):
            blend = np.float32((y + 0.5) / side + 0.5 - row)
            line, line_out = plate[y], out[y]
            for i in range(length):
                factor = above[i] + blend * (lower[i] - above[i])
                value = (np.float32(line[i]) + pedestal) * factor + (rounding - pedestal)
                line_out[i] = min(max(value, low), high)
