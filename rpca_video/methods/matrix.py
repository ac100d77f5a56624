"""Separation by one matrix solver: frames to a pixels x frames matrix, and back.

A clip that does not fit in memory is solved in overlapping chunks, which are cross-faded.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.background.normalisation import RangeNormaliser
from rpca_video.compute.limits import available_memory, default_memory
from rpca_video.compute.sampling import evenly_spaced
from rpca_video.compute.statistics import MAD_TO_DEVIATION
from rpca_video.errors import InputError
from rpca_video.frames import Clip, Frame, Layout, Mask, Pixels, luma, to_layout_type
from rpca_video.methods.method import Method
from rpca_video.missing.interpolation import fill_holes
from rpca_video.missing.lost_frames import bridge_lost_frames
from rpca_video.missing.restoration import Solve, complete_frames, completion_bytes
from rpca_video.solvers import Decomposition, solve
from rpca_video.solvers.driver import SOLVERS
from rpca_video.steps import SolverStats, Step, Summary, Task

MIN_CHUNK = 8  # Frames. With fewer, a matrix has no low-rank structure to find.
OVERLAP = 0.2  # The share of a chunk that fades into the next.

BYTES_PER_ENTRY = 4 + 4  # The matrix and a result, besides the solver's own float64 matrices.
GRAM_COPIES = 10  # The Gram matrix of each core, its eigenvectors and LAPACK's work space.
FRAME_COPIES = 10  # Float32 frames in flight: colour, masks and the writers' queues.

PLATE_FRAMES = 25  # Of each chunk, for the plate and the noise.
NOISE_MULTIPLE = 5.0  # Foreground differs from the background by this many noise deviations,
MIN_CONTRAST = 0.055  # and by this share of white, below which codecs and lamps also stray.


class MatrixMethod(Method):
    """Solves as many frames at once as memory allows."""

    _solver = SolverStats()
    _warnings: Sequence[str] = ()

    def summary(self) -> Summary:
        return Summary(self._plate, self._solver, self._warnings)

    def least_memory(self) -> int:
        clip = self._task.clip
        return math.ceil(_chunk_bytes(clip.layout, _shortest_chunk(clip), self._entry_bytes()))

    def _separate(self) -> Iterator[Step]:
        task, separate = self._task, self._separate_in_chunks
        return bridge_lost_frames(task, separate) if task.incomplete else separate(task)

    def _separate_in_chunks(self, task: Task) -> Iterator[Step]:
        layout = task.clip.layout
        budget = min(self._options.max_memory or default_memory(), available_memory())
        length = _longest_chunk(task.clip, budget, self._entry_bytes())
        solver = self._solve
        fading: dict[int, Pixels] = {}  # The last chunk's backgrounds for the frames it shares.
        done = chunks = 0
        for chunk in _split_into_chunks(task.clip, length):
            chunks += 1
            if task.incomplete:
                low_rank, restored = complete_frames(chunk.frames, layout, solver)
            else:
                low_rank, restored = _grey_backgrounds(chunk.frames, layout, solver), None
            plate, median_luma, noise = _plate_and_noise(chunk.frames, low_rank, layout)
            if chunks == 1:
                self._plate = to_layout_type(plate, layout)
            whole = [frame.pixels for frame in chunk.frames] if restored is None else list(restored)
            levels = RangeNormaliser(layout, whole).layout
            contrast = MIN_CONTRAST * (levels.white - levels.black)
            threshold = max(NOISE_MULTIPLE * noise, contrast) / self._options.sensitivity
            first, plate_luma = chunk.frames[0].index, luma(plate, layout)
            for position in range(max(0, done - first), chunk.shared):
                frame, solved = chunk.frames[position], low_rank[position]
                if frame.index in fading:
                    weight = np.float32((frame.index - done + 1) / (len(fading) + 1))
                    solved = solved * weight + fading[frame.index] * (1 - weight)
                background = _coloured(solved, plate, plate_luma, layout)
                difference = _difference(frame, solved, layout)
                if frame.missing is not None:
                    difference = fill_holes(difference, frame.missing)
                elif not task.incomplete:  # PCP also counts a still highlight as sparse.
                    difference = np.minimum(
                        difference, 2 * np.abs(luma(frame.pixels, layout) - median_luma)
                    )
                yield Step(
                    frame,
                    _in_output_type(background, task),
                    _mask(difference > threshold, task.ignore),
                    None if restored is None else _in_output_type(restored[position], task),
                )
            done = first + chunk.shared
            fading = dict(enumerate(low_rank[chunk.shared :].copy(), done))
            del low_rank, restored, whole, solved, background
        if chunks > 1:
            self._warnings = [
                f"the clip does not fit in {budget / 2**20:.0f} MB, so it was solved in {chunks}"
                f" overlapping runs of {length} frames; raise --max-memory to solve it whole"
            ]

    def _entry_bytes(self) -> int:
        own = BYTES_PER_ENTRY + 8 * SOLVERS[self._options.method].matrices
        return own + self._task.incomplete * completion_bytes(self._task.clip.layout)

    def _solve(self, stack: Pixels, missing: Mask | None) -> Decomposition:
        parts = solve(
            stack.reshape(len(stack), -1).T,
            self._options.method,
            self._options.solver,
            lambda iteration: self._task.progress("solving", iteration, None),
            None if missing is None else missing.reshape(len(stack), -1).T,
        )
        self._solver = self._solver.including(parts)
        return parts


def _grey_backgrounds(frames: list[Frame], layout: Layout, solver: Solve) -> Pixels:
    """Return the backgrounds' brightness, (frames, height, width)."""
    stack = np.empty((len(frames), layout.height, layout.width), np.float32)
    for grey, frame in zip(stack, frames, strict=True):
        grey[...] = luma(frame.pixels, layout)
    return solver(stack, None).low_rank.T.reshape(stack.shape)


