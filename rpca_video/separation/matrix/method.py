"""Separation by one matrix solver: frames to a pixels x frames matrix, and back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from rpca_video.clip import Frame, Layout, Mask, Pixels
from rpca_video.compute.memory import available_memory, default_memory
from rpca_video.compute.spacing import evenly_spaced
from rpca_video.options import SeparationOptions
from rpca_video.separation.colour import luma, to_layout_type
from rpca_video.separation.filling import fill_holes
from rpca_video.separation.lost_frames import bridge_lost_frames
from rpca_video.separation.matrix.completion import Solve, complete_run, completion_bytes
from rpca_video.separation.matrix.runs import longest_run, run_bytes, shortest_run, split_into_runs
from rpca_video.separation.model.averages import MAD_TO_DEVIATION
from rpca_video.separation.normalisation import RangeNormaliser
from rpca_video.separation.step import Step, Summary, Task
from rpca_video.solvers import Decomposition, solve
from rpca_video.solvers.driver import SOLVERS

BYTES_PER_ENTRY = 4 + 4  # The matrix and a result, besides the solver's own float64 matrices.
PLATE_FRAMES = 25  # Of each run, for the plate and the noise.
NOISE_MULTIPLE = 5.0  # Foreground differs from the background by this many noise deviations,
MIN_CONTRAST = 0.055  # and by this share of white, below which codecs and lamps also stray.


def separate_matrix(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    """Yield the clip's steps, solving as many frames at once as memory allows."""
    separate = partial(_separate_in_runs, options=options, summary=summary)
    return bridge_lost_frames(task, separate) if task.incomplete else separate(task)


def least_matrix_memory(task: Task, options: SeparationOptions) -> int:
    clip = task.clip
    return math.ceil(run_bytes(clip.layout, shortest_run(clip), _entry_bytes(task, options)))


def _entry_bytes(task: Task, options: SeparationOptions) -> int:
    own = BYTES_PER_ENTRY + 8 * SOLVERS[options.method].matrices
    return own + task.incomplete * completion_bytes(task.clip.layout)


def _separate_in_runs(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    layout = task.clip.layout
    budget = min(options.max_memory or default_memory(), available_memory())
    length = longest_run(task.clip, budget, _entry_bytes(task, options))
    solver = partial(_solve, task, options, summary)
    fading: dict[int, Pixels] = {}  # The last run's backgrounds for the frames it shares.
    done = runs = 0
    for run in split_into_runs(task.clip, length):
        runs += 1
        if task.incomplete:
            low_rank, restored = complete_run(run.frames, layout, solver)
        else:
            low_rank, restored = _grey_backgrounds(run.frames, layout, solver), None
        plate, usual, noise = _plate_and_noise(run.frames, low_rank, layout)
        if summary.plate is None:
            summary.plate = to_layout_type(plate, layout)
        whole = [frame.pixels for frame in run.frames] if restored is None else list(restored)
        levels = RangeNormaliser(layout, whole).layout
        contrast = MIN_CONTRAST * (levels.white - levels.black)
        threshold = max(NOISE_MULTIPLE * noise, contrast) / options.sensitivity
        first, plate_luma = run.frames[0].index, luma(plate, layout)
        for position in range(max(0, done - first), run.shared):
            frame, solved = run.frames[position], low_rank[position]
            if frame.index in fading:
                weight = np.float32((frame.index - done + 1) / (len(fading) + 1))
                solved = solved * weight + fading[frame.index] * (1 - weight)
            background = _coloured(solved, plate, plate_luma, layout)
            difference = _difference(frame, solved, layout)
            if frame.missing is not None:
                difference = fill_holes(difference, frame.missing)
            elif not task.incomplete:  # PCP also counts a still highlight as sparse.
                difference = np.minimum(difference, 2 * np.abs(luma(frame.pixels, layout) - usual))
            yield Step(
                frame,
                _as_wanted(background, task),
                _mask(difference > threshold, task.ignore),
                None if restored is None else _as_wanted(restored[position], task),
            )
        done = first + run.shared
        fading = dict(enumerate(low_rank[run.shared :].copy(), done))
        del low_rank, restored, whole, solved, background
    if runs > 1:
        summary.warnings.append(
            f"the clip does not fit in {budget / 2**20:.0f} MB, so it was solved in {runs}"
            f" overlapping runs of {length} frames; raise --max-memory to solve it whole"
        )


def _grey_backgrounds(frames: list[Frame], layout: Layout, solver: Solve) -> Pixels:
    """Return the backgrounds' brightness, (frames, height, width)."""
    stack = np.empty((len(frames), layout.height, layout.width), np.float32)
    for grey, frame in zip(stack, frames, strict=True):
        grey[...] = luma(frame.pixels, layout)
    return solver(stack, None).low_rank.T.reshape(stack.shape)


def _solve(
    task: Task, options: SeparationOptions, summary: Summary, stack: Pixels, missing: Mask | None
) -> Decomposition:
    parts = solve(
        stack.reshape(len(stack), -1).T,
        options.method,
        options.solver,
        lambda iteration: task.progress("solving", iteration, None),
        None if missing is None else missing.reshape(len(stack), -1).T,
    )
    summary.add(parts)
    return parts


def _as_wanted(image: Pixels, task: Task) -> Pixels:
    """A copy, because a view would keep its whole run in memory."""
    return image.copy() if task.unrounded else to_layout_type(image, task.clip.layout)


def _difference(frame: Frame, solved: Pixels, layout: Layout) -> Pixels:
    """Return how far a frame's brightness is from that of its grey or colour background."""
    grey = solved if solved.ndim == 2 else luma(solved, layout)
    return np.asarray(np.abs(luma(frame.pixels, layout) - grey))


def _plate_and_noise(
    frames: list[Frame], low_rank: Pixels, layout: Layout
) -> tuple[Pixels, Pixels, float]:
    """Return the run's median background in colour, its median brightness, and its noise."""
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
