"""summary.csv as a file: its columns, and reading it after a spreadsheet has saved it."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import OutputError
from rpca_video.output.report import Json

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
COLUMNS = ("input", "result", "status", *MEASURES, "message", "events")
LEAST_COLUMNS = 4  # Of ours, in a header that is ours. A user may have deleted the others.
# A spreadsheet runs a cell that begins with one of these.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Row = dict[str, str]


class Table(NamedTuple):
    rows: list[Row]
    added_columns: list[str]  # The user's own.
    columns: Sequence[str] = COLUMNS  # Ours. Version 0.1 had no "events".

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, [*self.columns, *self.added_columns], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(self.rows)
        return text.getvalue().encode()


def read_table(folder: Path) -> Table:
    """Return the folder's summary, whatever its delimiter. Raise if it is another table."""
    path = folder / SUMMARY_NAME
    if not path.is_file():
        return Table([], [])
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        with suppress(csv.Error):
            for line in lines:  # A title may come first.
                header = [name.strip() for name in line]
                header = [name.lower() if name.lower() in COLUMNS else name for name in header]
                if "result" in header and len(set(header) & set(COLUMNS)) >= LEAST_COLUMNS:
                    added = [name for name in dict.fromkeys(header) if name not in ("", *COLUMNS)]
                    blank = dict.fromkeys([*COLUMNS, *added], "")
                    rows = [blank | dict(zip(header, cells, strict=False)) for cells in lines]
                    return Table(rows, added, COLUMNS if "events" in header else COLUMNS[:-1])
    raise OutputError(f"{path} was not written by rpca-video; move it or choose another -o")


def report_cells(report: Json) -> Row:
    cells = {name: _brief(report[part][key]) for name, (part, key) in MEASURES.items()}
    events = report.get("events")
    cells["events"] = "" if events is None else str(len(events))
    return cells | {"message": message_cell("; ".join(report["warnings"]))}


def message_cell(message: str) -> str:
    return as_text(f"'{message}" if message.startswith(FORMULA_STARTS) else message)


def path_cell(path: Path) -> str:
    """With "./" before it a name is still a path, but never a formula, a number or a date."""
    return as_text(str(path) if path.is_absolute() else f"./{path.as_posix()}")


def as_text(cell: str) -> str:
    """A file's name may be any bytes, and one that is not text would spoil the whole table."""
    return cell.encode(errors="backslashreplace").decode()


def _brief(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.7g}" if isinstance(value, float) else str(value)
