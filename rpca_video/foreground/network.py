"""A small U-Net that weighs the cues at five scales, and gives each pixel its log-odds.

It runs at half the grid's size and below. Its four outputs are a bias and the weights of the three
outline cues, which it applies at full size. `fitting/` makes its weights.

Feature maps are float32 (channels, height + 2, width + 2), with a border of zeros.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.foreground.cues import Cues
from rpca_video.frames import Pixels

WEIGHTS = Path(str(files("rpca_video.foreground") / "weights.npz"))
# The layers' output channels. The encoder halves the size between its stages.
ENCODER = (12,), (16,), (24, 24), (24,), (24, 24)
DECODER = 24, 16, 12, 4
MIN_SIDE = 34  # A smaller map is padded, or the coarsest stage would be nothing but border.
BLOCK = 4  # Output channels that share each load of their input.
CHUNK = 512  # Positions at a time, so that a block's sums stay in the first cache.


class Layer(NamedTuple):
    weights: Pixels  # (outputs, inputs, taps), with 1 or 9 taps.
    biases: Pixels


@cache
def fitted(path: Path = WEIGHTS) -> dict[str, Pixels]:
    with np.load(path) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}


def log_odds(cues: Cues) -> Pixels:
    """Return float32 (height, width); above 0 is more likely foreground than not."""
    values = fitted(WEIGHTS)
    count = sum(map(len, ENCODER)) + len(DECODER)
    layers = (Layer(values[f"weights{n}"], values[f"biases{n}"]) for n in range(count))
    features = cues.pooled
    if min(features.shape[1:]) < MIN_SIDE:
        features = np.pad(
            features, [(0, 0), *((0, max(MIN_SIDE - n, 0)) for n in features.shape[1:])]
        )
    skips: list[Pixels] = []
    for stage in ENCODER:
        features = _max_pool(features) if skips else features
        for _ in stage:
            features = _convolve(features, *next(layers), np.float32(0))
        skips.append(features)
    for skip in skips[-2::-1]:
        _add_enlarged(features, skip)
        features = _convolve(skip, *next(layers), np.float32(-np.inf if skip is skips[0] else 0))

    _, height, width = cues.outline.shape
    bias, *weights = (
        cv2.resize(plane[1:-1, 1:-1], None, fx=2, fy=2)[:height, :width] for plane in features
    )
    odds = np.ascontiguousarray(bias)
    for weight, cue in zip(weights, cues.outline, strict=True):
        cv2.accumulateProduct(weight, cue, odds)
    return odds


@kernel
def _convolve(features: Pixels, weights: Pixels, biases: Pixels, floor: np.float32) -> Pixels:
    """Return the layer's output, no lower than `floor`. Maps are taken as flat rows."""
    inputs, height, width = features.shape
    out = np.empty((len(weights), height, width), np.float32)
    source, target = features.reshape(inputs, -1), out.reshape(len(out), -1)
    sums, end = np.empty((BLOCK, CHUNK), np.float32), (height - 1) * width - 1
    for start in range(width + 1, end, CHUNK):
        count = np.uint64(min(CHUNK, end - start))  # Unsigned indices need no wrapping round.
        for first in range(0, len(out), BLOCK):
            block = weights[first : first + BLOCK]
            for k in range(BLOCK):
                for x in range(count):
                    sums[k, x] = biases[first + k]
            for channel in range(inputs):
                if weights.shape[2] == 1:
                    _add_one_tap(source[channel, start:], block, channel, count, sums)
                    continue
                for row in range(3):
                    line = source[channel, start + (row - 1) * width - 1 :]
                    _add_three_taps(line, block, channel, 3 * row, count, sums)
            for k in range(BLOCK):
                line = target[first + k, start:]
                for x in range(count):
                    line[x] = max(sums[k, x], floor)
    for plane in out:
        for x in range(width):
            plane[0, x] = plane[height - 1, x] = 0
        for y in range(height):
            plane[y, 0] = plane[y, width - 1] = 0
    return out


@kernel
def _add_one_tap(line: Pixels, block: Pixels, channel: int, count: np.uint64, sums: Pixels) -> None:
    p, q = block[0, channel, 0], block[1, channel, 0]
    r, s = block[2, channel, 0], block[3, channel, 0]
    for x in range(count):
        value = line[x]
        sums[0, x] += p * value
        sums[1, x] += q * value
        sums[2, x] += r * value
        sums[3, x] += s * value


@kernel
def _add_three_taps(
    line: Pixels, block: Pixels, channel: int, tap: int, count: np.uint64, sums: Pixels
) -> None:
    """The twelve weights stay in registers."""
    p0, p1, p2 = block[0, channel, tap], block[0, channel, tap + 1], block[0, channel, tap + 2]
    q0, q1, q2 = block[1, channel, tap], block[1, channel, tap + 1], block[1, channel, tap + 2]
    r0, r1, r2 = block[2, channel, tap], block[2, channel, tap + 1], block[2, channel, tap + 2]
    s0, s1, s2 = block[3, channel, tap], block[3, channel, tap + 1], block[3, channel, tap + 2]
    for x in range(count):
        a, b, c = line[x], line[x + np.uint64(1)], line[x + np.uint64(2)]
        sums[0, x] += p0 * a + p1 * b + p2 * c
        sums[1, x] += q0 * a + q1 * b + q2 * c
        sums[2, x] += r0 * a + r1 * b + r2 * c
        sums[3, x] += s0 * a + s1 * b + s2 * c


@kernel
def _max_pool(features: Pixels) -> Pixels:
    """Halve a map that has no negative value; an odd side takes in the border."""
    channels, height, width = features.shape
    rows, columns = (height - 1) // 2, (width - 1) // 2
    out = np.zeros((channels, rows + 2, columns + 2), np.float32)
    for channel in range(channels):
        for y in range(rows):
            upper, lower = features[channel, 2 * y + 1, 1:], features[channel, 2 * y + 2, 1:]
            line = out[channel, y + 1, 1:]
            for x in range(columns):
                line[x] = max(
                    max(upper[2 * x], upper[2 * x + 1]), max(lower[2 * x], lower[2 * x + 1])
                )
    return out


@kernel
def _add_enlarged(coarse: Pixels, fine: Pixels) -> None:
    channels, height, width = fine.shape
    for channel in range(channels):
        for y in range(height - 2):
            source, line = coarse[channel, 1 + y // 2, 1:], fine[channel, 1 + y, 1:]
            for x in range((width - 1) // 2):
                line[2 * x] += source[x]
                line[2 * x + 1] += source[x]
            line[width - 2] = 0
