"""Finding the masks, background and plate in a ground-truth folder or a result."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpca_video.errors import InputError
from rpca_video.video import CLIP_SUFFIXES, IMAGE_SUFFIXES, is_frame_folder, open_source, to_rgb8

MASK_NAMES = ("groundtruth", "mask", "masks")
BACKGROUND_NAMES = ("background",)
PLATE_NAMES = ("plate",)
# A picture is a mask if this share of it has one of CDnet's labels, give or take a few levels
# of coding noise. Photographs spread over all levels.
LABELS = (0, 50, 85, 170, 255)
LABEL_TOLERANCE = 4
LABELLED_SHARE = 0.9


@dataclass(frozen=True)
class Contents:
    masks: Path | None = None
    background: Path | None = None
    plate: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.masks, self.background, self.plate) if path is not None]


def find_contents(path: Path) -> Contents:
    """Go by the names in a folder, or else by what the pictures look like."""
    if path.is_dir():
        named = (_named(path, names) for names in (MASK_NAMES, BACKGROUND_NAMES, PLATE_NAMES))
        contents = Contents(*named)
        frames = is_frame_folder(path) and any(path.glob("*[0-9].*"))
        if contents.masks or (contents.paths and not frames):
            return contents
        if not is_frame_folder(path):
            raise InputError(
                f"{path}: has no masks or backgrounds; give a folder of numbered masks, or one "
                "that holds groundtruth/, mask.* or background.*"
            )
        if contents.paths:  # Another tool's masks, with its background among them.
            return Contents(path, contents.background, contents.plate)
    elif not path.exists():
        raise InputError(f"{path}: no such file or folder; check the name")
    name = path.stem.lower()
    if name in MASK_NAMES or (name not in BACKGROUND_NAMES + PLATE_NAMES and _shows_labels(path)):
        return Contents(masks=path)
    return Contents(background=path)


def _named(folder: Path, names: tuple[str, ...]) -> Path | None:
    found = [
        path
        for name in names
        for path in sorted(folder.glob(f"{name}*"))
        if path.stem == name
        and (path.is_dir() or path.suffix.lower() in CLIP_SUFFIXES | IMAGE_SUFFIXES)
    ]
    return min(found, key=lambda path: path.suffix == ".mp4", default=None)  # Lossless first.


def _shows_labels(path: Path) -> bool:
    source = open_source(path)
    with closing(source.frames()) as frames:
        picture = to_rgb8(next(frames).pixels, source)
    near_label = np.abs(np.arange(256)[:, None] - LABELS).min(axis=1) <= LABEL_TOLERANCE
    return bool(near_label[picture].mean() >= LABELLED_SHARE)
