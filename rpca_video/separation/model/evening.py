"""Brings a sample's images to one position and one light."""

from __future__ import annotations

from functools import partial

import numpy as np

from rpca_video.compute.threads import parallel_map
from rpca_video.separation.model.alignment import Aligner, Motion, warp, warp_image
from rpca_video.separation.model.averages import median
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.light import LightMeter, lattice

PROBES = 9  # Samples for a first look at shake and light.
SHAKY_SHARE = 0.25  # Of the samples; if more are displaced, every frame is aligned.


def even_light(images: Image, trusted: Image) -> list[float]:
    """Give all the images the typical one's light, in place; return the gains undone."""

    def relight(meter: LightMeter, image: Image) -> float:
        light, _ = meter.measure(image)
        image[...] = meter.undo(light, image)
        return light.gain

    probes = trusted[:: max(1, len(trusted) // PROBES)].copy()
    parallel_map(partial(relight, LightMeter(_typical(trusted))), probes)
    meter = LightMeter(median(probes))  # With fewer objects in it than any one image.
    return parallel_map(partial(relight, meter), images)


def steady(images: Image, trusted: Image) -> tuple[list[Motion | None], bool]:
    """Align the images in place if the camera shakes; return their motions and whether it does."""
    probes = images[:: max(1, len(images) // PROBES)]
    aligner = Aligner(_typical(trusted)[0])
    motions = parallel_map(aligner.measure, probes[:, 0])
    if sum(motion is not None for motion in motions) <= SHAKY_SHARE * len(probes):
        return [None] * len(images), False
    if len(trusted) == len(images):  # The steadied median has no objects to mislead.
        steadied = [
            luma if motion is None else warp(luma, motion, steady=True)
            for luma, motion in zip(probes[:, 0], motions, strict=True)
        ]
        aligner = Aligner(median(steadied))

    def align(image: Image) -> Motion | None:
        motion = aligner.measure(image[0])
        if motion is not None:
            image[...] = warp_image(image, motion, steady=True, sharp=True)
        return motion

    return parallel_map(align, images), True


def _typical(images: Image) -> Image:
    """Return the image most like the others. A median would blur moves and mix lights."""
    thumbnails = images[:, 0, *lattice(*images.shape[2:])]
    distances = [np.abs(thumbnails - thumbnail).sum() for thumbnail in thumbnails]
    return np.asarray(images[np.argmin(distances)])
