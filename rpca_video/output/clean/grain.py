"""Grain for a patch: each tile borrows the residual of another tile of the same frame.

Borrowed grain has the size, the colour, the compression and the pace of the real one.
"""

from __future__ import annotations

import numpy as np

from rpca_video.frames import Mask, Pixels
from rpca_video.output.clean.cells import TILE, Cells

CANDIDATES = 4  # Tiles of like brightness, of which the plainest lends: edges leave a residual.
LIKE_BRIGHTNESS = 0.04  # The share of all tiles, by brightness, that they are drawn from each way.
MOST_DRIFT = 12.0  # Levels by which a tile and its donor may grow apart before it takes another.


class GrainDonors:
    """A tile keeps its donor while it can, so grain that stands still does not begin to flicker."""

    def __init__(self, cells: Cells) -> None:
        self._shape, count = cells.tiles, cells.tiles[0] * cells.tiles[1]
        self._whole = np.zeros(cells.tiles, bool)
        self._whole[: cells.layout.height // TILE, : cells.layout.width // TILE] = True
        random = np.random.default_rng(0)
        self._draws = random.random((count, CANDIDATES))
        # Each tile rolls its donor's grain by its own amount, or a few donors would make a pattern.
        self._rolls = random.integers(TILE, size=(*cells.tiles, 2))
        self._donors = np.zeros(count, np.intp)
        self._gaps = np.full(count, np.inf, np.float32)  # In brightness, when each was chosen.

    def update(self, brightness: Pixels, texture: Pixels, clear: Mask) -> Pixels:
        """Return (rows, columns, 4): each tile's donor, or -1, and its roll; down and across."""
        brightness, texture = brightness.ravel(), texture.ravel()
        usable = (clear & self._whole).ravel()
        if not usable.any():
            return np.full((*self._shape, 4), -1)
        drift = np.abs(brightness - brightness[self._donors] - self._gaps)
        needy = np.flatnonzero(~clear.ravel() & ~(usable[self._donors] & (drift < MOST_DRIFT)))
        ranked = np.flatnonzero(usable)[np.argsort(brightness[usable])]
        reach = max(LIKE_BRIGHTNESS * len(ranked), CANDIDATES)
        places = np.searchsorted(brightness[ranked], brightness[needy])[:, None]
        low, high = np.maximum(places - reach, 0), np.minimum(places + reach, len(ranked))
        drawn = ranked[(low + self._draws[needy] * (high - low)).astype(np.intp)]
        chosen = drawn[np.arange(len(needy)), texture[drawn].argmin(axis=1)]
        self._donors[needy], self._gaps[needy] = chosen, brightness[needy] - brightness[chosen]
        return np.dstack(
            [*np.divmod(self._donors.reshape(self._shape), self._shape[1]), self._rolls]
        )
