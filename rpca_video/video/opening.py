"""From a path or an array to a `Source`."""

from __future__ import annotations

from pathlib import Path

from numpy.typing import ArrayLike

from rpca_video.errors import InputError
from rpca_video.video.paths import IMAGE_SUFFIXES, TIFF_SUFFIXES, files_in
from rpca_video.video.readers.arrays import array_stack
from rpca_video.video.readers.movie import MovieReader
from rpca_video.video.readers.reader import Reader, Request, choose_channel
from rpca_video.video.readers.stack import StackReader, npy_stack
from rpca_video.video.source import Source


def open_source(
    path: Path,
    *,
    gray: bool = False,
    start: float = 0.0,
    duration: float | None = None,
    scale: float = 1.0,
    fps: float | None = None,
    channel: int | None = None,
    planar: bool = False,
    like: Source | None = None,
    live: bool = False,
) -> Source:
    """Open a video, a TIFF stack, a .npy file, a folder of frames or one still image.

    `start` and `duration` are seconds, on the clock that `fps` sets if it is given. `planar`
    allows the "yuv420" layout. `like` is the *Source* that this one accompanies: frames then
    come in its kind, type, levels and colour matrix, but keep their own size. `channel` is one of
    `channels_of(path)`; a companion that has channels is read in that of `like`.
    """
    if like is not None and channels_of(path):
        channel = like.channel
    try:
        reader = _open_reader(path, _request(gray, scale, planar, like), channel)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror or error}; check the name and its permissions"
        ) from error
    source = Source(path, reader, start=start, duration=duration, fps=fps, like=like, live=live)
    source.channel = channel
    return source


def channels_of(path: Path) -> list[int]:
    """Return the numbers, from 1, of a TIFF stack's channels; none if it is a single clip."""
    if path.suffix.lower() not in TIFF_SUFFIXES or not path.is_file():
        return []
    from rpca_video.video.readers.tiff import tiff_channels

    return tiff_channels(path)


def array_source(
    array: ArrayLike,
    *,
    gray: bool = False,
    start: float = 0.0,
    duration: float | None = None,
    scale: float = 1.0,
    fps: float | None = None,
    channel: int | None = None,
    like: Source | None = None,
) -> Source:
    """Wrap (frames, height, width) or (frames, height, width, 3); it is never copied whole."""
    stack = choose_channel("the array", {1: array_stack(array)}, channel)
    reader = StackReader("the array", stack, _request(gray, scale, False, like))
    return Source(None, reader, start=start, duration=duration, fps=fps, like=like)


def _request(gray: bool, scale: float, planar: bool, like: Source | None) -> Request:
    if like is None:
        return Request(gray, scale, planar)
    return Request(like.layout.kind == "gray", scale, like.layout.kind == "yuv420")


def _open_reader(path: Path, request: Request, channel: int | None) -> Reader:
    suffix = path.suffix.lower()
    if suffix not in TIFF_SUFFIXES and path.exists():
        choose_channel(path, {1: path}, channel)
    if not path.is_dir():
        _check_file(path)
        if suffix == ".npy":
            return StackReader(path, npy_stack(path), request)
        if suffix not in IMAGE_SUFFIXES:
            return MovieReader(path, request)

    # Imported here so that a video does not wait for the image libraries.
    from rpca_video.video.readers.images import image_stack
    from rpca_video.video.readers.tiff import tiff_stack

    if not path.is_dir():
        stack = tiff_stack(path, channel) if suffix in TIFF_SUFFIXES else image_stack(path, [path])
    elif files := files_in(path, IMAGE_SUFFIXES):
        stack = image_stack(path, files)
    else:
        raise InputError(f"{path}: has no images in it; give a video or a folder of frames")
    return StackReader(path, stack, request)


def _check_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: a pipe or device can be read only once; save it to a file")
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError(f"{path}: the file is empty; copy or export it again")
