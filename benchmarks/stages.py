"""Accuracy on footage that the weights have not seen, and what each stage is worth

Every figure here is held out: a sequence is scored with weights that were fitted on drawn scenes
and on the other half of the sequences, which are in `fitting/`. Both halves were looked at while
the method was designed. Sequences of over 600 frames are cut to every fourth frame. Each stage is
changed alone; "samplings" draw each sample's frames at random, one from each even stretch of the
clip. Each trouble of `synth` is laid over 150 evenly spaced frames of each of `sequences/`, with no
figure added and a random camera.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Array, Table, main, sequences
from benchmarks.labelled import UNSCORED, Labelled, ours
from fitting import HALVES
from rpca_video.background import subspace
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.foreground import network
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition, solve
from rpca_video.synth import TroubledScene

SAMPLINGS = 5
TROUBLED_FRAMES = 150
TROUBLES = "clouds", "lamps", "beam", "bands", "rain", "focus", "fog"
FITTING = Path(__file__).parents[1] / "fitting"

Change = Callable[[], AbstractContextManager[object]]


def pca(matrix: Array, method: str, options: SolverOptions, missing: Array | None) -> Decomposition:
    """All is low-rank, so the components are those of plain PCA."""
    return replace(solve(matrix, method, options, missing=missing), low_rank=matrix)


def sampling(seed: int) -> Change:
    def drawn(length: int, most: int, *, nearest: bool = False) -> list[int]:
        places = (np.arange(most) + np.random.default_rng(seed).random(most)) * length / most
        return sorted(set(places.astype(int).tolist()))

    return lambda: patch("rpca_video.compute.sampling.evenly_spaced", drawn)


STAGES: dict[str, Change] = {
    "as it is": nullcontext,
    "PCP replaced by PCA": lambda: patch.object(subspace, "solve", pca),
    "no components": lambda: patch.object(subspace, "MIN_COMPONENT", np.inf),
    "no local components": lambda: patch.object(subspace, "LOCAL_FACTOR", np.inf),
    "no alternation: the vote and its mean alone": lambda: patch(
        "rpca_video.methods.planner.ROUNDS", 0
    ),
    "no tracks": lambda: patch(
        "rpca_video.foreground.tracks.RegionTracker.shifts",
        lambda self, age: 0 * self.cues(age)[:, 0],
    ),
}


def held_out(name: str) -> AbstractContextManager[object]:
    other = next(half for half, names in HALVES.items() if name not in names)
    return patch.object(network, "WEIGHTS", FITTING / f"weights_{other}.npz")


def score(clip: Labelled, change: Change = nullcontext, method: str = "auto") -> float:
    with held_out(clip.name), change():
        return clip.f_measure(ours(clip.frames, method))


def troubled(clip: Labelled, trouble: str | None, seed: int) -> Labelled:
    scored = np.flatnonzero((clip.labels != UNSCORED).any(axis=(1, 2)))
    chosen = scored[evenly_spaced(len(scored), TROUBLED_FRAMES)]
    shape, kinds = clip.labels.shape[1:], [trouble] if trouble else []
    scene = TroubledScene(shape, len(chosen), seed, kinds, figures=0, footage=clip.frames[chosen])
    frames = np.array([scene.observe(index)[0] for index in range(len(chosen))])
    return replace(clip, frames=frames, labels=clip.labels[chosen])


def tables(data: Path) -> Iterator[Table]:
    rows, staged, sampled, laid = [], defaultdict(list), defaultdict(list), defaultdict(list)
    for group in ("sequences", "hard"):
        both = []
        for seed, folder in enumerate(sequences(data, group)):
            clip = Labelled.load(folder).shortened()
            both.append((score(clip), score(clip, method="online")))
            rows.append([clip.name, *(f"{each:.3f}" for each in both[-1])])
            if group == "hard":
                for name, change in STAGES.items():
                    staged[name].append(
                        both[-1][0] if change is nullcontext else score(clip, change)
                    )
                for number in range(SAMPLINGS):
                    sampled[number].append(score(clip, sampling(number)))
            else:
                for trouble in (None, *TROUBLES):
                    copy = troubled(clip, trouble, seed)
                    laid[trouble].append([score(copy), score(copy, STAGES["no components"])])
        rows.append([f"**`{group}/`**", *(f"**{each:.3f}**" for each in np.mean(both, axis=0))])
    yield Table("F-measure, held out", ["Sequence", "auto", "online"], rows)

    changes = {name: np.subtract(each, staged["as it is"]) for name, each in staged.items()}
    rows = [
        [name, f"{np.mean(staged[name]):.3f}", f"{change.min():+.3f}", f"{change.max():+.3f}"]
        for name, change in changes.items()
    ]
    means = [np.mean(each) for each in sampled.values()]
    spread = np.subtract(list(sampled.values()), staged["as it is"])
    span = f"{min(means):.3f} to {max(means):.3f}"
    rows.append([f"{SAMPLINGS} samplings", span, f"{spread.min():+.3f}", f"{spread.max():+.3f}"])
    yield Table("Stages, on `hard/`", ["Method", "Mean F", "Greatest loss", "Greatest gain"], rows)

    rows = [
        [name or "none", *(f"{f:.3f}" for f in np.mean(each, axis=0))]
        for name, each in laid.items()
    ]
    yield Table("Troubles over `sequences/`", ["Trouble", "Mean F", "With no components"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
