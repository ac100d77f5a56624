"""Add the weights of `rpca_video.foreground.tracks` to a network's, by logistic regression.

    python -m fitting.tracks DATA WEIGHTS.npz --sources drawn a b [--network OTHER.npz]

A network is too sure of the footage that it was fitted on. So `--network` may name, for each
source, weights that have not seen it.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.harness import Array
from fitting.examples import UNSCORED, Clip, drawn_clip, learn, real_clip
from rpca_video.compute.threads import limit_threads, serial_blas, serial_opencv
from rpca_video.foreground import network
from rpca_video.foreground.tracks import REACH, TRACK_CUE_COUNT, Regions, Tracker
from rpca_video.methods.model import ROUNDS

FRAMES = 2 * REACH + 4  # In a row, from each clip.
PIXELS = 400  # Drawn from each frame's candidates.
SMALLEST = 30  # Pixels that a clip's frame counts as at least; otherwise each clip counts alike.
RIDGE = 1e-3


def examples(clip: Clip, random: Generator) -> Iterator[tuple[Array, ...]]:
    """Yield pixels' track cues with and without later frames, log-odds, labels and weights."""
    model, first = learn(clip, random, ROUNDS)
    indices = range(max(first, REACH), len(clip.scene) - FRAMES + REACH)
    scored = list(
        islice(
            (i for i in random.permutation(indices)[:50] if (clip.frame(i)[1] != UNSCORED).any()), 1
        )
    )
    offline, causal, seen = Tracker(REACH), Tracker(), []
    for index in range(scored[0] - REACH, scored[0] - REACH + FRAMES) if scored else ():
        frame, labels = clip.frame(index)
        image = model.grid.reduce(frame)
        regions = Regions.of(model.score(image, model.background.fit(image)))
        offline.add(regions)
        causal.add(regions)
        seen.append((regions, labels, causal.cues(0)))
        if len(seen) > 2 * REACH:
            regions, labels, past = seen[-1 - REACH]
            truth, odds = labels[regions.window], regions.odds[regions.window]
            places = np.flatnonzero((regions.labels > 0) & (truth != UNSCORED))
            if len(places):
                drawn = random.choice(places, PIXELS)
                own = regions.labels.take(drawn) - 1
                weight = np.full(PIXELS, len(places) / (len(places) + SMALLEST))
                yield (
                    offline.cues(REACH)[own],
                    past[own],
                    odds.take(drawn),
                    truth.take(drawn),
                    weight,
                )


def regress(cues: Array, odds: Array, truth: Array, weights: Array) -> Array:
    weights = weights / weights.sum()

    def loss(values: Array) -> tuple[float, Array]:
        shifted = odds + cues @ values
        entropy = weights @ (np.logaddexp(0, shifted) - truth * shifted)
        slope = (weights * (expit(shifted) - truth)) @ cues
        return entropy + RIDGE * values @ values, slope + 2 * RIDGE * values

    start = np.zeros(TRACK_CUE_COUNT)
    result = minimize(loss, start, jac=True)
    print(f"cross-entropy {loss(start)[0]:.4f} -> {result.fun:.4f}", result.x.round(2))
    return result.x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--sources", nargs="+", required=True)
    parser.add_argument("--network", type=Path, nargs="+")
    parser.add_argument("--clips", type=int, default=100)
    given = parser.parse_args()
    limit_threads(1)
    found = []
    networks = given.network or [given.weights] * len(given.sources)
    with serial_blas(), serial_opencv():
        for source, network.WEIGHTS in zip(given.sources, networks, strict=True):
            for seed in range(given.clips):
                random = np.random.default_rng([1, seed])
                drawn = source == "drawn"
                clip = (
                    drawn_clip(given.data, random)
                    if drawn
                    else real_clip(given.data, random, source)
                )
                found += examples(clip, random)
    both, past, *rest = map(np.concatenate, zip(*found, strict=True))
    tracks = {"tracks": regress(both, *rest), "causal_tracks": regress(past, *rest)}
    np.savez_compressed(given.weights, **dict(np.load(given.weights)) | tracks)


if __name__ == "__main__":
    main()
