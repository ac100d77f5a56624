"""Learns a model from a sample of working images.

The sample is aligned and equally exposed, and what hides the background in it is found and
replaced. Principal component pursuit then tells the ways in which the background itself varies
from the outliers that are left.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.threads import parallel_map, serial_blas
from rpca_video.options import SolverOptions
from rpca_video.separation.model.alignment import Aligner, Motion, warp
from rpca_video.separation.model.averages import median, weighted_mean
from rpca_video.separation.model.evening import even_light, steady
from rpca_video.separation.model.fitting import Model
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.noise import clipping_variance, measure_noise
from rpca_video.separation.model.occlusion import Choice, choose_background
from rpca_video.separation.model.subspace import Subspace
from rpca_video.separation.model.sunlight import admit_own_shadows
from rpca_video.separation.model.traits import measure_traits
from rpca_video.separation.model.variation import find_variation
from rpca_video.separation.model.visibility import ALIKE, SEEN, find_visible
from rpca_video.solvers import Decomposition

TRAIT_SAMPLES = 12  # Contrast and shadows are the same all through a clip.


@dataclass(frozen=True)
class Lesson:
    """A model, and what learning it showed of the sample."""

    model: Model
    parts: Decomposition
    choice: Choice
    motions: list[Motion | None]
    visible: Pixels  # (samples, height, width) uint8: each pixel's weight in the mean.


def learn(images: Image, solver: SolverOptions, empty: int = 0) -> Lesson:
    """Learn from (samples, 3, height, width) images in time order, which are overwritten.

    The last `empty` images are known to show the empty scene.
    """
    count = len(images)
    trusted = images[count - empty :] if empty else images
    with serial_blas():
        motions, shaky = steady(images, trusted)
        gains = even_light(images, trusted)
        choice, passing = choose_background(images, median(trusted) if empty else None)

        visible = np.array(
            parallel_map(
                lambda i: _visible(images[i], passing[i], motions[i], choice), range(count)
            )
        )
        visible[count - empty :] = SEEN
        shadowed = admit_own_shadows(images, gains, choice.tolerance, visible)
        mean = weighted_mean(zip(images, visible, strict=True), choice.plate)
        hidden = (visible <= ALIKE).view(np.uint8)
        few = slice(None, None, max(1, count // TRAIT_SAMPLES))
        unfilled = images[few].copy()

        variation = find_variation(images, mean, hidden, solver, gains if shadowed else None)
        noise = measure_noise(images, variation, hidden, choice.tolerance)
        noise += clipping_variance(mean, gains)
        traits = measure_traits(unfilled, mean, hidden[few], noise)

    subspace = Subspace(mean, variation.components, variation.states, noise)
    model = Model(subspace, noise, traits, Aligner(mean[0]), shaky)
    return Lesson(model, variation.parts, choice, motions, visible)


def _visible(image: Image, passing: Pixels, motion: Motion | None, choice: Choice) -> Pixels:
    visible = find_visible(image, passing, choice)
    if motion is not None:
        visible[warp(np.ones_like(visible), motion, steady=True, outside=0) == 0] = ALIKE
    return visible
