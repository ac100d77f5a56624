"""A learned background model: fitting it to a working image, and removing ghosts from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from rpca_video.background.boundary import draw_regions, find_boundaries
from rpca_video.background.grid import Image
from rpca_video.background.registration import Motion, Registration, warp, warp_image
from rpca_video.background.subspace import Subspace
from rpca_video.compute.jit import brief_kernel
from rpca_video.frames import Pixels

SUSPECT_MISFIT = 1.5  # Deviations of the noise. A good fit leaves a median of about 0.7.
GUESSED_VARIANCE = 4.0**2  # Levels squared: a poor camera's, until noise can be measured.
UNSEEN_VARIANCE = 15.0**2  # Levels squared, at the rim that shake uncovers.

GHOST_DEVIATIONS = 4.0  # Of the noise, by which a ghost differs.
CLEAR_GHOST = (
    0.3  # A boundary score. One frame decides here, so it must be clearer than in a sample.
)


class LowRankModel(Protocol):
    """A set of backgrounds."""

    mean: Image

    @property
    def rank(self) -> int: ...

    def fit(self, image: Image) -> tuple[Image, float]: ...

    def usual(self) -> Image: ...


@dataclass(frozen=True)
class Fit:
    """An image's background in the reference view, and how the camera was displaced from that."""

    background: Image
    motion: Motion | None
    gain: float  # Its brightness, relative to the model's mean.
    misaligned: bool  # Most of the view's edges do not fit, so the camera may have moved.

    def seen(self) -> Image:
        """Return the background as the displaced camera saw it."""
        return self.background if self.motion is None else warp_image(self.background, self.motion)


@dataclass(frozen=True)
class BackgroundModel:
    """Everything that is known of a view on the working grid."""

    subspace: LowRankModel
    noise: Image  # (2, height, width): the variance of luma, and of both chroma planes together.
    registration: Registration
    shaky: bool

    @classmethod
    def from_picture(cls, image: Image) -> BackgroundModel:
        """Return the model whose only background is this image."""
        noise = np.full((2, *image.shape[1:]), GUESSED_VARIANCE, np.float32)
        return cls(Subspace(image, [], noise), noise, Registration(image[0]), shaky=False)

    def fit(self, image: Image) -> Fit:
        """Fit the background to the image, ignoring whatever stands in front of it."""
        fit = None if self.shaky else self._fit_registered(image, None)
        if fit is None or fit.misaligned:
            motion = self.registration.measure(image[0])
            if motion is not None:
                return self._fit_registered(warp_image(image, motion, inverse=True), motion)
        return fit or self._fit_registered(image, None)

    def _fit_registered(self, image: Image, motion: Motion | None) -> Fit:
        background, gain = self.subspace.fit(image)
        seen, kept, noise = image.ravel(), background.ravel(), self.noise.ravel()
        misaligned = _misfit_share(seen, kept, noise, self.registration.edges)
        return Fit(background, motion, gain, misaligned > 0.5)

    def noise_of(self, fit: Fit) -> Image:
        """Return the noise as the displaced camera saw it."""
        if fit.motion is None:
            return self.noise
        return warp_image(self.noise, fit.motion, outside=UNSEEN_VARIANCE)


@brief_kernel
def _misfit_share(image: Pixels, background: Pixels, variance: Pixels, places: Pixels) -> float:
    count = 0
    for i in places:
        count += (image[i] - background[i]) ** 2 > SUSPECT_MISFIT**2 * variance[i]
    return count / len(places)


def find_ghosts(image: Image, fit: Fit, noise: Image) -> Pixels | None:
    """Return the regions of change whose outline is in the background and not in the image."""
    seen = fit.seen()
    tolerance = cv2.convertScaleAbs(cv2.sqrt(noise[0]), alpha=GHOST_DEVIATIONS)
    ghosts = [each for each in find_boundaries(image, seen, tolerance) if each.score > CLEAR_GHOST]
    return draw_regions(ghosts, tolerance.shape)


def without_ghosts(
    model: BackgroundModel, image: Image, fit: Fit, region: Pixels
) -> BackgroundModel:
    """Return the model with what the image shows in those regions as its background."""
    assert isinstance(model.subspace, Subspace)
    if fit.motion is not None:
        image, region = (
            warp_image(image, fit.motion, inverse=True),
            warp(region, fit.motion, inverse=True),
        )
    change = (image - fit.background) * (region / np.float32(fit.gain))
    return replace(model, subspace=model.subspace.with_mean(model.subspace.mean + change))
