"""A run of frames with missing pixels, completed by a matrix solver one channel at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from rpca_video.clip import Frame, Layout, Mask, Pixels
from rpca_video.separation.filling import fill_holes
from rpca_video.solvers import Decomposition

# Decomposes a (frames, height, width) stack, given where it is missing.
Solve = Callable[[Pixels, Mask | None], Decomposition]


def completion_bytes(layout: Layout) -> int:
    """Return the memory needed for each pixel of each frame, beyond that of a complete clip."""
    masks, results = 3, 2 * 4  # Ours, the frame's and the solver's; two float32 stacks.
    return masks + results * (3 if layout.kind == "rgb" else 1)


def complete_run(frames: Sequence[Frame], layout: Layout, solve: Solve) -> tuple[Pixels, Pixels]:
    """Return the backgrounds and the completed frames, both float32 (frames, *layout.shape)."""
    missing = np.zeros((len(frames), layout.height, layout.width), bool)
    for gaps, frame in zip(missing, frames, strict=True):
        if frame.missing is not None:
            gaps[...] = frame.missing
    restored = np.array([frame.pixels for frame in frames], np.float32)
    backgrounds = np.empty_like(restored)
    channels = (
        np.moveaxis(each.reshape(*missing.shape, -1), -1, 0) for each in (backgrounds, restored)
    )
    for background, channel in zip(*channels, strict=True):
        parts = solve(channel, missing)
        background[...] = parts.low_rank.T.reshape(missing.shape)
        channel[...] = parts.restored.T.reshape(missing.shape)
        del parts  # Before the next channel's are made.

    # A matrix has no notion of neighbours, so these pixels came out black.
    unseen = np.asarray(missing.all(axis=0))
    if unseen.any():
        for image in (*backgrounds, *restored):
            image[...] = fill_holes(image, unseen)
    return backgrounds, restored
