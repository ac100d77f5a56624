"""Masks as people save them: PNG or JPEG, video or array, RGBA, 0/1 or 0/255."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.frames import Frame, Mask, Pixels
from rpca_video.references.matching import ClipSize, FrameCursor
from rpca_video.video import IMAGE_SUFFIXES, Source, open_source
from rpca_video.video.paths import TIFF_SUFFIXES, files_in

HALF = 127  # Of 255. Above it is on: that undoes lossy coding, and leaves OpenCV's shadows off.
FAINTEST_LABEL = 50  # Masks that never reach CDnet's darkest label hold 0/1 or object numbers.
# Share of the pixels by which the frames of one still, saved as a lossy video, may differ.
STILL_TOLERANCE = 0.01
CHANNELS = ((), (1,), (3,), (4,))  # What may follow the height and width of an image.


class MaskSeries:
    """Numbered masks, from a folder of images or from any clip, as levels from 0 to 255."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.numbers: Sequence[int]
        self._read: Callable[[int], Pixels]
        self._clip: Source | None = None
        if path.is_dir():
            files = _numbered_files(path)
            self.numbers, self._read = sorted(files), lambda number: _read_image(files[number])
        elif path.suffix.lower() in IMAGE_SUFFIXES - TIFF_SUFFIXES:
            self.numbers, self._read = [1], lambda _: _read_image(path)
        else:
            self._clip = open_source(path)
            cursor = FrameCursor(self._clip)
            self.numbers = range(1, cursor.count + 1)
            self._read = lambda number: _flatten(cursor.read(number))
        self._white = _estimate_white(map(self._read, self.numbers))

    def levels(self, number: int) -> Pixels:
        return self._as_levels(self._read(number))

    def loaders(self) -> Iterator[Callable[[], Pixels]]:
        """Yield what gives each mask's levels. Unlike `levels`, these suit any order and thread."""
        if self._clip is None:
            return (partial(self.levels, number) for number in self.numbers)
        return (partial(self._frame_levels, frame) for frame in self._clip.frames())

    def _frame_levels(self, frame: Frame) -> Pixels:
        return self._as_levels(_flatten(frame.pixels))

    def _as_levels(self, image: Pixels) -> Pixels:
        if self._white is None:
            return (image > 0) * np.uint8(255)
        return np.asarray(cv2.convertScaleAbs(image, alpha=255 / self._white))


def read_region(region: Path | ArrayLike, clip_size: ClipSize) -> Mask:
    """Read one mask for a whole clip. Whatever is at least half as bright as its peak is on."""
    if isinstance(region, Path) and region.suffix.lower() != ".npy":
        name, image = str(region), _only_picture(MaskSeries(region))
    else:
        name = str(region) if isinstance(region, Path) else "the ignore mask"
        image = _load_array(region) if isinstance(region, Path) else np.asarray(region)
        if image.dtype.kind not in "buif" or image.ndim < 2 or image.shape[2:] not in CHANNELS:
            raise InputError(f"{name} is {image.dtype} of shape {image.shape}; give one image")
        image = _flatten(image)
    on = image > image.max(initial=0) / 2
    return clip_size.resize_labels(name, on.view(np.uint8)) > 0


def _only_picture(series: MaskSeries) -> Pixels:
    first = series.levels(series.numbers[0])
    for number in series.numbers[1:]:
        other = series.levels(number)
        if (
            other.shape != first.shape
            or np.mean((other > HALF) != (first > HALF)) > STILL_TOLERANCE
        ):
            raise InputError(
                f"{series.path} has {len(series.numbers)} frames that differ, where 1 is needed; "
                "give a still image"
            )
    return first


def _load_array(path: Path) -> Pixels:
    try:
        return np.asarray(np.load(path))
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not an array of numbers; save it with numpy.save") from error


def _numbered_files(folder: Path) -> dict[int, Path]:
    """Number images by the last number in their names, from 1 even if the names start at 0."""
    files = files_in(folder, IMAGE_SUFFIXES)
    if not files:
        raise InputError(f"{folder}: has no images in it; give a folder of masks")
    digits = {file: re.findall("[0-9]+", file.stem) for file in files}
    numbered = {int(found[-1]): file for file, found in digits.items() if found}
    if len(numbered) < sum(map(bool, digits.values())):
        raise InputError(f"{folder}: has several images with one number; keep only the masks")
    shift = 1 if 0 in numbered else 0
    return {number + shift: file for number, file in numbered.items()} or dict(enumerate(files, 1))


def _read_image(path: Path) -> Pixels:
    """Unlike a frame, a mask keeps its alpha, which may be all there is to it."""
    from rpca_video.video.readers.images import exif_orientation

    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if image is None:
        raise InputError(f"{path}: not an image that can be read; save it as PNG")
    if path.suffix.lower() not in TIFF_SUFFIXES:  # OpenCV turns only those when it keeps alpha.
        image = np.ascontiguousarray(exif_orientation(path).view(image))
    return _flatten(image)


def _flatten(image: Pixels) -> Pixels:
    """Any colour counts. Transparent is off, and black paint on a transparent layer is on."""
    if image.ndim == 2:
        return image
    brightest: Pixels = image[..., :3].max(axis=2)
    if image.shape[2] < 4 or image[..., 3].min() == image[..., 3].max():
        return brightest
    alpha = image[..., 3]
    painted: Pixels = brightest * (alpha > alpha.max() / 2)
    return painted if painted.max() > alpha.max() / 2 else alpha


def _estimate_white(images: Iterable[Pixels]) -> float | None:
    """Return the value that means on, or None if everything but zero does.

    The whole series decides: alone, the specks of a lossy empty frame would pass for 0/1.
    """
    for image in images:
        peak = float(image.max())
        if peak >= FAINTEST_LABEL:
            return max(peak, 255.0)
        if image.dtype.kind == "f" and 0.5 < peak <= 1:
            return 1.0
    return None
