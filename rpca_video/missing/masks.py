"""Opening the user's masks of missing pixels: images, videos, folders and arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.frames import Frame, Mask, Pixels
from rpca_video.references.masks import FAINTEST_LABEL, MaskSeries
from rpca_video.references.matching import ClipSize, FrameRange, Size, count_frames
from rpca_video.video import Source, array_source, open_source

MaskLoader = Callable[[], Mask]  # Reads one frame's mask, true where missing, from any thread.
MaskLoaders = Callable[[], Iterator[MaskLoader]]  # Each call starts at the clip's first frame.


def open_missing_masks(
    given: Path | ArrayLike, clip_size: ClipSize, frame_range: Callable[[], FrameRange]
) -> MaskLoaders:
    """Open a file that is non-zero where pixels are missing, or an array that is true elsewhere.

    One mask serves all frames. Otherwise there is one for each frame of the whole input, and only
    then is `frame_range` called, which may have to decode the clip.
    """
    name = str(given) if isinstance(given, Path) else "observed"
    if not isinstance(given, Path):
        length, masks = _array_masks(_observed_source(np.asarray(given)), np.equal)
    elif not given.exists():
        raise InputError(f"{given}: no such file or folder; check the name")
    elif given.suffix.lower() == ".npy":
        length, masks = _array_masks(open_source(given), np.not_equal)
    else:
        length, masks = _image_masks(MaskSeries(given))

    def checked(load_mask: MaskLoader) -> Mask:
        missing = load_mask()
        clip_size.scale_for(name, Size.of(missing))
        return missing

    first = checked(next(masks()))
    if length == 1:
        return lambda: repeat(lambda: first)
    frames = frame_range()
    frames.check_length(name, length)
    skipped = frames.numbers[0] - 1
    return lambda: (partial(checked, load_mask) for load_mask in islice(masks(), skipped, None))


def _observed_source(observed: Pixels) -> Source:
    shaped = observed.ndim in (2, 3) or observed.shape[3:] in ((1,), (3,))
    if observed.dtype.kind not in "buif" or not shaped or not observed.size:
        raise InputError(
            f"observed is {observed.dtype} of shape {observed.shape}; "
            "give booleans of shape (frames, height, width)"
        )
    return array_source(observed[None] if observed.ndim == 2 else observed)


def _array_masks(source: Source, against_zero: np.ufunc) -> tuple[int, MaskLoaders]:
    """A pixel is missing if any of its channels is."""

    def read(frame: Frame) -> Mask:
        missing: Mask = against_zero(frame.pixels, 0)
        return missing if missing.ndim == 2 else np.asarray(missing.any(axis=2))

    return count_frames(source), lambda: (partial(read, frame) for frame in source.frames())


def _image_masks(series: MaskSeries) -> tuple[int, MaskLoaders]:
    """Threshold at half the peak, which undoes lossy coding, and above an empty mask's specks."""

    def read(load: Callable[[], Pixels]) -> Mask:
        levels = load()
        return levels > max(int(levels.max()) // 2, FAINTEST_LABEL - 1)

    return len(series.numbers), lambda: (partial(read, load) for load in series.loaders())
