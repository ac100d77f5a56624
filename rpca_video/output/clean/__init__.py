"""`clean`: the input, with only the objects and their shadows and reflections replaced.

`region` decides what to replace. The background goes there after `focus` has matched its blur to
the frame's, with the light of its surroundings and with `grain` taken from elsewhere in the frame.
"""

from __future__ import annotations

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Layout, Mask, Pixels, storage_limits
from rpca_video.output.clean.cells import TILE, Cells
from rpca_video.output.clean.focus import match_focus
from rpca_video.output.clean.grain import GrainDonors
from rpca_video.output.clean.region import RegionFinder

# A donor's grain holds the plate's own noise too, which the patch already has.
GRAIN_GAIN = 0.95
GRAIN_LIMIT = 4.0  # In the donor's mean deviations. More is something that moved there.
LEAST_CONTRAST = 3.0  # Levels. A plainer view says too little about its gain.
COARSEST_LIGHT = 4  # Cells along the short side of the pyramid's top.
LIGHT_HALVINGS = 2  # The light of a patch is this much coarser than the cells, so noise is gone.


class Cleaner:
    """Takes a clip's frames in order."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._cells = layout, Cells(layout)
        self._regions, self._donors = RegionFinder(self._cells), GrainDonors(self._cells)
        self._clear = np.ones(self._cells.tiles, bool)  # The tiles that the last frame kept.

    def clean(self, frame: Pixels, background: Pixels, mask: Mask) -> Pixels:
        """All pictures are in the layout. A frame with nothing to replace is returned itself."""
        layout, cells = self._layout, self._cells
        seen, behind, objects = cells.means(frame), cells.means(background), cells.touched(mask)
        brightness = cells.brightness(behind)
        texture = cells.texture(brightness)
        trusted = self._clear & ~cells.tiles_with(objects)
        if (matched := match_focus(frame, background, layout, texture * trusted)) is not background:
            background, behind = matched, cells.means(matched)
        contrast = _contrast_change(seen, behind, cells, trusted)
        difference = seen - behind - contrast
        weights = self._regions.update(difference, objects)
        replaced = cells.tiles_with(weights)
        self._clear = clear = ~replaced
        if not replaced.any():
            return frame
        donors = self._donors.update(cells.tile_means(brightness), texture, clear)
        light = (contrast + _surrounding_light(difference, weights)) * np.float32(layout.level)

        out, first = frame.copy(), 0
        limits = np.array([*storage_limits(layout.dtype), 0.5 * (layout.dtype.kind != "f")], "f")
        for planes in zip(*map(layout.planes, (frame, background, out)), strict=True):
            seen, behind, target = (plane.reshape(len(plane), -1) for plane in planes)
            channels, subsampling = (*planes[0].shape, 1)[2], layout.height // len(seen)
            own_light = np.ascontiguousarray(light[..., first : first + channels])
            sizes = (0,) * (TILE // subsampling), (0,) * channels, cells.side // subsampling
            tiles = np.argwhere(replaced)
            _paste(seen, behind, weights, own_light, tiles, donors, *sizes, limits, target)
            first += channels
        return out


def _contrast_change(seen: Pixels, behind: Pixels, cells: Cells, trusted: Mask) -> Pixels:
    """Return what one gain for the whole view adds to the background's cells."""
    frame, plate = (np.atleast_3d(cells.tile_means(each))[trusted] for each in (seen, behind))
    if not len(plate):
        return np.zeros_like(behind)
    centre = plate.mean(axis=0)
    spread = np.vdot(plate - centre, plate - centre) + plate.size * LEAST_CONTRAST**2
    return np.asarray((behind - centre) * (np.vdot(frame - plate, plate - centre) / spread))


