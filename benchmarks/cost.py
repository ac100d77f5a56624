"""Cost of a frame beside the peers

Times are for frames in memory, with learning included and the background image computed. MOG2's
and KNN's masks are not filtered here. SuBSENSE is timed on one sequence, for its mask alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers
from benchmarks.chart import draw_chart
from benchmarks.harness import Array, Table, load_frames, main, sequences, timed
from benchmarks.labelled import Labelled, Method, ours


def subtract(create: Callable[[], Any], frames: Array) -> Iterator[Array]:
    subtractor = create()
    for frame in frames:
        yield subtractor.apply(frame)
        subtractor.getBackgroundImage()


OURS: dict[str, Method] = {name: partial(ours, method=name) for name in ("auto", "online")}
TIMED: dict[str, Method] = {
    **OURS,
    "median": peers.median,
    **{name: partial(subtract, create) for name, create in peers.OPENCV.items()},
}


def timed_masks(method: Method, frames: Array) -> tuple[list[Array], float]:
    """Return the masks, and the milliseconds for each."""
    masks, seconds = timed(lambda: list(method(frames)))
    return masks, 1000 * seconds / len(frames)


def cost_row(name: str, costs: dict[str, float]) -> list[str]:
    return [name, *(f"{cost:.2f}" for cost in (*costs.values(), costs["auto"] / costs["MOG2"]))]


def tables(data: Path) -> Iterator[Table]:
    warm_up = load_frames(data / "sequences/traffic", 200, first=900)
    for method in OURS.values():
        list(method(warm_up))  # Loads the kernels.
    costs, scores, lengths = defaultdict(dict), defaultdict(list), []
    for folder in sequences(data):
        clip = Labelled.load(folder)
        lengths.append(len(clip.frames))
        for name, method in TIMED.items():
            masks, costs[clip.name][name] = timed_masks(method, clip.frames)
            if name in OURS:
                scores[name].append(clip.f_measure(masks))
        for name in peers.PACKAGES:
            scores[name].append(peers.f_measure(folder, name))
    overall = {
        name: np.average([each[name] for each in costs.values()], weights=lengths) for name in TIMED
    }
    rows = [cost_row(*item) for item in (*costs.items(), ("**all frames**", overall))]
    yield Table("Ms a frame", ["Sequence", *TIMED, "auto ÷ MOG2"], rows)

    frames, own = load_frames(data / "sequences/HumanBody2"), costs["HumanBody2"]["auto"]
    other = timed_masks(partial(map, peers.subsense().apply), frames)[1]
    row = [f"{own:.2f}", f"{other:.2f}", f"{other / own:.1f}×"]
    yield Table("Ms a frame on HumanBody2, 320×240", ["auto", "SuBSENSE", "Ratio"], [row])
    means = {name: np.mean(each) for name, each in scores.items()}
    draw_chart(means, overall | {"SuBSENSE": other})


if __name__ == "__main__":
    main(tables, __doc__)
