"""index.html: summary.csv for people, with thumbnails and links to the results' pages."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rpca_video.batch.table import read_rows
from rpca_video.errors import OutputError
from rpca_video.results.record import PAGE_NAME, THUMBNAIL_NAME
from rpca_video.results.staging import replacing

INDEX_NAME = "index.html"
OUR_MARK = b'<meta name="generator" content="rpca-video">'


class Entry(NamedTuple):
    name: str
    message: str
    link: str | None
    thumbnail: bytes | None
    activity: float | None  # None if the input failed.
    frames: float | None
    snr: float | None


def check_index(folder: Path) -> None:
    """Raise if the folder's index is somebody else's."""
    path = folder / INDEX_NAME
    if path.exists() and not (path.is_file() and OUR_MARK in path.read_bytes()):
        raise OutputError(f"{path} was not written by rpca-video; move it or choose another -o")


def update_index(folder: Path) -> None:
    """List every row of the folder's summary, the busiest first."""
    from rpca_video.report.html.rendering import render  # Only a batch with pages needs Jinja.

    with replacing(folder / INDEX_NAME) as draft:
        entries = [_entry(folder, row) for row in read_rows(folder)]
        entries.sort(key=lambda entry: 1 if entry.activity is None else -entry.activity)
        render(INDEX_NAME, draft, entries=entries)


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    page, thumbnail = (Path(row["result"], name) for name in (PAGE_NAME, THUMBNAIL_NAME))
    shown = bool(row["result"]) and all((folder / file).is_file() for file in (page, thumbnail))
    activity, frames, snr = (
        float(row[column]) if row[column] else None
        for column in ("foreground_share", "frames", "snr_background")
    )
    return Entry(
        row["input"].removeprefix("./"),
        row["message"],
        quote(os.fsencode(page.as_posix())) if shown else None,
        (folder / thumbnail).read_bytes() if shown else None,
        activity,
        frames,
        snr,
    )
