"""The model of one scene that the offline and the online method share.

A frame is reduced to the working grid, its background is fitted and its mask is drawn there, and
both are upsampled to the frame's size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rpca_video.background.grid import Grid, Image
from rpca_video.background.learning import FitResult, learn
from rpca_video.background.model import BackgroundModel, Fit
from rpca_video.background.upsampling import PlateFrame, Upsampler, upsample_weights, warp_frame
from rpca_video.compute.threads import map_ahead
from rpca_video.foreground import segment
from rpca_video.foreground.statistics import ForegroundStats, measure_foreground
from rpca_video.foreground.upsampling import upsample_mask
from rpca_video.frames import FLOAT32, PEDESTAL, Layout, Mask, Pixels
from rpca_video.options import SolverOptions

MAX_GRAIN = 4.0  # Levels of sensor noise on the grid; more would hide faint objects.
MIN_GRAINY_PIXELS = 40_000  # A smaller grid is not made coarser, or small objects would vanish.


@dataclass(frozen=True)
class MaskOptions:
    """What the user asks of each separated frame."""

    sensitivity: float
    ignore: Mask | None = None
    unrounded: bool = False


class Patch(NamedTuple):
    """What the background is known to be in one region."""

    region: Pixels  # 0 or 1 on the grid, as uint8.
    frame: Pixels  # Shows it, in the plate's illumination and position.


@dataclass(frozen=True)
class SceneModel:
    background: BackgroundModel
    foreground: ForegroundStats
    upsampler: Upsampler

    @property
    def grid(self) -> Grid:
        return self.upsampler.grid

    def separate(self, pixels: Pixels, options: MaskOptions) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask."""
        image = self.grid.reduce(pixels)
        fit = self.background.fit(image)
        return self.upsample(pixels, fit, self.segment(image, fit, options.sensitivity), options)

    def segment(self, image: Image, fit: Fit, sensitivity: float = 1.0) -> Pixels:
        """Return 1 for foreground and 0 for background on the grid, as uint8."""
        return segment(image, fit, self.background.noise_of(fit), self.foreground, sensitivity)

    def upsample(
        self, pixels: Pixels, fit: Fit, small: Pixels, options: MaskOptions
    ) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask, given both on the grid."""
        dtype = FLOAT32 if options.unrounded else self.grid.layout.dtype
        background = self.upsampler.render(fit.background, fit.motion, dtype)
        mask = upsample_mask(self.grid, small, pixels, background)
        return background, mask if options.ignore is None else mask > options.ignore

    def normalise(self, pixels: Pixels) -> Pixels:
        """Return a frame, objects and all, in the plate's illumination and position."""
        grid = self.grid
        fit = self.background.fit(grid.reduce(pixels))
        if fit.motion is not None:
            pixels = warp_frame(grid, pixels, fit.motion, inverse=True)
        image, usual = grid.reduce(pixels), self.background.subspace.usual()
        gain = (np.maximum(usual[0], 0) + PEDESTAL) / (np.maximum(fit.background[0], 0) + PEDESTAL)
        relit = usual + gain * (image - fit.background)
        return Upsampler(grid, pixels).render(relit, None, grid.layout.dtype)

    def plate(self, patches: Sequence[Patch] = ()) -> Pixels:
        """Return the empty scene in its usual illumination, as a frame."""
        grid = self.grid
        plate = self.upsampler.render(self.background.subspace.usual(), None, grid.layout.dtype)
        for region, frame in patches:
            plate = np.where(upsample_weights(grid, region), frame, plate)
        return plate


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


def learn_scene(
    grid: Grid, frames: Sequence[Pixels], solver: SolverOptions, empty: Sequence[Pixels] = ()
) -> tuple[SceneModel, FitResult]:
    """Learn from frames in time order, and from any that are known to show the empty scene."""
    frames = [*frames, *empty]
    result = learn(map_ahead(grid.reduce, frames), solver, len(empty))
    return scene_model(grid, result, frames), result


def scene_model(
    grid: Grid, result: FitResult, frames: Sequence[Pixels | None], earlier: Upsampler | None = None
) -> SceneModel:
    """`frames` are the full-size frames of the result's sample, as far as they were kept."""
    samples = zip(frames, result.motions, result.visible, strict=True)
    detailed = [
        PlateFrame(pixels, motion, seen) for pixels, motion, seen in samples if pixels is not None
    ]
    upsampler = Upsampler.from_frames(grid, result.model.subspace.mean, detailed, earlier)
    return SceneModel(result.model, measure_foreground(result), upsampler)
