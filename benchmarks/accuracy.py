"""Masks, plates and cost beside the peers

F-measure by the CDnet rules, pooled over each sequence, with one set of defaults for all. The
median thresholds at 30 levels; it, MOG2 and KNN get a 7×7 median filter. On the six short sequences
the subtractors keep the better of a first and a second pass, while `online` has one causal pass.
Times are for frames in memory, with learning included and with the background image computed.
SuBSENSE (`pybgs`) is only timed, for its mask alone, as it is too slow for more. A plate's bad
pixels are more than 20 grey levels off. These ten sequences are the ones that the defaults were
chosen on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import rpca_video as rv
from benchmarks import peers
from benchmarks.chart import draw_chart
from benchmarks.harness import Table, load_frames, main, sequences, timed
from benchmarks.labelled import Labelled, ours


def measure(clip: Labelled) -> Iterator[tuple[str, float, float]]:
    """Yield each method's name, F-measure and seconds."""
    for method in ("auto", "online"):
        masks, seconds = timed(lambda: list(ours(clip.frames, method)))  # noqa: B023
        yield method, clip.f_measure(masks), seconds
    masks, seconds = timed(lambda: list(peers.median(clip.frames)))
    yield "median", clip.f_measure(masks), seconds
    for name, start in peers.SUBTRACTORS.items():
        apply = start()
        passes = [
            timed(lambda: [apply(frame) for frame in clip.frames])  # noqa: B023
            for _ in range(1 if clip.plate is None else 2)
        ]
        best = max(clip.f_measure(peers.clean(m) for m in masks) for masks, _ in passes)
        yield name, best, min(seconds for _, seconds in passes)


def against_subsense(data: Path) -> Table:
    import pybgs

    frames = load_frames(data / "sequences/HumanBody2")
    apply = pybgs.SuBSENSE().apply
    own = timed(lambda: list(ours(frames)))[1]
    other = timed(lambda: [apply(frame) for frame in frames])[1]
    row = [*(f"{1000 * time / len(frames):.2f}" for time in (own, other)), f"{other / own:.1f}×"]
    return Table("Ms a frame on HumanBody2, 320×240", ["auto", "SuBSENSE", "Ratio"], [row])


def tables(data: Path) -> Iterator[Table]:
    scores, costs, plates = defaultdict(list), defaultdict(list), []
    names, count = [], 0
    warm_up = load_frames(data / "sequences/traffic", 200, first=900)
    for method in ("auto", "online"):
        list(ours(warm_up, method))  # Loads the kernels.
    for folder in sequences(data):
        clip = Labelled.load(folder)
        names.append(clip.name)
        count += len(clip.frames)
        for method, score, seconds in measure(clip):
            scores[method].append(score)
            costs[method].append(seconds)
        if clip.plate is not None:
            found = rv.separate(clip.frames).plate, peers.median_plate(clip.frames)
            plates.append((clip.name, *map(clip.bad_share, found)))

    means = {method: np.mean(scores[method]) for method in scores}
    each = {method: 1000 * sum(costs[method]) / count for method in costs}
    ratios = np.divide(costs["auto"], costs["MOG2"])
    rows = [
        [name, *(f"{scores[method][i]:.3f}" for method in scores), f"{ratios[i]:.2f}"]
        for i, name in enumerate(names)
    ]
    rows.append(["**mean F**", *(f"**{mean:.3f}**" for mean in means.values()), ""])
    overall = f"{each['auto'] / each['MOG2']:.2f}"
    rows.append(["ms a frame", *(f"{cost:.2f}" for cost in each.values()), overall])
    yield Table("F-measure", ["Sequence", *scores, "time of auto ÷ MOG2"], rows)

    plates.append(("**mean**", *np.mean([shares for _, *shares in plates], axis=0)))
    rows = [[name, *(f"{share:.2%}" for share in shares)] for name, *shares in plates]
    yield Table("Bad pixels in the plate", ["Sequence", "auto", "median"], rows)
    draw_chart(means, each)
    if find_spec("pybgs"):
        yield against_subsense(data)


if __name__ == "__main__":
    main(tables, __doc__)
