"""summary.csv: a row per input, kept across runs into the same folder."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Any

from rpca_video.batch.outcome import Outcome
from rpca_video.errors import OutputError
from rpca_video.results.staging import replacing

SUMMARY_NAME = "summary.csv"
# Column, and where in the report its value is.
MEASURES = {
    "frames": ("input", "frames"),
    "duration": ("input", "duration"),
    "width": ("input", "width"),
    "height": ("input", "height"),
    "damaged": ("input", "damaged"),
    "foreground_share": ("foreground", "share"),
    "rank": ("solver", "rank"),
    "snr_background": ("snr_db", "background"),
    "snr_foreground": ("snr_db", "foreground"),
    "seconds": ("timing", "total"),
}
COLUMNS = ("input", "result", "status", *MEASURES, "message")
# A spreadsheet runs a cell that begins with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_rows(folder: Path) -> list[dict[str, Any]]:
    """Return the rows of the folder's summary. Raise if that file is somebody else's."""
    path = folder / SUMMARY_NAME
    if not path.is_file():
        return []
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        reader = csv.DictReader(file)
        if tuple(reader.fieldnames or ()) != COLUMNS:
            raise OutputError(f"{path} was not written by rpca-video; move it or choose another -o")
        return list(reader)


def update_summary(folder: Path, outcomes: list[Outcome]) -> None:
    """Add or renew the rows of `outcomes`, in one step that a concurrent run cannot undo."""
    with replacing(folder / SUMMARY_NAME) as draft:
        fresh = [_row(folder, outcome) for outcome in outcomes]
        inputs = {row["input"] for row in fresh}
        results = {row["result"] for row in fresh} - {""}
        kept = [
            row
            for row in read_rows(folder)
            if row["input"] not in inputs and row["result"] not in results
        ]
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(sorted(kept + fresh, key=lambda row: row["input"]))


def _row(folder: Path, outcome: Outcome) -> dict[str, str]:
    row = {"input": _as_text(outcome.input), "result": "", "status": outcome.status}
    message = str(outcome.error)
    if outcome.report is not None and outcome.folder is not None:
        row["result"] = _as_text(outcome.folder.relative_to(folder))
        row |= {name: _brief(outcome.report[part][key]) for name, (part, key) in MEASURES.items()}
        message = "; ".join(outcome.report["warnings"])
    row["message"] = f"'{message}" if message.startswith(FORMULA_STARTS) else message
    # A file's name may be any bytes, and one that is not text would spoil the whole table.
    return {name: cell.encode(errors="backslashreplace").decode() for name, cell in row.items()}


def _brief(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _as_text(path: Path) -> str:
    """With "./" before it a name is still a path, but never a formula, a number or a date."""
    return str(path) if path.is_absolute() else f"./{path.as_posix()}"
