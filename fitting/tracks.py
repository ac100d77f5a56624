"""Add the weights of `rpca_video.foreground.tracks` to a network's.

    python -m fitting.tracks examples DATA OUT.pkl NETWORK.npz --source drawn|a|b --clips N
    python -m fitting.tracks fit WEIGHTS.npz EXAMPLES.pkl...

A network is too sure of the footage that it was fitted on, so examples come from one that has not
seen their source. The fit maximises the mean over clips of a smooth F-measure.
"""

from __future__ import annotations

import argparse
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from benchmarks.harness import Array
from fitting.examples import UNSCORED, Clip, learn, random_clip, scored_frames
from rpca_video.compute.threads import limit_threads, serial_blas, serial_opencv
from rpca_video.foreground import network
from rpca_video.foreground.regions import CANDIDATE_ODDS, Regions
from rpca_video.foreground.tracks import REACH, RegionTracker
from rpca_video.methods.model import ROUNDS, Interval

FRAMES = 30  # In a row, from each clip.
BIN, BINS = 0.5, 24  # Of the log-odds, in a region's histogram.
MOST_REGIONS = 400  # Of a clip. Those that are kept stand for the rest.
HIDDEN = 12
STEPS, RATE, DECAY = 400, 0.02, 1e-4
SHARPNESS = 2.0  # Of the step that stands in for the threshold.
PRIOR = 4.0  # Pixels a frame, so that an empty clip has a finite and gentle loss.
RESTRAINT = 2e-3  # On the squared shift, so that it stays near 0 where examples are few.


class Example(NamedTuple):
    """One frame."""

    measures: Array
    counts: Array  # (regions, 2, BINS): false and true pixels by their log-odds.
    true: int  # Pixels, in regions or not.

    @classmethod
    def of(cls, regions: Regions, labels: Array) -> Example:
        odds, owners = regions.odds, np.full(labels.shape, -1)
        for row, start, stop, region in regions.runs:
            owners[row, start:stop] = region
        scored = (owners >= 0) & (labels != UNSCORED)
        bins = np.minimum((odds[scored] - CANDIDATE_ODDS) / BIN, BINS - 1).astype(int)
        counts = np.zeros((len(regions.measures), 2, BINS), np.float32)
        np.add.at(counts, (owners[scored], labels[scored], bins), 1)
        return cls(regions.measures, counts, int(np.sum(labels == 1)))


def examples(clip: Clip, interval: Interval, random: Generator) -> Iterator[Example]:
    model, frames = interval.model, interval.frames
    scored = next(scored_frames(clip, frames, random), 0)
    for index in frames[: max(scored - frames.start + FRAMES // 3, FRAMES)][-FRAMES:]:
        frame, labels = clip.frame(index)
        image = model.grid.reduce(frame)
        fit = model.background.fit(image, interval.pose_of(index))
        yield Example.of(Regions.of(model.score(image, fit)), labels)


def tracked(clip: Sequence[Example], delay: int) -> tuple[Array, Array]:
    """Return the cues and the counts of a clip's regions."""
    tracker, cues = RegionTracker(delay), []
    for number, example in enumerate(clip):
        tracker.add(example.measures)
        cues += [tracker.cues(delay)] if number >= delay else []
    cues += [tracker.cues(age) for age in reversed(range(min(delay, len(clip))))]
    counts = np.concatenate([example.counts for example in clip])
    sizes = counts.sum(axis=(1, 2))
    chances = np.minimum(MOST_REGIONS * sizes / (sizes.sum() + 1), 1)
    kept = np.random.default_rng(0).random(len(sizes)) < chances
    return np.concatenate(cues)[kept], counts[kept] / chances[kept, None, None]


def fit(clips: Sequence[Sequence[Example]], delay: int) -> Array:
    """Return the weights as `RegionTracker.shifts` takes them."""
    cues, counts = zip(*(tracked(clip, delay) for clip in clips), strict=True)
    owners = torch.repeat_interleave(torch.tensor(list(map(len, cues))))
    cues, counts = (torch.tensor(np.concatenate(each)).float() for each in (cues, counts))
    true = torch.tensor([sum(example.true for example in clip) for clip in clips])
    prior = PRIOR * torch.tensor(list(map(len, clips)))
    odds = CANDIDATE_ODDS + BIN * (torch.arange(BINS) + 0.5)

    def mean_f(shifts: torch.Tensor) -> torch.Tensor:
        found = (SHARPNESS * (odds + shifts[:, None])).sigmoid()
        sums = torch.zeros(len(clips), 2).index_add(0, owners, (counts * found[:, None]).sum(2))
        return ((2 * sums[:, 1] + prior) / (sums.sum(1) + true + prior)).mean()

    torch.manual_seed(0)
    weights = 0.3 * torch.randn(cues.shape[1] + 1, HIDDEN)
    weights[-1] *= 0.1
    optimiser = torch.optim.Adam([weights.requires_grad_()], RATE, weight_decay=DECAY)
    for _ in range(STEPS):
        shifts = (cues @ weights[:-1]).tanh() @ weights[-1]
        optimiser.zero_grad()
        (RESTRAINT * shifts.square().mean() - mean_f(shifts)).backward()
        optimiser.step()
    print(f"mean F {mean_f(0 * shifts):.4f} -> {mean_f(shifts):.4f}")
    return weights.detach().numpy()


def write_examples(given: argparse.Namespace) -> None:
    network.WEIGHTS, clips = given.network, []
    limit_threads(1)
    with serial_blas(), serial_opencv():
        for seed in range(given.clips):
            random = np.random.default_rng([1, seed])
            clip = random_clip(given.data, random, given.source)
            clips += [list(examples(clip, each, random)) for each in learn(clip, random, ROUNDS)]
    given.out.write_bytes(pickle.dumps([list(map(tuple, clip)) for clip in clips if clip]))


def write_weights(given: argparse.Namespace) -> None:
    stored = (clip for path in given.examples for clip in pickle.loads(path.read_bytes()))
    clips = [list(map(Example._make, clip)) for clip in stored]
    tracks = {"tracks": fit(clips, REACH), "causal_tracks": fit(clips, 0)}
    np.savez_compressed(given.weights, **dict(np.load(given.weights)) | tracks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(required=True)
    first, second = steps.add_parser("examples"), steps.add_parser("fit")
    for name in "data", "out", "network":
        first.add_argument(name, type=Path)
    first.add_argument("--source", required=True)
    first.add_argument("--clips", type=int, required=True)
    first.set_defaults(run=write_examples)
    second.add_argument("weights", type=Path)
    second.add_argument("examples", type=Path, nargs="+")
    second.set_defaults(run=write_weights)
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
