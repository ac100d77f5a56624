"""The background step of learning: the low-rank model of a sample, given what hides it.

`prepare` registers the sample, normalises its illumination and finds an initial background.
`fit_background` then alternates with the mask; docs/methods.md has the objective.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image, length_scale, repeats, square
from rpca_video.background.illumination import normalise_illumination
from rpca_video.background.initialisation import InitialBackground, initialise_background
from rpca_video.background.model import BackgroundModel
from rpca_video.background.noise import measure_noise
from rpca_video.background.registration import Motion, Registration, register_sample, warp
from rpca_video.background.subspace import Subspace, learn_components
from rpca_video.compute.statistics import median, weighted_mean
from rpca_video.compute.threads import parallel_map
from rpca_video.frames import Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition

T = TypeVar("T")

BYTES_PER_SAMPLE_PIXEL = 2 * 3 * 4 + 6  # The images and their residuals in float32, and six masks.
MARGIN = 7.0  # Pixels around an object that its blur and its close shadow spoil.
SHADOW_REACH = 60.0  # Pixels across the square around an object in which darkening is its shadow.
# A pixel's weight in the mean. The small ones count only where nothing better was seen: the
# background in another light or position, and a pixel near an object that looks uncovered.
SEEN, CHANGED, ALIKE = 255, 2, 1
DARKEST = 0.25  # The least gain of a sample that is learned from; a darker one is mostly noise.


@dataclass(frozen=True)
class PreparedSample:
    """A frame that repeats the one before it has no image of its own."""

    indices: Pixels  # Each frame's image.
    images: Image  # (samples, 3, height, width), registered and photometrically normalised.
    motions: list[Motion | None]
    gains: list[float]
    shaky: bool
    empty: int  # How many of the last images show the empty scene.
    initial: InitialBackground
    differing: Pixels  # (samples, height, width): 1 where an image is unlike the initial plate.
    known: Pixels  # (height, width): 1 where that plate is known to be the background.

    def knowing(self, patches: Iterable[tuple[Pixels, Image]]) -> PreparedSample:
        """Return the sample with the background in each uint8 region taken from its image."""
        plate, known = self.initial.plate, self.known
        for region, image in patches:
            plate, known = np.where(region, image, plate), known | region
        initial = InitialBackground(plate, self.initial.tolerance)
        differing = np.array(parallel_map(initial.differs, self.images))
        return replace(self, initial=initial, differing=differing, known=known)

    def of_images(self, frames: Sequence[T]) -> list[T]:
        """Return the first frame of each image."""
        return [frames[i] for i in np.unique(self.indices, return_index=True)[1]]


@dataclass(frozen=True)
class FitResult:
    """A model, and what learning it showed of the sample."""

    model: BackgroundModel
    subspace: Subspace
    decomposition: Decomposition | None  # None if no components were looked for.
    visible: Pixels  # (samples, height, width) uint8: each pixel's weight in the mean.
    unexplained: float  # The share of the pixels that are not hidden, yet unlike the model.


def learning_bytes(grid: Grid, samples: int) -> int:
    """Return about the most memory that learning from so many images takes."""
    return samples * math.prod(grid.shape) * BYTES_PER_SAMPLE_PIXEL


def prepare(sample: Iterable[Image], empty: int = 0) -> PreparedSample:
    """The images are in time order, and the last `empty` of them show the empty scene."""
    given = list(sample)
    fresh = [True, *(not repeats(*pair) for pair in pairwise(given))]
    fresh[-max(empty, 1) :] = [True] * max(empty, 1)
    images = np.array([image for image, kept in zip(given, fresh, strict=True) if kept])
    del given
    trusted = images[len(images) - empty :] if empty else images
    motions, shaky = register_sample(images, trusted)
    gains = normalise_illumination(images, trusted)
    initial = initialise_background(images, median(trusted) if empty else None)
    differing = np.array(parallel_map(initial.differs, images))
    indices, known = np.cumsum(fresh) - 1, np.zeros_like(differing[0])
    return PreparedSample(indices, images, motions, gains, shaky, empty, initial, differing, known)


def fit_background(
    sample: PreparedSample, masks: Pixels, solver: SolverOptions | None, *, local: bool = False
) -> FitResult:
    """Learn from the pixels that the uint8 masks leave. Without a solver, learn only the mean."""
    images, count = sample.images, len(sample.images)
    visible = np.array(parallel_map(lambda i: _visible(sample, masks[i], i), range(count)))
    visible[count - sample.empty :] = SEEN
    mean = weighted_mean(zip(images, visible, strict=True), sample.initial.plate)
    hidden = (visible <= ALIKE).view(np.uint8)
    components = learn_components(images, mean, hidden, solver, local=local)
    noise = measure_noise(components, hidden, sample.initial.tolerance)
    subspace = Subspace(mean, components.bases, noise)
    model = BackgroundModel(subspace, noise, Registration(mean[0]), sample.shaky)
    few = np.s_[..., ::4, ::4]
    unlike = np.abs(components.residuals[:, 0][few]) > sample.initial.tolerance[few]
    unexplained = float(np.mean(unlike > hidden[few]))
    return FitResult(model, subspace, components.decomposition, visible, unexplained)


def _visible(sample: PreparedSample, mask: Pixels, index: int) -> Pixels:
    differs, motion = sample.differing[index], sample.motions[index]
    if sample.gains[index] < DARKEST * np.median(sample.gains):
        return np.zeros_like(mask)
    margin = square(MARGIN * length_scale(mask))
    darker = differs & (sample.images[index, 0] < sample.initial.plate[0])
    mask = (
        mask
        | (differs & sample.known)
        | (darker & cv2.dilate(mask, square(SHADOW_REACH * length_scale(mask))))
    )
    clear = cv2.dilate(mask, margin) ^ 1
    alike = (cv2.dilate(differs, margin) ^ 1) * np.uint8(SEEN)
    visible = np.maximum(clear * np.maximum(alike, CHANGED), (differs | mask) ^ ALIKE)
    if motion is not None:
        visible[warp(np.ones_like(visible), motion, inverse=True, outside=0) == 0] = ALIKE
    return np.asarray(visible)
