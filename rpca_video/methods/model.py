"""The model of one scene that the offline and the online method share.

A frame is reduced to the working grid, its background is fitted and its mask is drawn there, and
both are upsampled to the frame's size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image, square
from rpca_video.background.learning import MARGIN, FitResult, PreparedSample, fit_background
from rpca_video.background.model import BackgroundModel, Fit
from rpca_video.background.motion import Homography, Motion
from rpca_video.background.upsampling import PlateFrame, Upsampler, upsample_weights
from rpca_video.compute.statistics import median
from rpca_video.compute.threads import parallel_map
from rpca_video.foreground import score_pixels
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.foreground.upsampling import upsample_mask
from rpca_video.frames import FLOAT32, Layout, Mask, Pixels
from rpca_video.options import SolverOptions

ROUNDS = 2  # Of the mask and the background. A third changes next to nothing.
SUSPECT_ODDS = -1.0  # Log-odds from which a pixel is left out of the background.
MAX_GRAIN = 4.0  # Levels of sensor noise on the grid; more would hide faint objects.
MIN_GRAINY_PIXELS = 40_000  # A smaller grid is not made coarser, or small objects would vanish.


@dataclass(frozen=True)
class MaskOptions:
    """What the user asks of each separated frame."""

    sensitivity: float
    ignore: Mask | None = None
    unrounded: bool = False


@dataclass(frozen=True)
class SceneModel:
    grid: Grid  # Of the view. The upsampler's is that of the canvas.
    background: BackgroundModel
    foreground: ForegroundStats
    upsampler: Upsampler

    @classmethod
    def from_picture(cls, grid: Grid, image: Image, pixels: Pixels) -> SceneModel:
        """Return the model whose only background is one frame, given also its working image."""
        background = BackgroundModel.from_picture(image)
        stats = ForegroundStats.of(image[None], image, [1.0]).with_noise(background.noise[0])
        return cls(grid, background, stats, Upsampler(grid, pixels))

    def score(self, image: Image, fit: Fit, sensitivity: float = 1.0) -> Pixels:
        """Return each pixel's log-odds of being foreground, on the grid."""
        return score_pixels(image, fit, self.background.noise_of(fit), self.foreground, sensitivity)

    def segment(self, image: Image, fit: Fit, sensitivity: float = 1.0) -> Pixels:
        """Return 1 for foreground and 0 for background on the grid, as uint8."""
        return np.asarray(self.score(image, fit, sensitivity) > 0).view(np.uint8)

    def upsample(
        self, pixels: Pixels, fit: Fit, small: Pixels, options: MaskOptions
    ) -> tuple[Pixels, Mask]:
        """Return a frame's background and mask, given both on the grid."""
        if fit.unknown is not None:  # Beside an object, the frame is no background.
            fit = replace(fit, unknown=fit.unknown & (cv2.dilate(small, square(MARGIN)) ^ 1))
        render, dtype = partial(self.render, pixels, fit), pixels.dtype
        unrounded = options.unrounded and dtype != FLOAT32
        # The outline is always placed by the rounded background, so that outputs do not change it.
        needed = not unrounded or (self.grid.factor > 1 and small.any())
        rounded = render(dtype) if needed else pixels
        mask = upsample_mask(self.grid, small, pixels, rounded)
        background = render(FLOAT32) if unrounded else rounded
        return background, mask if options.ignore is None else mask > options.ignore

    def render(self, pixels: Pixels, fit: Fit, dtype: np.dtype[np.generic]) -> Pixels:
        """Return a frame's background at full size."""
        canvas = self.upsampler.render(fit.background, dtype)
        if fit.motion is None:
            return canvas
        background = fit.motion.warp_frame(canvas, self.upsampler.grid, self.grid, to_view=True)
        if fit.unknown is not None and fit.unknown.any():
            unknown = upsample_weights(self.grid, fit.unknown)
            cv2.copyTo(pixels.astype(dtype, copy=False), unknown, background)
        return background

    def plate(self, pose: Homography | None = None) -> Pixels:
        """Return the empty scene in its usual illumination, as a frame from that pose."""
        usual = self.background.subspace.usual()
        canvas = self.upsampler.render(usual, self.grid.layout.dtype)
        if pose is None:
            return canvas
        motion = Motion(pose, self.upsampler.grid.shape, self.grid.shape)
        return motion.warp_frame(canvas, self.upsampler.grid, self.grid, to_view=True)


class Interval(NamedTuple):
    """Frames in a row that one model serves."""

    frames: range
    model: SceneModel | None  # None where the camera was lost.
    poses: Pixels | None = None  # From a moving camera's canvas to each frame.

    def pose_of(self, index: int) -> Homography | None:
        return None if self.poses is None else self.poses[index - self.frames.start]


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
    grid: Grid,
    sample: PreparedSample,
    frames: Sequence[Pixels | None],
    solver: SolverOptions,
    rounds: int,
    earlier: Upsampler | None = None,
    sensitivity: float = 1.0,
) -> tuple[SceneModel, FitResult]:
    """Alternate between the sample's background and its masks.

    `frames` are the sample's full-size frames, as far as they were kept. A high `sensitivity`
    keeps faint things out of the background; a low one does not let others in.
    """
    # What always hides a known background is no restless place.
    usual = median(sample.images) if sample.empty else sample.initial.plate
    stats = ForegroundStats.of(sample.images, usual, sample.gains)
    scratch = np.empty_like(sample.images)  # Fresh memory would take as long as a pass over it.
    result = fit_background(sample, sample.differing, None, scratch)
    for left in range(rounds, 0, -1):
        noisy = stats.with_noise(result.model.noise[0])
        find = partial(_find_objects, sample, result, noisy, sensitivity)
        masks = np.array(parallel_map(find, range(len(sample.images))))
        result = fit_background(sample, masks, solver, scratch, local=left == 1)
    del scratch
    views = zip(sample.of_images(frames), sample.motions, result.visible, strict=True)
    detailed = [
        PlateFrame(pixels, motion, seen) for pixels, motion, seen in views if pixels is not None
    ]
    upsampler = Upsampler.from_frames(grid, result.subspace.mean, detailed, earlier)
    return SceneModel(
        grid, result.model, stats.with_noise(result.model.noise[0]), upsampler
    ), result


def _find_objects(
    sample: PreparedSample,
    result: FitResult,
    stats: ForegroundStats,
    sensitivity: float,
    index: int,
) -> Pixels:
    background = result.subspace.of_sample(index)
    fit = Fit(background, background)
    odds = score_pixels(sample.images[index], fit, result.model.noise, stats, max(sensitivity, 1))
    return np.asarray(odds > SUSPECT_ODDS).view(np.uint8)
