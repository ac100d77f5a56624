"""Cuts a clip into overlapping runs of frames that fit in memory."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rpca_video.clip import Clip, Frame, Layout
from rpca_video.errors import InputError

MIN_RUN = 8  # Frames. With fewer, a matrix has no low-rank structure to find.
OVERLAP = 0.2  # The share of a run that fades into the next.
GRAM_COPIES = 10  # The Gram matrix of each core, its eigenvectors and LAPACK's work space.
FRAME_COPIES = 10  # Float32 frames in flight: colour, masks and the writers' queues.


@dataclass(frozen=True)
class Run:
    """Frames to solve together. Those from `shared` on are also in the next run."""

    frames: list[Frame]
    shared: int


def run_bytes(layout: Layout, frames: int, bytes_per_entry: float) -> float:
    """Return the memory that solving a run takes, given the solver's need for each entry."""
    pixels = layout.width * layout.height
    samples = pixels * {"gray": 1, "yuv420": 1.5, "rgb": 3}[layout.kind]
    per_frame = samples * layout.dtype.itemsize + pixels * (bytes_per_entry + 4 * OVERLAP)
    return (
        frames * per_frame + 8 * GRAM_COPIES * min(frames, pixels) ** 2 + 4 * FRAME_COPIES * samples
    )


def shortest_run(clip: Clip) -> int:
    return min(MIN_RUN, max(2, clip.expected_frames or MIN_RUN))


def longest_run(clip: Clip, budget: int, bytes_per_entry: float) -> int:
    """Return how many frames can be solved together within `budget` bytes."""
    layout = clip.layout
    too_long = bisect_right(
        range(2**31), float(budget), key=lambda n: run_bytes(layout, n, bytes_per_entry)
    )
    shortest = shortest_run(clip)
    if too_long <= shortest:
        need = run_bytes(layout, shortest, bytes_per_entry)
        raise InputError(
            f"{shortest} frames of {layout.width}x{layout.height} need {need / 2**20:.1f} MB, but"
            f" only {budget / 2**20:.1f} MB may be used; raise --max-memory or lower --scale"
        )
    return too_long - 1


def split_into_runs(clip: Clip, length: int) -> Iterator[Run]:
    """Yield runs of `length` frames. The last reaches further back, so that it is no shorter."""
    window: deque[Frame] = deque(maxlen=length)
    overlap = max(1, int(length * OVERLAP))
    wanted = length
    for frame in clip.frames():
        if wanted == 0:
            run = Run(list(window), length - overlap)
            yield run
            run.frames.clear()
            wanted = length - overlap
        frame.pixels  # noqa: B018 - Loading frees the decoder's buffer.
        window.append(frame)
        wanted -= 1
    if window:
        yield Run(list(window), len(window))
