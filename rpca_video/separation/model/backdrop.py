"""A view's background at full size: learned from some frames, then fitted to any frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rpca_video.clip import FLOAT32, Layout, Mask, Pixels
from rpca_video.compute.threads import parallel_map
from rpca_video.options import SolverOptions
from rpca_video.separation.model.canvas import Canvas, View, warp_frame
from rpca_video.separation.model.fitting import Fit, Model
from rpca_video.separation.model.grid import PEDESTAL, Grid
from rpca_video.separation.model.learning import Lesson, learn
from rpca_video.separation.model.outline import enlarge_mask

MAX_GRAIN = 4.0  # Levels of sensor noise on the grid; more would hide faint objects.
MIN_GRAINY_PIXELS = 40_000  # A smaller grid is not made coarser, or small objects would vanish.


@dataclass(frozen=True)
class Wishes:
    """What the user asks of each separated frame."""

    sensitivity: float
    ignore: Mask | None = None
    unrounded: bool = False


@dataclass(frozen=True)
class Backdrop:
    """A model on the working grid, with the canvas that enlarges its backgrounds."""

    model: Model
    canvas: Canvas

    def separate(self, pixels: Pixels, wishes: Wishes) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask."""
        image = self.canvas.grid.reduce(pixels)
        fit = self.model.fit(image)
        return self.enlarge(pixels, fit, self.model.mask(image, fit, wishes.sensitivity), wishes)

    def enlarge(
        self, pixels: Pixels, fit: Fit, small: Pixels, wishes: Wishes
    ) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask, given both on the grid."""
        grid = self.canvas.grid
        dtype = FLOAT32 if wishes.unrounded else grid.layout.dtype
        background = self.canvas.paint(fit.background, fit.motion, dtype)
        mask = enlarge_mask(grid, small, pixels, background)
        return background, mask if wishes.ignore is None else mask > wishes.ignore

    def at_usual_light(self, pixels: Pixels) -> Pixels:
        """Return a frame, objects and all, as it would be in the plate's light and position."""
        grid = self.canvas.grid
        fit = self.model.fit(grid.reduce(pixels))
        if fit.motion is not None:
            pixels = warp_frame(grid, pixels, fit.motion, steady=True)
        image, usual = grid.reduce(pixels), self.model.subspace.usual()
        gain = (np.maximum(usual[0], 0) + PEDESTAL) / (np.maximum(fit.background[0], 0) + PEDESTAL)
        relit = usual + gain * (image - fit.background)
        return Canvas(grid, pixels).paint(relit, None, grid.layout.dtype)

    def plate(self) -> Pixels:
        """Return the empty scene in its usual light, as a frame."""
        return self.canvas.paint(self.model.subspace.usual(), None, self.canvas.grid.layout.dtype)


def grid_for(layout: Layout, frames: Sequence[Pixels]) -> Grid:
    """Return the grid for these frames: coarser than usual where that averages out grain."""
    grid = Grid(layout)
    pairs = [(frames[i], frames[i - 1]) for i in {1, len(frames) // 2, len(frames) - 1} if i > 0]
    while pairs and math.prod(grid.shape) >= MIN_GRAINY_PIXELS:
        change = np.array([grid.reduce(a)[0] - grid.reduce(b)[0] for a, b in pairs])
        # The chequered part of the change, which neither objects nor light have much of. Its
        # lower quartile is 0.9 deviations of the grain.
        chequer = np.abs(np.diff(np.diff(change, axis=1), axis=2))[:, ::3, ::3]
        if np.quantile(chequer, 0.25) < 0.9 * MAX_GRAIN:
            break
        grid = Grid(layout, math.prod(grid.shape) // 3)
    return grid


def learn_backdrop(
    grid: Grid, frames: Sequence[Pixels], solver: SolverOptions, empty: Sequence[Pixels] = ()
) -> tuple[Backdrop, Lesson]:
    """Learn from frames in time order, and from any that are known to show the empty scene."""
    frames = [*frames, *empty]
    images = np.empty((len(frames), 3, *grid.shape), np.float32)
    parallel_map(lambda i: grid.reduce(frames[i], images[i]), range(len(frames)))
    lesson = learn(images, solver, len(empty))
    views = list(map(View, frames, lesson.motions, lesson.visible))
    canvas = Canvas.from_views(grid, lesson.model.subspace.mean, views)
    return Backdrop(lesson.model, canvas), lesson
