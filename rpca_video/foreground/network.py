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

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.foreground.cues import Cues
from rpca_video.frames import Pixels

WEIGHTS = Path(str(files("rpca_video.foreground") / "weights.npz"))
# The layers' output channels. The encoder halves the size between its stages.
ENCODER = (12,), (16,), (24, 24), (24,), (24, 24)
DECODER = 24, 16, 12, 4
STAGE_LAYERS = tuple(map(len, ENCODER))
MIN_SIDE = 34  # A smaller map is padded, or the coarsest stage would be nothing but border.
BLOCK = 4  # Output channels that share each load of their input.
CHUNK = 512  # Positions at a time, so that a block's sums stay in the first cache.


class Layers(NamedTuple):
    """Each layer's weights are (outputs, inputs × taps), padded with zeros to whole threes."""

    weights: tuple[Pixels, ...]
    biases: tuple[Pixels, ...]


@cache
def fitted(path: Path = WEIGHTS) -> dict[str, Pixels]:
    with np.load(path) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}


@cache
def _layers(path: Path) -> Layers:
    values, numbers = fitted(path), range(sum(STAGE_LAYERS) + len(DECODER))
    rows = (values[f"weights{n}"].reshape(len(values[f"biases{n}"]), -1) for n in numbers)
    weights = (np.pad(each, [(0, 0), (0, -each.shape[1] % 3)]) for each in rows)
    return Layers(tuple(weights), tuple(values[f"biases{n}"] for n in numbers))


def log_odds(cues: Cues) -> Pixels:
    """Return float32 (height, width); above 0 is more likely foreground than not."""
    features = cues.pooled
    if min(features.shape[1:]) < MIN_SIDE:
        features = np.pad(
            features, [(0, 0), *((0, max(MIN_SIDE - n, 0)) for n in features.shape[1:])]
        )
    maps = _u_net(features, *_layers(WEIGHTS))
    maps[-1, 1 : 1 + len(cues.prior), 1 : 1 + cues.prior.shape[1]] += cues.prior
    return _weigh_outline(maps, cues.outline)


@kernel
def _u_net(features: Pixels, weights: tuple[Pixels, ...], biases: tuple[Pixels, ...]) -> Pixels:
    """The first layer has one tap, and the others nine. The last has no floor."""
    skips, layer = [], 0
    for count in STAGE_LAYERS:
        features = _max_pool(features) if layer else features
        for _ in range(count):
            taps = 9 if layer else 1
            features = _convolve(features, weights[layer], biases[layer], taps, np.float32(0))
            layer += 1
        skips.append(features)
    for stage in range(len(skips) - 2, -1, -1):
        _add_enlarged(features, skips[stage])
        floor = np.float32(0 if stage else -np.inf)
        features = _convolve(skips[stage], weights[layer], biases[layer], taps, floor)
        layer += 1
    return features


@kernel
def _weigh_outline(maps: Pixels, outline: Pixels) -> Pixels:
    """Enlarge the bias and the weights bilinearly, and apply them to the outline cues."""
    _, height, width = outline.shape
    rows, columns = maps.shape[1] - 2, maps.shape[2] - 2
    odds = np.empty((height, width), np.float32)
    line, wide = np.empty(columns + 2, np.float32), np.empty(2 * columns, np.float32)
    near, far, middle, right = np.float32(0.75), np.float32(0.25), line[1:], line[2:]
    for y in range(height):
        out, other = odds[y], min(max(y // 2 + y % 2 * 2, 1), rows)
        for k in range(len(maps)):
            own, beside = maps[k, 1 + y // 2], maps[k, other]
            for x in range(columns + 2):
                line[x] = near * own[x] + far * beside[x]
            line[0], line[-1] = line[1], line[-2]
            for x in range(columns):
                wide[2 * x] = near * middle[x] + far * line[x]
                wide[2 * x + 1] = near * middle[x] + far * right[x]
            if k:
                cue = outline[k - 1, y]
                for x in range(width):
                    out[x] += wide[x] * cue[x]
            else:
                for x in range(width):
                    out[x] = wide[x]
    return odds


@kernel
def _convolve(
    features: Pixels, weights: Pixels, biases: Pixels, taps: int, floor: np.float32
) -> Pixels:
    """Return the layer's output, no lower than `floor`. Maps are taken as flat rows."""
    inputs, height, width = features.shape
    out = np.empty((len(weights), height, width), np.float32)
    source, target = features.reshape(-1), out.reshape(len(out), -1)
    offsets = np.zeros(weights.shape[1], np.int64)
    for tap in range(inputs * taps):
        channel, place = divmod(tap, taps)
        down, across = divmod(place, 3) if taps == 9 else (1, 1)
        offsets[tap] = (channel * height + down) * width + across
    sums, end = np.empty((BLOCK, CHUNK), np.float32), (height - 1) * width - 1
    for start in range(width + 1, end, CHUNK):
        count = np.uint64(min(CHUNK, end - start))  # Unsigned indices need no wrapping round.
        for first in range(0, len(out), BLOCK):
            block = weights[first : first + BLOCK]
            for k in range(BLOCK):
                for x in range(count):
                    sums[k, x] = biases[first + k]
            for tap in range(0, len(offsets), 3):
                _add_three_taps(source[start - width - 1 :], offsets[tap:], block, tap, count, sums)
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
def _add_three_taps(
    source: Pixels, offsets: Pixels, block: Pixels, tap: int, count: np.uint64, sums: Pixels
) -> None:
    """The twelve weights stay in registers."""
    p0, p1, p2 = block[0, tap], block[0, tap + 1], block[0, tap + 2]
    q0, q1, q2 = block[1, tap], block[1, tap + 1], block[1, tap + 2]
    r0, r1, r2 = block[2, tap], block[2, tap + 1], block[2, tap + 2]
    s0, s1, s2 = block[3, tap], block[3, tap + 1], block[3, tap + 2]
    first, second, third = source[offsets[0] :], source[offsets[1] :], source[offsets[2] :]
    for x in range(count):
        a, b, c = first[x], second[x], third[x]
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
