"""Separation by one matrix solver: frames to a pixels x frames matrix, and back."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from rpca_video.clip import Frame, Layout, Mask, Pixels
from rpca_video.compute.memory import available_memory
from rpca_video.options import SeparationOptions
from rpca_video.separation.colour import luma, to_layout_type
from rpca_video.separation.runs import longest_run, split_into_runs
from rpca_video.separation.step import Step, Summary, Task
from rpca_video.solvers import solve

# The matrix in float32, and the solver's three working copies once they have turned float64.
BYTES_PER_ENTRY = 4 + 3 * 8 + 4
PLATE_FRAMES = 25  # Of each run, for the plate and the noise.
NOISE_MULTIPLE = 5.0  # Foreground differs from the background by this many noise deviations,
MIN_CONTRAST = 0.055  # and by this share of white, below which codecs and lamps also stray.


def separate_matrix(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    """Yield the clip's steps, solving as many frames at once as memory allows."""
    layout = task.clip.layout
    budget = min(options.max_memory or available_memory() // 2, available_memory())
    length = longest_run(task.clip, budget, BYTES_PER_ENTRY)
    fading: dict[int, Pixels] = {}  # The last run's grey backgrounds for the frames it shares.
    done = runs = 0
    for run in split_into_runs(task.clip, length):
        runs += 1
        low_rank = _solve(run.frames, task, options, summary)
        plate, noise = _plate_and_noise(run.frames, low_rank, layout)
        if summary.plate is None:
            summary.plate = to_layout_type(plate, layout)
        contrast = MIN_CONTRAST * (layout.white - layout.black)
        threshold = max(NOISE_MULTIPLE * noise, contrast) / options.sensitivity
        first, plate_luma = run.frames[0].index, luma(plate, layout)
        for position in range(max(0, done - first), run.shared):
            frame, grey = run.frames[position], low_rank[position]
            if frame.index in fading:
                weight = np.float32((frame.index - done + 1) / (len(fading) + 1))
                grey = grey * weight + fading[frame.index] * (1 - weight)
            background = _coloured(grey, plate, plate_luma, layout)
            yield Step(
                frame,
                background if task.unrounded else to_layout_type(background, layout),
                _mask(np.abs(luma(frame.pixels, layout) - grey) > threshold, task.ignore),
            )
        done = first + run.shared
        fading = dict(enumerate(low_rank[run.shared :].copy(), done))
        del low_rank, grey
    if runs > 1:
        summary.warnings.append(
            f"the clip does not fit in {budget / 2**20:.0f} MB, so it was solved in {runs}"
            f" overlapping runs of {length} frames; raise --max-memory to solve it whole"
        )


def _solve(frames: list[Frame], task: Task, options: SeparationOptions, summary: Summary) -> Pixels:
    """Return the grey backgrounds, (frames, height, width)."""
    layout = task.clip.layout
    stack = np.empty((len(frames), layout.height, layout.width), np.float32)
    for grey, frame in zip(stack, frames, strict=True):
        grey[...] = luma(frame.pixels, layout)
    parts = solve(
        stack.reshape(len(frames), -1).T,
        options.method,
        options.solver,
        lambda iteration: task.progress("solving", iteration, None),
    )
    summary.add(parts)
    return parts.low_rank.T.reshape(stack.shape)


def _plate_and_noise(frames: list[Frame], low_rank: Pixels, layout: Layout) -> tuple[Pixels, float]:
    """Return the run's median background in colour, and the deviation of its noise."""
    chosen = np.unique(np.linspace(0, len(frames) - 1, PLATE_FRAMES).astype(int))
    colour = np.median([frames[i].pixels for i in chosen], axis=0, overwrite_input=True)
    colour = colour.astype(np.float32)
    plate = _coloured(np.median(low_rank[chosen], axis=0), colour, luma(colour, layout), layout)
    spread = [np.median(np.abs(luma(frames[i].pixels, layout) - low_rank[i])) for i in chosen]
    return plate, 1.4826 * float(np.median(spread))


def _coloured(grey: Pixels, plate: Pixels, plate_luma: Pixels, layout: Layout) -> Pixels:
    """Return a frame with the brightness of `grey` and the colours of `plate`."""
    if layout.kind == "rgb":
        return np.asarray(plate + (grey - plate_luma)[..., None])
    frame = plate.copy()
    frame[: layout.height] = grey
    return frame


def _mask(outliers: Mask, ignore: Mask | None) -> Mask:
    mask = cv2.medianBlur(outliers.view(np.uint8), 5).view(np.bool_)
    return mask if ignore is None else mask & ~ignore
