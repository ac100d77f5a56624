"""A bounded, evenly spaced sample of frames, taken in one pass."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from rpca_video.clip import Clip, Frame, Layout, Pixels

SAMPLE_FRAMES = 48  # A place that is uncovered for a twentieth of the time is seen twice.
FEWEST_HELD, MOST_HELD = 24, 2 * SAMPLE_FRAMES
EMPTY_FRAMES = 8  # Taken from a clip of the empty scene.
SAMPLE_BYTES = 500 * 2**20  # Of frames held, which keeps a 1080p run under 1.5 GB.


def frames_held(layout: Layout, max_memory: int) -> int:
    """Return how many frames a sample may hold at a time."""
    frame_bytes = math.prod(layout.shape) * layout.dtype.itemsize
    return int(np.clip(min(SAMPLE_BYTES, max_memory // 3) // frame_bytes, FEWEST_HELD, MOST_HELD))


def take_sample(frames: Iterable[Frame], held: int) -> list[Frame]:
    """Return evenly spaced frames, the first and the last among them, without loading any.

    Whenever `held` frames are held, every other one is dropped. So the length need not be known,
    and a header's guess at it cannot change the result.
    """
    sample: list[Frame] = []
    stride, last = 1, None
    for number, last in enumerate(frames):
        if number % stride == 0:
            sample.append(last)
            if len(sample) > held:
                del sample[1::2]
                stride *= 2
    if last is not None and sample[-1] is not last:
        sample.append(last)
    count = min(len(sample), SAMPLE_FRAMES)
    return [sample[i] for i in np.linspace(0, len(sample) - 1, count).round().astype(int)]


def empty_frames(scene: Clip | None) -> list[Pixels]:
    """Return a few frames of the empty scene, if there is one."""
    sample = [] if scene is None else take_sample(scene.frames(), EMPTY_FRAMES)
    return [frame.pixels for frame in sample]
