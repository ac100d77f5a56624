"""Learns a background model from a sample of working images.

The sample is registered and photometrically normalised. An initial background shows which pixels
are hidden by objects. Principal component pursuit on the others then tells the ways in which the
background itself varies from the outliers that are left.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rpca_video.background.grid import Grid, Image
from rpca_video.background.illumination import normalise_illumination
from rpca_video.background.initialisation import InitialBackground, initialise_background
from rpca_video.background.model import BackgroundModel
from rpca_video.background.noise import clipping_variance, measure_noise
from rpca_video.background.registration import Motion, Registration, register_sample, warp
from rpca_video.background.subspace import Subspace, learn_components
from rpca_video.background.visibility import ALIKE, SEEN, admit_scene_shadows, find_visible
from rpca_video.compute.statistics import median, weighted_mean
from rpca_video.compute.threads import parallel_map, serial_blas
from rpca_video.frames import Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition

BYTES_PER_SAMPLE_PIXEL = 2 * 3 * 4 + 6  # The images and their residuals in float32, and six masks.


@dataclass(frozen=True)
class FitResult:
    """A model, and what learning it showed of the sample."""

    model: BackgroundModel
    decomposition: Decomposition
    initial: InitialBackground
    images: Image  # The sample, registered and photometrically normalised.
    motions: list[Motion | None]
    visible: Pixels  # (samples, height, width) uint8: each pixel's weight in the mean.


def learning_bytes(grid: Grid, samples: int) -> int:
    """Return about the most memory that learning from so many images takes."""
    return samples * math.prod(grid.shape) * BYTES_PER_SAMPLE_PIXEL


def learn(sample: Iterable[Image], solver: SolverOptions, empty: int = 0) -> FitResult:
    """Learn from images in time order, of which the last `empty` show the empty scene."""
    images = np.array(list(sample))
    count = len(images)
    trusted = images[count - empty :] if empty else images
    with serial_blas():
        motions, shaky = register_sample(images, trusted)
        gains = normalise_illumination(images, trusted)
        initial, transient = initialise_background(images, median(trusted) if empty else None)

        visible = np.array(
            parallel_map(
                lambda i: _visible(images[i], transient[i], motions[i], initial), range(count)
            )
        )
        visible[count - empty :] = SEEN
        shadowed = admit_scene_shadows(images, gains, initial.tolerance, visible)
        mean = weighted_mean(zip(images, visible, strict=True), initial.plate)
        hidden = (visible <= ALIKE).view(np.uint8)

        components = learn_components(images, mean, hidden, solver, gains if shadowed else None)
        noise = measure_noise(components, hidden, initial.tolerance)
        noise += clipping_variance(mean, gains)

    subspace = Subspace(mean, components.images, components.coefficients, noise)
    model = BackgroundModel(subspace, noise, Registration(mean[0]), shaky)
    return FitResult(model, components.decomposition, initial, images, motions, visible)


def _visible(
    image: Image, transient: Pixels, motion: Motion | None, initial: InitialBackground
) -> Pixels:
    visible = find_visible(image, transient, initial)
    if motion is not None:
        visible[warp(np.ones_like(visible), motion, inverse=True, outside=0) == 0] = ALIKE
    return visible
