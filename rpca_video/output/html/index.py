"""index.html: summary.csv for people, with thumbnails and links to the results' pages."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from rpca_video.errors import OutputError
from rpca_video.output.html import render
from rpca_video.output.permissions import closed_to, inherit_permissions
from rpca_video.output.record import PAGE_NAME, THUMBNAIL_NAME
from rpca_video.output.staging import replacing
from rpca_video.output.summary_table import SUMMARY_NAME, Row

INDEX_NAME = "index.html"
GENERATOR_TAG = b'<meta name="generator" content="rpca-video">'


class Entry(NamedTuple):
    name: str
    message: str
    link: str | None
    thumbnail_link: str | None
    thumbnail: bytes | None
    activity: float | None  # None if the input failed.
    frames: float | None
    events: float | None  # None if they were not looked for.


def has_index(folder: Path) -> bool:
    path = folder / INDEX_NAME
    with suppress(OSError):
        return GENERATOR_TAG in path.read_bytes()
    return False


def check_index(folder: Path) -> None:
    """Raise if the folder has an index that this program did not write."""
    path = folder / INDEX_NAME
    if path.exists() and not has_index(folder):
        raise OutputError(f"{path} was not written by rpca-video; move it or choose another -o")


def update_index(folder: Path, rows: list[Row]) -> None:
    """List the rows of the folder's summary, those with the most events first."""
    path, summary = folder / INDEX_NAME, folder / SUMMARY_NAME
    with replacing(path) as draft:
        draft.touch()
        if path.exists() or summary.exists():  # A first index is as private as the summary.
            inherit_permissions(draft, path if path.exists() else summary)
        closed = closed_to(draft) | closed_to(folder)
        entries = [_entry(folder, row, closed) for row in rows]
        entries.sort(
            key=lambda entry: (
                -(entry.events or 0),
                1 if entry.activity is None else -entry.activity,
            )
        )
        render(INDEX_NAME, draft, entries=entries)


def _entry(folder: Path, row: Row, closed: int) -> Entry:
    """`closed` says who cannot read the index. It embeds no picture that is more private."""
    page, thumbnail = (Path(row["result"], name) for name in (PAGE_NAME, THUMBNAIL_NAME))
    shown = bool(row["result"]) and all((folder / file).is_file() for file in (page, thumbnail))
    paths = thumbnail, *thumbnail.parents
    embedded = shown and not any(closed_to(folder / path) & ~closed for path in paths)
    activity, frames, events = (
        float(row[column]) if row[column] else None
        for column in ("foreground_share", "frames", "events")
    )
    return Entry(
        row["input"].removeprefix("./"),
        row["message"],
        quote(os.fsencode(page.as_posix())) if shown else None,
        quote(os.fsencode(thumbnail.as_posix())) if shown else None,
        (folder / thumbnail).read_bytes() if embedded else None,
        activity,
        frames,
        events,
    )