def _surrounding_light(difference: Pixels, weights: Pixels) -> Pixels:
    """Spread the frame's difference from the background into the patches, by push and pull."""
    known = (weights == 0).astype(np.float32)
    pyramid = [cv2.merge([*(plane * known for plane in cv2.split(difference)), known])]
    while len(pyramid) <= LIGHT_HALVINGS or min(pyramid[-1].shape[:2]) > COARSEST_LIGHT:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    light = np.zeros_like(pyramid[-1][..., :-1])
    for level in reversed(pyramid[LIGHT_HALVINGS:]):
        light = level[..., :-1] + (1 - level[..., -1:]) * _resized(light, level)
    return _resized(light, difference)


def _resized(picture: Pixels, like: Pixels) -> Pixels:
    return np.atleast_3d(cv2.resize(picture, like.shape[1::-1]))


@kernel
def _paste(
    frame: Pixels,
    background: Pixels,
    weights: Pixels,
    light: Pixels,
    tiles: Pixels,
    donors: Pixels,
    tile: tuple[int, ...],
    pixel: tuple[int, ...],
    cell: int,
    limits: Pixels,
    out: Pixels,
) -> None:
    """Blend the patch into these tiles of `out`. The pictures are (rows, columns * channels).

    A tile's side and the channels are the lengths of `tile` and `pixel`, and so constants.
    """
    side, channels = len(tile), len(pixel)
    length, last_row, last_column = side * channels, len(weights) - 1, weights.shape[1] - 1
    grain, means = np.zeros((side, 2 * length), np.float32), np.empty(length, np.float32)
    across = np.empty((2, side // cell + 2, length), np.float32)  # Weights, and light.
    for row, column in tiles:
        top, left, first_cell = row * side, column * length, row * side // cell - 1
        donor_row, donor_column = donors[row, column, 0] * side, donors[row, column, 1] * length
        grain[:], means[:], spread = 0, 0, np.float32(0)
        for y in range(side if donor_row >= 0 else 0):
            a, b = frame[donor_row + y, donor_column:], background[donor_row + y, donor_column:]
            for i in range(length):
                grain[y, i] = np.float32(a[i]) - np.float32(b[i])
                means[i] += grain[y, i]
        for channel in range(channels):
            means[channel::channels] = means[channel::channels].sum() / side**2
        for y in range(side):
            for i in range(length):
                grain[y, i] = grain[y, length + i] = grain[y, i] - means[i]  # Twice, for the roll.
                spread += abs(grain[y, i])
        limit = np.float32(GRAIN_LIMIT * spread / (side * length))

        for x in range(side):
            place = max((column * side + x + 0.5) / cell - 0.5, 0)
            west, share = min(int(place), last_column), np.float32(place % 1)
            east = min(west + 1, last_column)
            for k in range(across.shape[1]):
                r = min(max(first_cell + k, 0), last_row)
                for c in range(channels):
                    i = x * channels + c
                    across[0, k, i] = weights[r, west] + share * (
                        weights[r, east] - weights[r, west]
                    )
                    across[1, k, i] = light[r, west, c] + share * (
                        light[r, east, c] - light[r, west, c]
                    )

        least, most, rounding, one = limits[0], limits[1], limits[2], np.float32(1)
        for y in range(min(side, len(frame) - top)):
            place = (y + 0.5) / cell + 0.5
            k, share = int(place), np.float32(place % 1)
            a, b, line = frame[top + y, left:], background[top + y, left:], out[top + y, left:]
            down, along = (y + donors[row, column, 2]) % side, donors[row, column, 3] % side
            borrowed = grain[down, along * channels :]
            for i in range(min(length, len(line))):
                weight = across[0, k, i] + share * (across[0, k + 1, i] - across[0, k, i])
                offset = across[1, k, i] + share * (across[1, k + 1, i] - across[1, k, i])
                # Independent grain adds in squares, so the seam has as much of it as the rest.
                amount = np.float32(GRAIN_GAIN) * np.sqrt(abs(weight * (one + one - weight)))
                value = (one - weight) * np.float32(a[i]) + weight * (np.float32(b[i]) + offset)
                value += amount * min(max(borrowed[i], -limit), limit)
                line[i] = min(max(value + rounding, least), most)
