"""A bounded, evenly spaced sample of frames, taken in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from rpca_video.clip import Clip, Frame, Layout, Pixels
from rpca_video.errors import InputError
from rpca_video.separation.step import Stay

SAMPLE_FRAMES = 48  # A place that is uncovered for a twentieth of the time is seen twice.
FEWEST_HELD, MOST_HELD = 24, 2 * SAMPLE_FRAMES
EMPTY_FRAMES = 8  # Taken from a clip of the empty scene.
SAMPLE_BYTES = 500 * 2**20  # Of frames held, which keeps a 1080p run under 1.5 GB.


def frames_held(layout: Layout, max_memory: int) -> int:
    """Return how many frames a sample may hold at a time."""
    return min(_room(layout, max_memory), MOST_HELD)


def _room(layout: Layout, max_memory: int) -> int:
    return max(min(SAMPLE_BYTES, max_memory // 3) // layout.frame_bytes, FEWEST_HELD)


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


def sample_scenes(
    clip: Clip, stays: Sequence[Stay], max_memory: int
) -> Iterator[tuple[int, list[Frame]]]:
    """Yield each scene with evenly spaced frames of it. The list is emptied after its turn.

    Scenes that take turns are held together. Those that find no room wait for another reading.
    """
    room = _room(clip.layout, max_memory)
    waiting = {
        scene: _spaced([stay for stay in stays if stay.scene == scene], min(room, SAMPLE_FRAMES))
        for scene in dict.fromkeys(stay.scene for stay in stays)
    }
    while waiting:
        owners = {index: scene for scene, indices in waiting.items() for index in indices}
        filling: dict[int, list[Frame]] = {}
        for frame in islice(clip.frames(), max(owners) + 1):
            scene = owners.get(frame.index)
            if scene is None:
                continue
            if frame.index == waiting[scene][0]:
                promised = sum(len(waiting[other]) for other in (scene, *filling))
                if promised <= room:
                    filling[scene] = []
            if scene in filling:
                filling[scene].append(frame)
                if frame.index == waiting[scene][-1]:
                    yield scene, filling[scene]
                    filling.pop(scene).clear()
                    del waiting[scene]
        if len(waiting) == len(set(owners.values())):
            raise InputError("the clip changed while it was being read; run again")


def _spaced(stays: Sequence[Stay], count: int) -> list[int]:
    """Return the indices of at most `count` frames, spread evenly over the stays."""
    ends = np.cumsum([stay.stop - stay.start for stay in stays])
    picks = np.unique(np.linspace(0, ends[-1] - 1, count).round().astype(int))
    owners = np.searchsorted(ends, picks, side="right")
    return [int(stays[i].stop - ends[i] + pick) for i, pick in zip(owners, picks, strict=True)]


def empty_frames(scene: Clip | None) -> list[Pixels]:
    """Return a few frames of the empty scene, if there is one."""
    sample = [] if scene is None else take_sample(scene.frames(), EMPTY_FRAMES)
    return [frame.pixels for frame in sample]
