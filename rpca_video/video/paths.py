"""File names and folders: which are clips, which are frames, and in what order."""

from __future__ import annotations

import re
from pathlib import Path

# Only for picking files out of a folder: a file given by name is tried whatever its suffix.
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".m2v", ".vob", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mxf", ".dv", ".dav", ".nut", ".y4m", ".ivf", ".cine", ".ser", ".gif", ".apng"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf"})
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm", ".pbm"}
CLIP_SUFFIXES = VIDEO_SUFFIXES | TIFF_SUFFIXES | {".npy"}  # Files that can hold a whole clip.

_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})


def is_hidden_or_system(path: Path) -> bool:
    """Tell whether a file or folder is hidden, or was left by a file manager."""
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_NAMES


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sort key that puts frame2 before frame10."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def frame_name(number: int) -> str:
    """Name a frame of an output that is a folder of images."""
    return f"{number:06}.png"


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """Return the folder's own files with one of these suffixes, in natural order."""
    named = (path for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted((p for p in named if not is_hidden_or_system(p) and p.is_file()), key=natural_key)


def is_frame_folder(path: Path) -> bool:
    """Tell a folder of single images, which is one clip, from a folder of clips.

    Up to two pictures for each clip are taken for thumbnails and plates, not for frames.
    """
    if not path.is_dir():
        return False
    files = files_in(path, IMAGE_SUFFIXES | CLIP_SUFFIXES)
    images = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in files)
    tiffs = [file for file in files if file.suffix.lower() in TIFF_SUFFIXES]
    if tiffs:
        from rpca_video.video.readers.tiff import is_stack

        if any(map(is_stack, {tiffs[0], tiffs[len(tiffs) // 2], tiffs[-1]})):
            images -= len(tiffs)
    return images > 2 * (len(files) - images)


def frames_path(path: Path) -> Path:
    """Return where an input's frames are: a CDnet sequence keeps them in input/."""
    return path / "input" if is_frame_folder(path / "input") else path
