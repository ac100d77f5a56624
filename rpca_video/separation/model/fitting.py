"""A learned model, and what it makes of one working image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.separation.model.alignment import Aligner, Motion, warp, warp_image
from rpca_video.separation.model.evidence import Traits, weigh
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.regions import draw_mask
from rpca_video.separation.model.subspace import Subspace

SUSPECT_MISFIT = 0.5  # A good fit leaves about 0.2; beyond this, see whether the camera moved.
UNSEEN_VARIANCE = 15.0**2  # Levels squared, at the rim that shake uncovers.


@dataclass(frozen=True)
class Fit:
    """An image's background in the steady view, and how the camera was displaced from that."""

    background: Image
    motion: Motion | None
    misfit: float

    def seen(self) -> Image:
        """Return the background as the displaced camera saw it."""
        return self.background if self.motion is None else warp_image(self.background, self.motion)


@dataclass(frozen=True)
class Model:
    """Everything that is known of a view on the working grid."""

    subspace: Subspace
    noise: Image  # (2, height, width): the variance of luma, and of both chroma planes together.
    traits: Traits
    aligner: Aligner
    shaky: bool

    def fit(self, image: Image) -> Fit:
        """Fit the background to the image, ignoring whatever stands in front of it."""
        weights, misfit = (None, np.inf) if self.shaky else self.subspace.fit(image)
        motion = self.aligner.measure(image[0]) if misfit > SUSPECT_MISFIT else None
        if motion is not None:
            weights, misfit = self.subspace.fit(warp_image(image, motion, steady=True))
        elif weights is None:
            weights, misfit = self.subspace.fit(image)
        return Fit(self.subspace.render(weights), motion, misfit)

    def mask(self, image: Image, fit: Fit, sensitivity: float) -> Pixels:
        """Return 1 for foreground and 0 for background, as uint8."""
        noise = self.noise
        if fit.motion is not None:
            noise = np.stack([warp(plane, fit.motion, outside=UNSEEN_VARIANCE) for plane in noise])
        return draw_mask(*weigh(image, fit.seen(), noise, self.traits, sensitivity))
