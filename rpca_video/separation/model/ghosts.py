"""Mends a model that holds an object, as soon as the object has left its place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.separation.model.alignment import warp, warp_image
from rpca_video.separation.model.fitting import Fit, Model
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.seams import mark_regions
from rpca_video.separation.model.subspace import Subspace

CLEAR_GHOST = 0.3  # A seam score. One frame decides here, so it must be clearer than in a vote.


def find_ghosts(image: Image, fit: Fit, mask: Pixels) -> Pixels | None:
    """Return the mask's regions whose outline is in the background and not in the image."""
    return mark_regions(image, fit.seen(), mask, lambda score: score > CLEAR_GHOST)


def without_ghosts(model: Model, image: Image, fit: Fit, region: Pixels) -> Model:
    """Return the model with what the image shows in those regions as its background."""
    assert isinstance(model.subspace, Subspace)
    if fit.motion is not None:
        image, region = (
            warp_image(image, fit.motion, steady=True),
            warp(region, fit.motion, steady=True),
        )
    change = (image - fit.background) * (region / np.float32(fit.gain))
    return replace(model, subspace=model.subspace.with_mean(model.subspace.mean + change))
