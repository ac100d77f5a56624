"""Still images, alone or as the frames of a folder."""

from __future__ import annotations

import struct
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import imageio.v3 as iio
import numpy as np
from PIL import ExifTags, Image

from rpca_video.errors import InputError
from rpca_video.frames import UINT8, UINT16, Pixels
from rpca_video.video.geometry import Orientation
from rpca_video.video.levels import ContrastStretch
from rpca_video.video.paths import TIFF_SUFFIXES
from rpca_video.video.readers.reader import SIZE_LIMIT
from rpca_video.video.readers.stack import Stack, UnreadableFrameError
from rpca_video.video.readers.tiff import tiff_stack

_FORMATS = "PNG", "JPEG", "BMP", "WEBP", "PPM"  # Some of Pillow's others run outside programs.
_FAULTS = (OSError, ValueError, SyntaxError, RuntimeError, struct.error)


class _Header(NamedTuple):
    width: int
    height: int
    colour: bool
    dtype: np.dtype[Any]
    orientation: Orientation = Orientation()  # Still to be applied to what is decoded.
    stretch: ContrastStretch | None = None  # Still to be undone.

    def __str__(self) -> str:
        return f"{self.width}×{self.height} {self.dtype.name}"


def image_stack(name: Path, files: list[Path]) -> Stack:
    """Check every file's header, so that a stray picture is found before any long work."""
    headers = {file: header for file in files if (header := _read_header(file))}
    if not headers:
        raise InputError(f"{name}: no image in it can be read; copy or export it again")
    frames = list(headers)
    first = headers[frames[0]]
    for file, header in headers.items():
        if str(header) != str(first):
            raise InputError(
                f"{name}: {file.name} is {header} but {frames[0].name} is {first}; "
                "keep only the frames of one clip in the folder"
            )
    # Tools that optimise PNGs store a frame without colour as gray, even amid colour frames.
    colour = any(header.colour for header in headers.values())
    shape = (first.height, first.width, 3)[: 3 if colour else 2]

    def read(index: int) -> Pixels:
        try:
            header = headers[frames[index]]
            pixels = np.atleast_3d(header.orientation.view(_decode(frames[index], header)))
            if not colour:
                return pixels[..., 0].reshape(shape)
            return np.broadcast_to(pixels[..., : 3 if pixels.shape[2] >= 3 else 1], shape)
        except _FAULTS as error:
            raise UnreadableFrameError(frames[index].name) from error

    broken = [file.name for file in files if file not in headers]
    damage = f"{len(broken)} of its images cannot be read, first {broken[0]}" if broken else None
    return Stack(len(frames), shape, first.dtype, read, damage=damage)


def _read_header(file: Path) -> _Header | None:
    """Return a picture's size as displayed and its type, or None if it cannot be read."""
    try:
        if file.suffix.lower() in TIFF_SUFFIXES:
            stack = tiff_stack(file)
            height, width, channels = (*stack.shape, 1)[:3]
            if stack.count <= 1:
                return _Header(width, height, channels >= 3, stack.dtype) if stack.count else None
        else:
            with (
                warnings.catch_warnings(action="ignore"),
                Image.open(file, formats=_FORMATS) as image,
            ):
                # A camera's JPEG ("MPO") may carry a preview as a second frame.
                if image.format == "MPO" or not getattr(image, "is_animated", False):
                    return _describe(image)
    except Image.DecompressionBombError as error:
        raise InputError(f"{file}: too large, {SIZE_LIMIT}; crop or shrink it") from error
    except _FAULTS:
        return None
    raise InputError(f"{file}: holds several frames, not one still image; convert it to a video")


def exif_orientation(file: Path) -> Orientation:
    """Return how an image other than a TIFF is to be turned."""
    header = _read_header(file)
    return header.orientation if header else Orientation()


def _describe(image: Image.Image) -> _Header:
    # The base class's method: PNG's own decodes the whole picture to look for late metadata.
    orientation = Orientation.from_tag(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    width, height = orientation.size(*image.size)
    stored_as = str(getattr(image, "tile", ""))
    deep = image.mode.startswith("I") or ";16B" in stored_as
    colour = Image.getmodebase(image.mode) != "L" and "LA;16B" not in stored_as
    stretch = ContrastStretch.of(image.info) if deep else None
    dtype = stretch.dtype if stretch else UINT16 if deep else UINT8
    return _Header(width, height, colour, dtype, orientation, stretch)


def _decode(file: Path, header: _Header) -> Pixels:
    if file.suffix.lower() in TIFF_SUFFIXES:
        return tiff_stack(file).read(0)
    if header.dtype != UINT8 and file.suffix.lower() == ".png":
        deep: Pixels = imagecodecs.png_decode(file.read_bytes())  # Pillow cuts colour to 8 bits.
        return header.stretch.undo(deep) if header.stretch else deep
    mode = None if header.dtype == UINT16 else "RGB" if header.colour else "L"
    with file.open("rb") as opened:  # Given a name, imageio reads "a.zip/b.png" as an archive.
        return iio.imread(opened, plugin="pillow", index=0, mode=mode)
