"""Bounded memory for the offline method: samples of each scene's frames, and a disk cache."""

from __future__ import annotations

import io
import pickle
import weakref
from collections.abc import Iterator, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Generic, TypeVar

import numpy as np

from rpca_video.compute.sampling import evenly_spaced, take_sample
from rpca_video.compute.threads import parallel_map
from rpca_video.errors import InputError, OutputError
from rpca_video.frames import Clip, Frame, Layout, Pixels
from rpca_video.steps import SceneSegment

T = TypeVar("T")

SAMPLE_FRAMES = 48  # A place that is uncovered for a twentieth of the time is seen twice.
FEWEST_HELD, MOST_HELD = 24, 2 * SAMPLE_FRAMES
INTERVAL_FRAMES = 6000  # The most that a model serves: minutes, in which shadows hardly move.
EMPTY_FRAMES = 8  # Taken from a clip of the empty scene.
SAMPLE_BYTES = 500 * 2**20  # Of frames held, which keeps a 1080p run under 1.5 GB.
IN_MEMORY = 64 * 2**20  # Bytes: a few scenes at 1080p. More goes to a nameless temporary file.


def frames_held(layout: Layout, max_memory: int) -> int:
    """Return how many frames a sample may hold at a time."""
    return min(_frame_capacity(layout, max_memory), MOST_HELD)


def _frame_capacity(layout: Layout, max_memory: int) -> int:
    return max(min(SAMPLE_BYTES, max_memory // 3) // layout.frame_bytes, FEWEST_HELD)


def sample_scenes(
    clip: Clip, segments: Sequence[SceneSegment], max_memory: int
) -> Iterator[tuple[int, list[Frame]]]:
    """Yield each scene with evenly spaced frames of it. The list is emptied on resuming.

    Scenes that alternate are sampled in one pass. Those that do not fit wait for another pass.
    """
    capacity = _frame_capacity(clip.layout, max_memory)
    waiting = {
        scene: _spaced(
            [segment for segment in segments if segment.scene == scene],
            min(capacity, SAMPLE_FRAMES),
        )
        for scene in dict.fromkeys(segment.scene for segment in segments)
    }
    while waiting:
        owners = {index: scene for scene, indices in waiting.items() for index in indices}
        filling: dict[int, list[Frame]] = {}
        for frame in islice(clip.frames(), max(owners) + 1):
            scene = owners.get(frame.index)
            if scene is None:
                continue
            if frame.index == waiting[scene][0]:
                reserved = sum(len(waiting[other]) for other in (scene, *filling))
                if reserved <= capacity:
                    filling[scene] = []
            if scene in filling:
                filling[scene].append(frame)
                if frame.index == waiting[scene][-1]:
                    yield scene, filling[scene]
                    filling.pop(scene).clear()
                    del waiting[scene]
        if len(waiting) == len(set(owners.values())):
            raise InputError("the clip changed while it was being read; run again")


def _spaced(segments: Sequence[SceneSegment], count: int) -> list[int]:
    """Return the indices of at most `count` frames, spread evenly over the segments."""
    ends = np.cumsum([segment.stop - segment.start for segment in segments])
    picks = evenly_spaced(int(ends[-1]), count, nearest=True)
    owners = np.searchsorted(ends, picks, side="right")
    return [int(segments[i].stop - ends[i] + pick) for i, pick in zip(owners, picks, strict=True)]


def load(sample: Sequence[Frame]) -> list[Pixels]:
    return parallel_map(lambda frame: frame.pixels, sample)


def empty_frames(scene: Clip | None) -> list[Pixels]:
    """Return a few frames of the empty scene, if there is one."""
    sample = [] if scene is None else take_sample(scene.frames(), EMPTY_FRAMES, SAMPLE_FRAMES)
    return [frame.pixels for frame in sample]


class DiskCache(Generic[T]):
    """A list of pickled items that spills to disk. Each access returns a new copy."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 - Closed on finalisation.
        weakref.finalize(self, self._file.close)
        self._offsets: dict[int, int] = {}

    def put(self, place: int, item: T) -> None:
        """Store an item. Places may be filled in any order."""
        try:
            self._offsets[place] = self._file.seek(0, io.SEEK_END)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise OutputError(
                f"cannot keep the scenes in {gettempdir()}: {error.strerror};"
                " free some space there, or set TMPDIR"
            ) from error

    def append(self, item: T) -> None:
        self.put(len(self), item)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, place: int) -> T:
        self._file.seek(self._offsets[place])
        item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return (self[place] for place in range(len(self)))
