"""A small U-Net that weighs the cues at five scales, and gives each pixel its log-odds.

It runs at half the grid's size and below. Its four outputs are a bias and the weights of the three
outline cues, which it applies at full size. `fitting/` makes its weights.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.compute.simd import LANES, add_products, load, narrow, repeat, store
from rpca_video.foreground.cues import Cues
from rpca_video.foreground.maps import LIMIT, ONE, clear_border, empty_map
from rpca_video.frames import Pixels

WEIGHTS = Path(str(files("rpca_video.foreground") / "weights.npz"))
# The layers' output channels. The encoder halves the size between its stages.
ENCODER = (12,), (16,), (24, 24), (24,), (24, 24)
DECODER = 24, 16, 12, 4
STAGE_ENDS, OUTPUTS = tuple(accumulate(map(len, ENCODER))), sum(ENCODER, ()) + DECODER
BLOCK = 4  # Output channels that share each load of their input.
WEIGHT_BITS = 11  # After the binary point. With more, a sum could overflow.


class Layers(NamedTuple):
    """The weights in fixed point, for one block of a layer's outputs after another."""

    weights: Pixels  # (blocks, input pairs × taps, BLOCK), as pairs, padded with zeros.
    biases: Pixels  # (blocks, BLOCK)


@cache
def fitted(path: Path = WEIGHTS) -> dict[str, Pixels]:
    with np.load(path) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}


