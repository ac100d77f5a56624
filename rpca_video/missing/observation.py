"""Which pixels of a clip were observed, from NaN, a chosen value, masks or --drop.

Missing pixels are set to 0 here, so no later stage sees what was stored in them.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice, repeat
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.frames import Frame, Layout, Mask, Pixels, to_layout_type
from rpca_video.missing.interpolation import shrink_observed
from rpca_video.options import DEFAULT_SEED, MissingOptions
from rpca_video.references.masks import FAINTEST_LABEL, MaskSeries
from rpca_video.references.matching import ClipSize, FrameRange, Size, count_frames
from rpca_video.video import Source, array_source, open_source

Observation = tuple[Pixels, Mask]  # A frame's pixels, and where they are missing.

MaskLoader = Callable[[], Mask]  # Reads one frame's mask, true where missing, from any thread.
MaskLoaders = Callable[[], Iterator[MaskLoader]]  # Each call starts at the clip's first frame.


@dataclass(frozen=True)
class IncompleteClip:
    """Frames with 0 at their missing pixels.

    `unscaled` is `source` before --scale, which would mix missing pixels into observed ones.
    """

    name: object
    source: Source
    unscaled: Source
    masks: MaskLoaders | None
    options: MissingOptions

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def expected_frames(self) -> int | None:
        return self.source.expected_frames

    def frames(self) -> Generator[Frame]:
        masks = repeat(None) if self.masks is None else self.masks()
        # The scaled frames are never loaded, but their source learns its length from the reading.
        with closing(self.unscaled.frames()) as frames, closing(self.source.frames()) as scaled:
            for frame in frames:
                if self.source is not self.unscaled:
                    next(scaled)
                yield Frame(frame.index, frame.time, *self._loaders(frame, next(masks)))
            if self.source is not self.unscaled:
                next(scaled, None)

    def _loaders(
        self, frame: Frame, load_mask: MaskLoader | None
    ) -> tuple[Callable[[], Pixels], Callable[[], Mask | None]]:
        """Where values cannot mark a pixel, a frame's mask is found without unpacking it."""
        marks = self.source.layout.dtype.kind == "f" or self.options.missing_value is not None
        if marks or self.source is not self.unscaled:
            lazy = _LazyObservation(partial(self._observe, frame, load_mask))
            return lazy.pixels, lazy.missing
        index = frame.index
        mask = cache(lambda: self._hidden(index, load_mask and load_mask()))
        return lambda: _blanked(frame.pixels, mask()), lambda: mask() if mask().any() else None

    def _hidden(self, index: int, masked: Mask | None) -> Mask:
        """Return what --drop hides of a frame, and what a mask of the scaled size does."""
        shape = self.layout.height, self.layout.width
        missing = np.zeros(shape, bool)
        if self.options.drop:
            random = np.random.default_rng([self.options.seed or DEFAULT_SEED, index])
            missing = random.random(shape, np.float32) < self.options.drop
        return missing if masked is None else missing | masked

    def _observe(self, frame: Frame, load_mask: MaskLoader | None) -> Observation:
        with np.errstate(over="ignore"):  # What overflows float32 is missing, or refused below.
            pixels = frame.pixels
        missing = find_stored(pixels, self.options.missing_value)
        masked = None if load_mask is None else load_mask()
        if masked is not None and masked.shape == missing.shape:
            missing, masked = missing | masked, None
        pixels = _blanked(pixels, missing)
        if pixels.dtype.kind == "f" and np.isinf(pixels).any():
            raise InputError(
                f"{self.name}: frame {frame.index + 1} has infinite values; "
                "replace them with numbers, or with NaN if they are missing"
            )
        if self.source is not self.unscaled:
            averages, missing = shrink_observed(pixels, missing, Size.of(self.layout))
            pixels = to_layout_type(averages, self.layout)
        missing = missing | self._hidden(frame.index, masked)
        return _blanked(pixels, missing), missing


def find_stored(pixels: Pixels, missing_value: float | None = None) -> Mask:
    """Return where the values say that they are missing: NaN, or the chosen one."""
    channels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    missing = np.zeros(pixels.shape[:2], bool)
    if pixels.dtype.kind == "f":
        for channel in channels:
            missing |= np.isnan(channel)
    if missing_value is not None:
        missing |= np.all([channel == missing_value for channel in channels], axis=0)
    return missing


class _LazyObservation:
    """One observation for both of a frame's properties. It then lets go of the stored frame."""

    def __init__(self, observe: Callable[[], Observation]) -> None:
        self._state: Callable[[], Observation] | Observation = observe

    def pixels(self) -> Pixels:
        return self._observation()[0]

    def missing(self) -> Mask | None:
        missing = self._observation()[1]
        return missing if missing.any() else None

    def _observation(self) -> Observation:
        state = self._state
        self._state = state = state() if callable(state) else state
        return state


def _blanked(pixels: Pixels, missing: Mask) -> Pixels:
    blank = np.zeros_like(pixels)
    return np.asarray(cv2.copyTo(pixels, (~missing).view(np.uint8), blank))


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
