"""A learned model, and what it makes of one working image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import brief_kernel
from rpca_video.separation.model.alignment import Aligner, Motion, warp_image
from rpca_video.separation.model.evidence import Traits, weigh
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.regions import draw_mask
from rpca_video.separation.model.subspace import Subspace

SUSPECT_MISFIT = 1.5  # Deviations of the noise. A good fit leaves a median of about 0.7.
GAIN_POWER = 0.7  # Ripples grow with the light, and a sensor's noise with its square root.
MIN_PICTURE_PIXELS = 16 * 16  # A smaller frame has no regions, so each pixel is judged alone,
LONE_OUTLIER = 6.0  # at this many deviations of its noise.
GUESSED_VARIANCE = 4.0**2  # Levels squared: a poor camera's, until noise can be measured.
UNSEEN_VARIANCE = 15.0**2  # Levels squared, at the rim that shake uncovers.


class Span(Protocol):
    """A set of backgrounds."""

    mean: Image

    @property
    def rank(self) -> int: ...

    def fit(self, image: Image) -> tuple[Image, float]: ...

    def usual(self) -> Image: ...


@dataclass(frozen=True)
class Fit:
    """An image's background in the steady view, and how the camera was displaced from that."""

    background: Image
    motion: Motion | None
    gain: float  # Its brightness, relative to the model's mean.
    astray: bool  # Most of the view's edges do not fit, so the camera may have moved.

    def seen(self) -> Image:
        """Return the background as the displaced camera saw it."""
        return self.background if self.motion is None else warp_image(self.background, self.motion)


@dataclass(frozen=True)
class Model:
    """Everything that is known of a view on the working grid."""

    subspace: Span
    noise: Image  # (2, height, width): the variance of luma, and of both chroma planes together.
    traits: Traits
    aligner: Aligner
    shaky: bool

    @classmethod
    def from_picture(cls, image: Image, earlier: Model | None) -> Model:
        """Return a model of one picture, with the traits of the model that it replaces."""
        noise = np.full((2, *image.shape[1:]), GUESSED_VARIANCE, np.float32)
        none = np.empty((0, *image.shape), np.float32)
        subspace = Subspace(image, none, np.empty((1, 0), np.float32), noise)
        return cls(
            subspace, noise, earlier.traits if earlier else Traits(), Aligner(image[0]), False
        )

    def fit(self, image: Image) -> Fit:
        """Fit the background to the image, ignoring whatever stands in front of it."""
        fit = None if self.shaky else self._fit_steady(image, None)
        if fit is None or fit.astray:
            motion = self.aligner.measure(image[0])
            if motion is not None:
                return self._fit_steady(warp_image(image, motion, steady=True), motion)
        return fit or self._fit_steady(image, None)

    def _fit_steady(self, image: Image, motion: Motion | None) -> Fit:
        background, gain = self.subspace.fit(image)
        seen, kept, noise = image.ravel(), background.ravel(), self.noise.ravel()
        astray = _share_astray(seen, kept, noise, self.aligner.edges)
        return Fit(background, motion, gain, astray > 0.5)

    def mask(self, image: Image, fit: Fit, sensitivity: float) -> Pixels:
        """Return 1 for foreground and 0 for background, as uint8."""
        noise = self.noise
        if noise[0].size < MIN_PICTURE_PIXELS:
            squares = np.square(image - fit.background).sum(axis=0)
            return np.asarray(
                squares > (LONE_OUTLIER / sensitivity) ** 2 * noise.sum(axis=0), np.uint8
            )
        if fit.motion is not None:
            noise = warp_image(noise, fit.motion, outside=UNSEEN_VARIANCE)
        return draw_mask(
            *weigh(image, fit.seen(), noise, self.traits, sensitivity / fit.gain**GAIN_POWER),
            noise[0],
        )


@brief_kernel
def _share_astray(image: Pixels, background: Pixels, variance: Pixels, places: Pixels) -> float:
    count = 0
    for i in places:
        count += (image[i] - background[i]) ** 2 > SUSPECT_MISFIT**2 * variance[i]
    return count / len(places)
