"""Pictures of the empty scene, opened to match the clip that they accompany."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.references.matching import ClipSize, Size
from rpca_video.video import Source, array_source, open_source

COLOUR_CHANNELS = (3, 4)


def open_scene(scene: Path | ArrayLike, clip_size: ClipSize, like: Source | None) -> Source:
    """Open a still or a clip at the clip's size, and in the layout of `like`."""
    if isinstance(scene, Path):
        name, opener = str(scene), partial(open_source, scene)
    else:
        array = np.asarray(scene)
        still = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in COLOUR_CHANNELS)
        name, opener = "the background", partial(array_source, array[None] if still else array)
    source = opener(like=like)
    scale = clip_size.scale_for(name, Size.of(source.layout))
    return source if scale == 1 else opener(like=like, scale=scale)
