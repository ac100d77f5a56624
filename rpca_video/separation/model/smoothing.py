"""Two filters for evidence: a plain box, and one that stops at the picture's own edges."""

from __future__ import annotations

from typing import Any

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel

MAX_EVIDENCE = 0.8  # So that one glaring pixel cannot carry its neighbours.


@kernel
def pool_difference(seen: Pixels, kept: Pixels, reach: int, out: Pixels) -> None:
    """Overwrite `out` with the mean difference within `reach`. Edges are repeated."""
    height, width = out.shape
    padded = np.empty(width + 2 * reach, np.float32)
    sums, scale = padded[reach:], np.float32(1 / (2 * reach + 1) ** 2)
    for x in range(width):
        sums[x] = 0
    for y in range(-2 * reach, height):
        new, old = min(max(y + reach, 0), height - 1), max(y - reach - 1, 0)
        leaving = scale if y > 0 else np.float32(0)
        for x in range(width):
            sums[x] += scale * (seen[new, x] - kept[new, x]) - leaving * (
                seen[old, x] - kept[old, x]
            )
        if y >= 0:
            for x in range(reach):
                padded[x], sums[width + x] = sums[0], sums[width - 1]
            line = out[y]
            for x in range(width):
                line[x] = padded[x]
            for shift in range(1, 2 * reach + 1):
                shifted = padded[shift:]
                for x in range(width):
                    line[x] += shifted[x]


@kernel
def spread_along_edges(own: Pixels, across: Pixels, down: Pixels, out: Pixels) -> None:
    """Smooth `own` into `out` by a recursive filter: along the rows and back, then the columns."""
    height, width = own.shape
    ceiling = np.float32(MAX_EVIDENCE)
    for top in range(0, height, 4):  # A recursion does not vectorise, but four of them overlap.
        a, b, c, d = (
            top,
            min(top + 1, height - 1),
            min(top + 2, height - 1),
            min(top + 3, height - 1),
        )
        p = q = r = s = tie_p = tie_q = tie_r = tie_s = np.float32(0)
        for x in range(width):
            p, q = (
                _blend(min(own[a, x], ceiling), p, tie_p),
                _blend(min(own[b, x], ceiling), q, tie_q),
            )
            r, s = (
                _blend(min(own[c, x], ceiling), r, tie_r),
                _blend(min(own[d, x], ceiling), s, tie_s),
            )
            tie_p, tie_q, tie_r, tie_s = across[a, x], across[b, x], across[c, x], across[d, x]
            out[a, x], out[b, x], out[c, x], out[d, x] = p, q, r, s
        for back in range(2, width + 1):
            u = np.uint64(width - back)  # Unsigned, so that it is not checked for wrapping round.
            p, q = _blend(out[a, u], p, across[a, u]), _blend(out[b, u], q, across[b, u])
            r, s = _blend(out[c, u], r, across[c, u]), _blend(out[d, u], s, across[d, u])
            out[a, u], out[b, u], out[c, u], out[d, u] = p, q, r, s
    for step in range(1, 2 * height - 1):
        y = min(step, 2 * height - 2 - step)
        line, last = out[y], out[y - 1 if step < height else y + 1]
        tie = down[y - 1 if step < height else y]
        for x in range(width):
            line[x] = _blend(line[x], last[x], tie[x])


@kernel
def _blend(value: Any, neighbour: Any, tie: Any) -> Any:
    return value + tie * (neighbour - value)
