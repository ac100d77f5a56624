"""Renewing summary.csv and index.html from the results on disk.

Only what no result records is taken from the earlier summary: the failures, how each input was
last named and what became of it, and the user's own columns.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from rpca_video.batch.outcome import Outcome
from rpca_video.errors import OutputError
from rpca_video.output.html.index import has_index, update_index
from rpca_video.output.permissions import inherit_permissions
from rpca_video.output.record import read_report
from rpca_video.output.report import Json
from rpca_video.output.staging import InUseError, replacing
from rpca_video.output.summary_table import (
    COLUMNS,
    SUMMARY_NAME,
    Row,
    Table,
    as_text,
    message_cell,
    path_cell,
    read_table,
    report_cells,
)
from rpca_video.video import is_hidden_or_system

GOOD_STATUSES = ("done", "skipped")


def renew_summary(
    root: Path, outcomes: Sequence[Outcome], warn: Callable[[str], None], *, index: bool = False
) -> None:
    """Renew the summary, and the index if it is wanted or there, under one lock."""
    path = root / SUMMARY_NAME
    try:
        with replacing(path) as draft:
            earlier = read_table(root)
            table = Table(_rows(root, outcomes, earlier), earlier.added_columns)
            if path.is_file() and _loses_edits(path, earlier, table):
                copy = _keep_copy(path)
                warn(f"{path} was edited, and is written anew; your version is kept as {copy}")
            draft.write_bytes(table.to_bytes())
            if index or has_index(root):
                update_index(root, table.rows)
    except InUseError as error:  # Windows, while a spreadsheet shows it. No result is lost.
        warn(str(error))


def summaries_listing(results: Sequence[Path]) -> set[Path]:
    """Return the folders whose summary lists one of these results, or lies beside it."""
    places = {result.parent.resolve() / result.name for result in results}
    parents = {place.parent for place in places}
    folders = set()
    for folder in {folder for place in places for folder in place.parents}:
        with suppress(OutputError, OSError):  # Not a summary that this program wrote.
            listed = {folder / row["result"] for row in read_table(folder).rows}
            if listed and (folder in parents or listed & places):
                folders.add(folder)
    return folders


def _rows(root: Path, outcomes: Sequence[Outcome], earlier: Table) -> list[Row]:
    before = {row["result"]: row for row in earlier.rows if row["result"]}
    base = root.resolve()
    now = {
        place.relative_to(base): outcome
        for outcome in outcomes
        if outcome.folder and (place := _place(root, outcome.folder)).is_relative_to(base)
    }
    rows: dict[str, Row] = {}
    inputs: list[Path] = []
    for name, report in find_results(root, [*now, *map(Path, before)]):
        result, outcome = path_cell(name), now.get(name)
        with suppress(KeyError, TypeError):  # A report that was edited out of shape.
            row = {"input": path_cell(Path(report["input"]["path"])), "status": "done"}
            row |= before.get(result, {}) | {"result": result} | report_cells(report)
            if outcome and outcome.report:
                row |= {"input": path_cell(outcome.input), "status": outcome.status}
            elif row["status"] not in GOOD_STATUSES:
                row["status"] = "done"
            inputs.append(Path(os.path.normpath((root / name).resolve() / report["origin"])))
            rows[result] = row
    failures = _failures(outcomes, earlier, inputs)
    return sorted([*rows.values(), *failures], key=lambda row: (row["input"], row["result"]))


def _place(root: Path, result: Path) -> Path:
    """Return a result's full path without following a link that is the result or below `root`."""
    if result.is_relative_to(root):
        return root.resolve() / result.relative_to(root)
    return result.parent.resolve() / result.name


def _failures(outcomes: Sequence[Outcome], earlier: Table, succeeded: list[Path]) -> list[Row]:
    """Return a row for each input that has failed and has no result, whatever path named it."""
    failed = {Path(os.path.realpath(each.input)): each for each in outcomes if each.error}
    inputs = {as_text(place.as_posix()): place for place in (*failed, *succeeded)}
    rows: dict[Path, Row] = {}
    for row in earlier.rows:
        # A name that was saved in another encoding would never be matched and cleared.
        if row["status"] == "failed" and "\N{REPLACEMENT CHARACTER}" not in row["input"]:
            place = _locate(row["input"], inputs)
            rows[place] = {name: row[name] for name in ("input", "message", *earlier.added_columns)}
    for place, outcome in failed.items():
        cells = {"input": path_cell(outcome.input), "message": message_cell(str(outcome.error))}
        rows[place] = rows.get(place, {}) | cells
    blank = dict.fromkeys(COLUMNS, "") | {"status": "failed"}
    return [blank | rows[place] for place in rows.keys() - set(succeeded)]


def _locate(cell: str, inputs: dict[str, Path]) -> Path:
    """Return the file that a cell names, although it may be relative to another folder."""
    if not os.path.lexists(cell):
        ending = "/" + "/".join(part for part in Path(cell).parts if part not in ("..", "/"))
        for name, place in inputs.items():
            if name.endswith(ending):
                return place
    return Path(os.path.realpath(cell))


def _loses_edits(path: Path, earlier: Table, table: Table) -> bool:
    """Tell whether the file may hold something of the user's that the new table lacks."""
    if path.read_bytes() != earlier.to_bytes():
        return True  # Another program saved it, and not all that it wrote need have been read.
    renewed = {row["result"] or row["input"]: row for row in table.rows}
    for row in earlier.rows:
        new = renewed.get(row["result"] or row["input"])
        if row["status"] not in (*GOOD_STATUSES, "failed"):
            return True
        if new is None and any(row[name] for name in earlier.added_columns):
            return True
        same_result = new and row["result"] and row["seconds"] == new["seconds"]
        ours = set(earlier.columns) - {"input", "result", "status"}
        if new and same_result and any(row[name] != new[name] for name in ours):
            return True
    return False


def _keep_copy(path: Path) -> Path:
    content = path.read_bytes()
    for number in count(1):
        copy = path.with_stem(f"{path.stem}-edited-{number}")
        if not os.path.lexists(copy):
            with replacing(copy) as staged:
                staged.touch()
                inherit_permissions(staged, path)
                staged.write_bytes(content)
        if copy.is_file() and copy.read_bytes() == content:
            break
    return copy


def find_results(root: Path, expected: Iterable[Path]) -> Iterator[tuple[Path, Json]]:
    """Yield each result's path below `root`, and its report.

    `root` may be a home folder, so the search enters only subfolders that lead to an expected
    result, or that hold nothing but folders, as the mirror of an input tree does.
    """
    known = {folder for name in expected for folder in (name, *name.parents)}

    def search(branch: Path) -> Iterator[tuple[Path, Json]]:
        for entry in (root / branch).iterdir():
            name = branch / entry.name
            with suppress(OSError):  # Another user's folder, or one that has just gone.
                if not entry.is_dir() or (is_hidden_or_system(entry) and name not in known):
                    continue
                if report := read_report(entry):
                    yield name, report
                elif name in known or _is_branch(entry):
                    yield from search(name)

    return search(Path())


def _is_branch(folder: Path) -> bool:
    allowed = (each.is_dir() or is_hidden_or_system(each) for each in folder.iterdir())
    return not folder.is_symlink() and all(allowed)
