"""A learned background model: fitting it to a working image, and removing ghosts from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from rpca_video.background.boundary import draw_regions, find_boundaries
from rpca_video.background.grid import Image
from rpca_video.background.motion import Homography, Motion
from rpca_video.background.registration import Registration, picture_area
from rpca_video.background.subspace import Subspace
from rpca_video.compute.jit import brief_kernel
from rpca_video.frames import Pixels

SUSPECT_MISFIT = 1.5  # Deviations of the noise. A good fit leaves a median of about 0.7.
GUESSED_VARIANCE = 4.0**2  # Levels squared: a poor camera's, until noise can be measured.
BLURS, CLEAR_BLUR = (0.8, 1.3, 2.0, 3.0), 0.85  # Pixels; one must cut the misfit to this share.

GHOST_DEVIATIONS = 4.0  # Of the noise, by which a ghost differs.
CLEAR_GHOST = 0.3  # A boundary score. One frame decides, so it must be clearer than in a sample.


class LowRankModel(Protocol):
    """A set of backgrounds."""

    mean: Image

    @property
    def rank(self) -> int: ...

    def fit(self, image: Image, seen: Pixels | None = None) -> tuple[Image, float]: ...

    def usual(self) -> Image: ...


@dataclass(frozen=True)
class Fit:
    """An image's background on the canvas, and where on that the camera looked."""

    background: Image
    in_view: Image  # The background as the camera saw it.
    gain: float = 1.0  # Its brightness, relative to the model's mean.
    motion: Motion | None = None
    unknown: Pixels | None = None  # 1 where the view is off the canvas, and so its own background.


@dataclass(frozen=True)
class BackgroundModel:
    """Everything that is known of a view on the working grid."""

    subspace: LowRankModel
    noise: Image  # (2, height, width): the variance of luma, and of both chroma planes together.
    registration: Registration
    shaky: bool
    covered: Pixels | None = None  # 1 where a sample showed the canvas, if not everywhere.

    @classmethod
    def from_picture(cls, image: Image) -> BackgroundModel:
        """Return the model whose only background is this image."""
        noise = np.full((2, *image.shape[1:]), GUESSED_VARIANCE, np.float32)
        return cls(Subspace(image, [], noise), noise, Registration(image[0]), shaky=False)

    def fit(self, image: Image, guess: Homography | None = None) -> Fit:
        """Fit the background to the image, ignoring whatever stands in front of it.

        A moving camera's image needs a `guess` at the map from the canvas to it.
        """
        registration = self.registration
        if guess is not None:
            motion = registration.locate(image[0], guess)
            return self._fit_moved(
                image, motion or Motion(guess, registration.canvas, registration.view)
            )
        if self.shaky and (motion := registration.measure(image[0])):
            return self._fit_moved(image, motion)
        background, gain = self.subspace.fit(image)
        flat = image.ravel(), background.ravel(), self.noise.ravel()
        if _misfit_share(*flat, registration.edges) > 0.5:
            if not self.shaky and (motion := registration.measure(image[0])):
                return self._fit_moved(image, motion)
            background = _defocused(background, image, registration.edges)
        return Fit(background, background, gain)

    def _fit_moved(self, image: Image, motion: Motion) -> Fit:
        area = picture_area(image[0])
        covered = np.ones(motion.canvas, np.uint8) if self.covered is None else self.covered
        seen = motion.covered(area) & covered
        background, gain = self.subspace.fit(motion.to_canvas(image), seen)
        in_view = motion.to_view(background, sharp=True)
        unknown = (motion.to_view(covered[None], 0)[0] & area) ^ 1
        for plane, out in zip(image, in_view, strict=True):
            cv2.copyTo(plane, unknown, out)
        return Fit(background, in_view, gain, motion, unknown)

    def noise_of(self, fit: Fit) -> Image:
        """Return the noise as the displaced camera saw it."""
        if fit.motion is None:
            return self.noise
        return fit.motion.to_view(self.noise)


def _defocused(background: Image, image: Image, edges: Pixels) -> Image:
    """Return the background as blurred as the image is, going by the pixels at `edges`."""

    def cost(luma: Pixels) -> float:
        return float(np.sqrt(np.abs(image[0].take(edges) - luma.take(edges))).sum())

    best, least = 0.0, CLEAR_BLUR * cost(background[0])
    for blur in BLURS:
        if (own := cost(cv2.GaussianBlur(background[0], (0, 0), blur))) < least:
            best, least = blur, own
    if not best:
        return background
    return np.array([cv2.GaussianBlur(plane, (0, 0), best) for plane in background])


@brief_kernel
def _misfit_share(image: Pixels, background: Pixels, variance: Pixels, places: Pixels) -> float:
    count = 0
    for i in places:
        count += (image[i] - background[i]) ** 2 > SUSPECT_MISFIT**2 * variance[i]
    return count / len(places)


def find_ghosts(image: Image, fit: Fit, noise: Image) -> Pixels | None:
    """Return the regions of change whose outline is in the background and not in the image."""
    seen = fit.in_view
    tolerance = cv2.convertScaleAbs(cv2.sqrt(noise[0]), alpha=GHOST_DEVIATIONS)
    ghosts = [each for each in find_boundaries(image, seen, tolerance) if each.score > CLEAR_GHOST]
    return draw_regions(ghosts, tolerance.shape)


def without_ghosts(
    model: BackgroundModel, image: Image, fit: Fit, region: Pixels
) -> BackgroundModel:
    """Return the model with what the image shows in those regions as its background."""
    assert isinstance(model.subspace, Subspace)
    if fit.motion is not None:
        image, region = fit.motion.to_canvas(image), fit.motion.covered(region)
    change = (image - fit.background) * (region / np.float32(fit.gain))
    return replace(model, subspace=model.subspace.with_mean(model.subspace.mean + change))
