"""Warnings that name why a result may be poor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rpca_video.background.learning import FitResult, PreparedSample
from rpca_video.frames import Pixels

MAX_FOREGROUND = 0.35  # Of all pixels. Two people who fill the view reach 0.3.

# Of the pixels that are no foreground, the share that may differ from their background. Choppy
# water in half of the view leaves a quarter.
MAX_UNEXPLAINED = 0.33
CHANGING_LIGHT = 1.5  # The ratio of a sample's brighter gains to its dimmer ones.

MAX_BEND = 0.1  # Pixels of the grid, on average over a mesh. Noise gives half of that.
BRIEF = 0.2  # Seconds that are not worth a warning.
MOST_TIMES = 5  # Stretches that one warning lists.

CAMERA_LOST = (
    "no background could be had, and nothing is marked; the camera moves, and the view is"
    " featureless, blurred or covered"
)
CAMERA_TRAVELS = (
    "no background fits; the camera seems to travel, so that near and far things move apart;"
    " choose another part with --start and --duration"
)
CROWDED = (
    "much of the view is foreground, so the camera may travel, or the background may hold"
    " objects; choose a steady part, or give a picture of the empty scene with --background"
)


def crowding(foreground_share: float, warnings: Sequence[str]) -> list[str]:
    """Warn if too much of a clip was foreground, unless `warnings` already say why."""
    explained = any(CAMERA_TRAVELS in line for line in warnings)
    return [CROWDED] if foreground_share > MAX_FOREGROUND and not explained else []


def misfit(sample: PreparedSample, result: FitResult) -> list[str]:
    """Warn if the background model does not explain its own sample, and name the likely cause."""
    if result.unexplained <= MAX_UNEXPLAINED:
        return []
    dim, bright = np.quantile(sample.gains, [0.1, 0.9])
    if sample.seen is not None:
        cause = "the camera moves more than can be undone; choose a steady part"
    elif bright > CHANGING_LIGHT * dim:
        cause = "the light changes in too many ways; separate shorter parts, or try --scenes"
    else:
        cause = "leaves, water or a crowd keep moving; give --ignore or --background"
    return [f"much of the view fits no background, so objects may be missed; probably {cause}"]


def has_parallax(sample: PreparedSample) -> bool:
    """Tell whether most of a canvas's views could not be registered, and the rest only bent.

    People who fill the view also defeat registration, but they leave the rest flat.
    """
    meshes = [each.mesh for each in sample.motions if each and each.mesh is not None]
    return 0 < 2 * len(meshes) < len(sample.motions) and bool(np.abs(meshes).mean() > MAX_BEND)


def describe_troubles(troubles: Sequence[tuple[Pixels, str]]) -> list[str]:
    """Return a warning for each cause, given the first and last time of each stretch."""
    spans: dict[str, list[list[float]]] = defaultdict(list)
    for (start, end), cause in troubles:
        own = spans[cause]
        if own and start - own[-1][1] < BRIEF:
            own[-1][1] = end
        else:
            own.append([start, end])
    warnings = []
    for cause, own in spans.items():
        times = [f"from {start:.1f} s to {end:.1f} s" for start, end in own if end - start > BRIEF]
        more = [f"{len(times) - MOST_TIMES} times more"] * (len(times) > MOST_TIMES)
        warnings += [f"{', '.join(times[:MOST_TIMES] + more)}: {cause}"] * bool(times)
    return warnings
