"""What each stage of the default method is worth, and how it holds up on altered copies

Mean F-measure over the ten sequences, cut to every fourth frame where they have over 600. Each
stage is turned off alone. The copies keep the true masks: a half-size result is enlarged before it
is scored. "Lamp" halves the light and switches a warm pool of light on and off; "small lamp" does
that to a tenth of the view; "sun" comes and goes with one sharp shadow; "never empty" leaves out
the first fifth and the last tenth. "Lingering" holds one frame, with fresh noise, for two thirds of
the time. That also stills the water, which then looks like foreground when it moves; a crowd, or
small people in clutter, can stay in the background there.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np

from benchmarks.harness import Array, Table, main, sequences
from benchmarks.labelled import Labelled, ours

LONG, THINNING = 600, 4
MODEL = "rpca_video."
# What turns a stage off, and the copy on which it is tried.
STAGES = [
    (
        "weighing by calm",
        "background.initialisation._MOTION_WEIGHTS",
        np.ones(256, np.uint8),
        "never empty",
    ),
    ("seams", "background.initialisation.BOUNDARY_ROUNDS", 0, "lingering"),
    ("alignment", "background.registration.MIN_SIDE", np.inf, "original"),
    ("curved light", "background.illumination.MIN_IMPROVEMENT", np.inf, "lamp"),
    ("learned components", "background.subspace.MAX_RANK", 0, "small lamp"),
    ("the scene's own shadows", "background.visibility.MIN_CHANGE", np.inf, "sun"),
    ("soft shadows", "foreground.cues.SOFT_SHADOW_CUE", 1e9, "original"),
    ("hard shadows", "foreground.statistics.MIN_SHADOW_SHARE", np.inf, "original"),
    ("edge evidence", "foreground.cues.EDGE_REACH", 0, "original"),
    ("pooling on ripples", "foreground.cues.RIPPLE", 1e9, "grey"),
    ("smoothing along edges", "foreground.cues.SMOOTHING_LENGTH", 0, "original"),
    ("dropping weak regions", "foreground.regularisation.MIN_REGION_SCORE", 0, "original"),
    ("filling holes", "foreground.regularisation.MIN_HOLE_SCORE", 0, "original"),
]


def each(edit: Callable[[Array, float], Array]) -> Callable[[Labelled], Labelled]:
    """Make a copier from an edit of a frame at a given share of the clip."""

    def copy(clip: Labelled) -> Labelled:
        edited = [edit(frame, i / len(clip.frames)) for i, frame in enumerate(clip.frames)]
        return replace(clip, frames=np.array(edited))

    return copy


def resized(zoom: float, interpolation: int) -> Callable[[Labelled], Labelled]:
    return each(lambda frame, _: cv2.resize(frame, None, None, zoom, zoom, interpolation))


def lamp(radius: float) -> Callable[[Labelled], Labelled]:
    def light(frame: Array, share: float) -> Array:
        down, across = (np.linspace(-0.4, 0.6, n, dtype=np.float32) for n in frame.shape[:2])
        pool = np.outer(np.exp(-((down / radius) ** 2)), np.exp(-((across / radius) ** 2)))
        lit = int(5 * share) % 2 * pool[..., None] * np.float32([0.6, 0.55, 0.45])
        return cv2.convertScaleAbs(frame * (0.5 + lit))

    return each(light)


def sun(frame: Array, share: float) -> Array:
    light = np.full((*frame.shape[:2], 1), 0.7, np.float32)
    if int(5 * share) % 2:
        height, width = frame.shape[:2]
        light[:] = 1
        light[height // 2 : 3 * height // 4, width // 8 : width // 4] = 0.6
    return cv2.convertScaleAbs(frame * light)


def noisy(frame: Array, deviation: float) -> Array:
    grain = cv2.randn(np.empty(frame.shape, np.int16), (0,) * 3, (deviation,) * 3)
    return cv2.add(frame, grain, dtype=cv2.CV_8U)


def lingering(clip: Labelled) -> Labelled:
    count = len(clip.frames)
    order = np.sort(np.r_[:count:2, [int(0.7 * count)] * count])
    frames = np.array([noisy(clip.frames[i], 1.5) for i in order])
    return replace(clip, frames=frames, labels=clip.labels[order])


def middle(clip: Labelled) -> Labelled:
    return clip.part(slice(len(clip.frames) // 5, -len(clip.frames) // 10))


def reencoded(clip: Labelled) -> Labelled:
    file = io.BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 25, options={"crf": "28", "preset": "veryfast"})
        stream.height, stream.width = clip.frames.shape[1:3]
        for frame in [*map(av.VideoFrame.from_ndarray, clip.frames), None]:
            container.mux(stream.encode(frame))
    file.seek(0)
    with av.open(file, "r") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode()]
    return replace(clip, frames=np.array(frames))


COPIES: dict[str, Callable[[Labelled], Labelled]] = {
    "original": lambda clip: clip,
    "half size": resized(0.5, cv2.INTER_AREA),
    "2.5× the size": resized(2.5, cv2.INTER_LINEAR),
    "H.264 at CRF 28": reencoded,
    "grey": each(lambda frame, _: cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)),
    "a quarter of the contrast": each(lambda frame, _: frame // 4 + 120),
    "noise of 8 levels": each(lambda frame, _: noisy(frame, 8)),
    "exposure swinging by a third": each(
        lambda frame, share: cv2.convertScaleAbs(frame, alpha=0.9 + 0.3 * np.sin(20 * share))
    ),
    "lamp": lamp(0.35),
    "small lamp": lamp(0.13),
    "sun": each(sun),
    "never empty": middle,
    "lingering": lingering,
}


def tables(data: Path) -> Iterator[Table]:
    cv2.setRNGSeed(0)
    scores: dict[str, list[float]] = {name: [] for name in [*COPIES, *(s[0] for s in STAGES)]}
    for folder in sequences(data):
        whole = Labelled.load(folder)
        step = THINNING if len(whole.frames) > LONG else 1
        whole = whole.part(slice(None, None, step))
        for name, copy in COPIES.items():
            clip = copy(whole)
            scores[name].append(clip.f_measure(ours(clip.frames)))
            for stage, setting, value, tried_on in STAGES:
                if tried_on == name:
                    with patch(MODEL + setting, value):
                        scores[stage].append(clip.f_measure(ours(clip.frames)))

    rows = [[name, f"{np.mean(scores[name]):.3f}", f"{min(scores[name]):.3f}"] for name in COPIES]
    yield Table("Altered copies", ["Copy", "Mean F", "Worst sequence"], rows)
    losses = [(stage, on, np.subtract(scores[stage], scores[on])) for stage, _, _, on in STAGES]
    rows = [[stage, on, f"{loss.mean():+.3f}", f"{loss.min():+.3f}"] for stage, on, loss in losses]
    yield Table("Change in F without a stage", ["Stage", "Copy", "Mean", "Worst sequence"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