def _in_output_type(image: Pixels, task: Task) -> Pixels:
    """Float32 results are copied, because a view would keep its whole chunk in memory."""
    return image.copy() if task.unrounded else to_layout_type(image, task.clip.layout)


def _difference(frame: Frame, solved: Pixels, layout: Layout) -> Pixels:
    """Return how far a frame's brightness is from that of its grey or colour background."""
    grey = solved if solved.ndim == 2 else luma(solved, layout)
    return np.asarray(np.abs(luma(frame.pixels, layout) - grey))


def _plate_and_noise(
    frames: list[Frame], low_rank: Pixels, layout: Layout
) -> tuple[Pixels, Pixels, float]:
    """Return the chunk's median background in colour, its median brightness, and its noise."""
    chosen = evenly_spaced(len(frames), PLATE_FRAMES)
    colour = np.median([frames[i].pixels for i in chosen], axis=0, overwrite_input=True)
    colour = colour.astype(np.float32)
    plate = _coloured(np.median(low_rank[chosen], axis=0), colour, luma(colour, layout), layout)
    spread = []
    for i in chosen:
        difference, missing = _difference(frames[i], low_rank[i], layout), frames[i].missing
        spread.append(np.median(difference if missing is None else difference[~missing]))
    return plate, luma(colour, layout), MAD_TO_DEVIATION * float(np.median(spread))


def _coloured(grey: Pixels, plate: Pixels, plate_luma: Pixels, layout: Layout) -> Pixels:
    """Return a frame with the brightness of `grey` and the colours of `plate`."""
    if grey.shape == layout.shape:  # It has all the colours that there are.
        return grey
    if layout.kind == "rgb":
        return np.asarray(plate + (grey - plate_luma)[..., None])
    frame = plate.copy()
    frame[: layout.height] = grey
    return frame


def _mask(outliers: Mask, ignore: Mask | None) -> Mask:
    mask = cv2.medianBlur(outliers.view(np.uint8), 5).view(np.bool_)
    return np.asarray(mask if ignore is None else mask & ~ignore)


@dataclass(frozen=True)
class _Chunk:
    """Frames to solve together. Those from `shared` on are also in the next chunk."""

    frames: list[Frame]
    shared: int


def _chunk_bytes(layout: Layout, frames: int, bytes_per_entry: float) -> float:
    """Return the memory that solving a chunk takes, given the solver's need for each entry."""
    pixels = layout.width * layout.height
    samples = pixels * {"gray": 1, "yuv420": 1.5, "rgb": 3}[layout.kind]
    per_frame = samples * layout.dtype.itemsize + pixels * (bytes_per_entry + 4 * OVERLAP)
    return (
        frames * per_frame + 8 * GRAM_COPIES * min(frames, pixels) ** 2 + 4 * FRAME_COPIES * samples
    )


def _shortest_chunk(clip: Clip) -> int:
    return min(MIN_CHUNK, max(2, clip.expected_frames or MIN_CHUNK))


def _longest_chunk(clip: Clip, budget: int, bytes_per_entry: float) -> int:
    """Return how many frames can be solved together within `budget` bytes."""
    layout = clip.layout
    too_long = bisect_right(
        range(2**31), float(budget), key=lambda n: _chunk_bytes(layout, n, bytes_per_entry)
    )
    shortest = _shortest_chunk(clip)
    if too_long <= shortest:
        need = _chunk_bytes(layout, shortest, bytes_per_entry)
        raise InputError(
            f"{shortest} frames of {layout.width}x{layout.height} need {need / 2**20:.1f} MB, but"
            f" only {budget / 2**20:.1f} MB may be used; raise --max-memory or lower --scale"
        )
    return too_long - 1


def _split_into_chunks(clip: Clip, length: int) -> Iterator[_Chunk]:
    """Yield chunks of `length` frames. The last reaches further back, so that it is no shorter."""
    window: deque[Frame] = deque(maxlen=length)
    overlap = max(1, int(length * OVERLAP))
    wanted = length
    for frame in clip.frames():
        if wanted == 0:
            chunk = _Chunk(list(window), length - overlap)
            yield chunk
            chunk.frames.clear()
            wanted = length - overlap
        frame.pixels  # noqa: B018 - Loading frees the decoder's buffer.
        window.append(frame)
        wanted -= 1
    if window:
        yield _Chunk(list(window), len(window))
