"""Pictures of the empty scene, opened to match the clip that they accompany."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.references.matching import ClipSize, Size
from rpca_video.video import Source, array_source, open_source

COLOUR_CHANNELS = (3, 4)
UNITS_SLACK = 0.25  # Of the clip's range: how far beyond it the usual value of its scene may be.


def open_scene(scene: Path | ArrayLike, clip_size: ClipSize, like: Source | None) -> Source:
    """Open a still or a clip at the clip's size, and in the layout of `like`."""
    if isinstance(scene, Path):
        name, opener = str(scene), partial(open_source, scene)
    else:
        array = np.asarray(scene)
        still = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in COLOUR_CHANNELS)
        name, opener = "the background", partial(array_source, array[None] if still else array)
    source = opener(like=like)
    if like is not None and like.levels_judged:
        _check_units(name, source)
    scale = clip_size.scale_for(name, Size.of(source.layout))
    return source if scale == 1 else opener(like=like, scale=scale)


def _check_units(name: str, scene: Source) -> None:
    """An image editor saves a stretched plate without the note that gives its values back."""
    with closing(scene.frames()) as frames:
        pixels = next(frames).pixels
    known, black, white = pixels[np.isfinite(pixels)], scene.layout.black, scene.layout.white
    slack = UNITS_SLACK * (white - black)
    if known.size and not black - slack <= (usual := np.median(known)) <= white + slack:
        raise InputError(
            f"{name}: its values are about {usual:g}, but the clip's lie between {black:g} and "
            f"{white:g}; give a picture in the clip's units, such as a result's plate.tiff"
        )