@cache
def layers(path: Path) -> Layers:
    values, blocks = fitted(path), []
    for number in range(len(OUTPUTS)):
        weights = np.rint(values[f"weights{number}"] * 2**WEIGHT_BITS).astype(np.int32)
        even = np.pad(weights, [(0, 0), (0, weights.shape[1] % 2), (0, 0)])
        pairs = even[:, ::2] & 0xFFFF | even[:, 1::2] << 16
        blocks += list(pairs.reshape(len(pairs) // BLOCK, BLOCK, -1).swapaxes(1, 2))
    padded = np.zeros((len(blocks), max(map(len, blocks)), BLOCK), np.int32)
    for block, out in zip(blocks, padded, strict=True):
        out[: len(block)] = block
    biases = np.concatenate([values[f"biases{number}"] for number in range(len(OUTPUTS))])
    # The half makes the shift after each sum round to the nearest.
    return Layers(padded, np.int32((biases * ONE + 0.5) * 2**WEIGHT_BITS).reshape(-1, BLOCK))


@kernel
def write_log_odds(
    cues: Cues, weights: Pixels, biases: Pixels, top: int, left: int, out: Pixels
) -> None:
    """Overwrite the cues' part of `out`. Above 0 is more likely foreground than not."""
    _weigh_outline(_u_net(cues.pooled, weights, biases), cues, top, left, out)


@kernel
def _u_net(features: Pixels, weights: Pixels, biases: Pixels) -> Pixels:
    """The first layer has one tap, and the others nine. The last has no floor."""
    skips, block = [features][:0], 0
    for layer, outputs in enumerate(OUTPUTS):
        if layer >= STAGE_ENDS[-1]:
            coarse, features = features, skips.pop()
            _add_enlarged(coarse, features)
        elif layer in STAGE_ENDS:
            skips.append(features)
            features = _max_pool(features)
        own = slice(block, block + outputs // BLOCK)
        side, floor = 3 if layer else 1, -LIMIT if layer == len(OUTPUTS) - 1 else 0
        features, block = _convolve(features, weights[own], biases[own], side, floor), own.stop
    return features


@kernel
def _weigh_outline(maps: Pixels, cues: Cues, top: int, left: int, odds: Pixels) -> None:
    """Enlarge the bias and the weights bilinearly, and apply them to the outline cues."""
    outline, prior = cues.outline, cues.prior
    _, height, width = outline.shape
    rows, columns = prior.shape
    line = np.empty((BLOCK, columns + 2), np.float32)
    wide = np.empty((2, BLOCK, 2 * columns), np.float32)  # Two rows of the maps, in turn.
    near, far, scale = np.float32(0.75), np.float32(0.25), np.float32(1 / ONE)
    for row in range(rows + 1):
        lower, upper = wide[row % 2], wide[(row - 1) % 2 if row else 0]
        source = min(row, rows - 1)
        for k in range(len(maps)):
            for x in range(columns):
                line[2 * k, x + 1] = scale * np.float32(np.int16(maps[k, source + 1, x + 1]))
                line[2 * k + 1, x + 1] = scale * np.float32(
                    np.int32(maps[k, source + 1, x + 1] >> 16)
                )
        for x in range(columns):
            line[-1, x + 1] += prior[source, x]
        for k in range(BLOCK):
            line[k, 0], line[k, -1] = line[k, 1], line[k, -2]
            for x in range(columns):
                lower[k, 2 * x] = near * line[k, x + 1] + far * line[k, x]
                lower[k, 2 * x + 1] = near * line[k, x + 1] + far * line[k, x + 2]
        for y in range(max(2 * row - 1, 0), min(2 * row + 1, height)):
            out, share = odds[top + y, left:], far if y % 2 else near
            for x in range(width):
                total = upper[0, x] + share * (lower[0, x] - upper[0, x])
                for k in range(1, BLOCK):
                    total += (upper[k, x] + share * (lower[k, x] - upper[k, x])) * outline[
                        k - 1, y, x
                    ]
                out[x] = total


@kernel
def _convolve(features: Pixels, weights: Pixels, biases: Pixels, side: int, floor: int) -> Pixels:
    """Return the layer's output, no lower than `floor`. Maps are taken as flat rows."""
    pairs, height, width = features.shape
    size, offsets = height * width, np.empty(pairs * side * side, np.int64)
    for tap in range(len(offsets)):
        down, across = tap // side % side - side // 2, tap % side - side // 2
        offsets[tap] = tap // side**2 * size + down * width + across
    out = empty_map(len(weights) * BLOCK // 2, height, width)
    # Backwards, as a plane's last vector may reach into the next plane.
    for start in range(width + 1 + (size - 2 * width - 3) // LANES * LANES, width, -LANES):
        for k in range(len(weights)):
            a, b = repeat(biases[k, 0]), repeat(biases[k, 1])
            c, d = repeat(biases[k, 2]), repeat(biases[k, 3])
            for tap in range(len(offsets)):
                values = load(features, start + offsets[tap])
                a = add_products(a, values, repeat(weights[k, tap, 0]))
                b = add_products(b, values, repeat(weights[k, tap, 1]))
                c = add_products(c, values, repeat(weights[k, tap, 2]))
                d = add_products(d, values, repeat(weights[k, tap, 3]))
            store(out, 2 * k * size + start, narrow(a, b, WEIGHT_BITS, floor, LIMIT))
            store(out, (2 * k + 1) * size + start, narrow(c, d, WEIGHT_BITS, floor, LIMIT))
    clear_border(out, height - 2, width - 2)
    return out


@kernel
def _max_pool(features: Pixels) -> Pixels:
    """Halve a map that has no negative value; an odd side takes in the border."""
    pairs, height, width = features.shape
    rows, columns = (height - 1) // 2, (width - 1) // 2
    out = empty_map(pairs, rows + 2, columns + 2)
    for k in range(pairs):
        for y in range(rows):
            for x in range(columns):
                left = _larger(features[k, 2 * y + 1, 2 * x + 1], features[k, 2 * y + 2, 2 * x + 1])
                right = _larger(
                    features[k, 2 * y + 1, 2 * x + 2], features[k, 2 * y + 2, 2 * x + 2]
                )
                out[k, y + 1, x + 1] = _larger(left, right)
    clear_border(out, rows, columns)
    return out


@kernel
def _larger(pair: np.int32, other: np.int32) -> np.int32:
    """Return the pair of the larger halves."""
    low = max(np.int32(pair & 0xFFFF), np.int32(other & 0xFFFF))
    return np.int32(max(pair, other) & ~0xFFFF | low)


@kernel
def _add_enlarged(coarse: Pixels, fine: Pixels) -> None:
    """Neither has a negative value, so no half of a pair carries into the other."""
    pairs, height, width = fine.shape
    for k in range(pairs):
        for y in range(height - 2):
            for x in range((width - 1) // 2):
                value = coarse[k, 1 + y // 2, 1 + x]
                fine[k, 1 + y, 1 + 2 * x] += value
                fine[k, 1 + y, 2 + 2 * x] += value
            fine[k, 1 + y, width - 1] = 0
