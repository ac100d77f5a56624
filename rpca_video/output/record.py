"""A result folder's record: its report, and the sizes and checksums of its files."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rpca_video.output.report import Json, to_json
from rpca_video.video.paths import frame_name

REPORT_NAME = "report.json"
FRAMES_NAME = "frames.csv"
CLIPS_NAME = "clips"
PAGE_NAME = "report.html"
THUMBNAIL_NAME = "thumbnail.jpg"
FRAME_COLUMNS = (
    "frame",
    "time",
    "foreground_share",
    "left",
    "top",
    "width",
    "height",
    "snr_background",
    "snr_foreground",
    "scene",
)
READ_BYTES = 2**18  # A piece of this size is still in the CPU's cache when it is summed.


class RecordedOutput(NamedTuple):
    """A file, or a folder of numbered frames or of clips, as it was written."""

    path: Path
    files: list[Path]
    size: int
    checksums: list[str]  # One for each file. Version 0.1 recorded none, and no stamp.
    stamp: str | None  # A checksum of the files' dates.


def write_report(path: Path, report: Json) -> None:
    path.write_text(to_json(report, indent=2) + "\n", encoding="utf-8")


def read_any_report(folder: Path) -> Json | None:
    """Return the report of the result or the recording in `folder`, if there is one."""
    try:
        report = json.loads((folder / REPORT_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    return report if isinstance(report, dict) and "format_version" in report else None


def read_report(folder: Path) -> Json | None:
    """Return the report in `folder`, or None if it has none that `separate` wrote."""
    report = read_any_report(folder)
    if not report or "fingerprint" not in report or not isinstance(report.get("files"), dict):
        return None
    records = report["files"].values()
    return report if all(isinstance(each, dict) and "bytes" in each for each in records) else None


def list_files(folder: Path) -> dict[str, Json]:
    """Describe each file, and each folder of numbered frames or of clips, of a fresh result."""
    records: dict[str, Json] = {}
    for entry in sorted(folder.iterdir()):
        contents: Json = {}
        if entry.is_dir():
            names = sorted(file.name for file in entry.iterdir())
            contents = {"names": names} if entry.name == CLIPS_NAME else {"frames": len(names)}
        files = _files(entry, contents)
        records[entry.name] = {
            "bytes": sum(file.stat().st_size for file in files),
            **contents,
            "crc32": " ".join(map(file_checksum, files)),
            "stamp": dates_checksum(files),
        }
    return records


def recorded_outputs(folder: Path, report: Json) -> Iterator[RecordedOutput]:
    for name, record in report["files"].items():
        path = folder / name
        if path.name == name != "..":  # An edited report cannot point outside its folder.
            checksums, size = record.get("crc32", "").split(), record["bytes"]
            yield RecordedOutput(path, _files(path, record), size, checksums, record.get("stamp"))


def own_files(folder: Path) -> list[Path]:
    """Return what replacing the result in `folder` removes, the report last.

    A link in the place of a frame folder stands for its frames, which are not in the result.
    """
    report = read_report(folder)
    if report is None:
        return []
    files = []
    for output in recorded_outputs(folder, report):
        files += [output.path] if output.path.is_symlink() else output.files
    return [*(file for file in files if file.is_symlink() or file.is_file()), folder / REPORT_NAME]


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return _checksum(iter(lambda: file.read(READ_BYTES), b""))


def report_checksum(report: Json) -> str:
    """Sum a report's content, apart from the key that holds this sum."""
    return _checksum([to_json(report | {"crc32": None}).encode()])


def dates_checksum(files: list[Path]) -> str:
    """Sum the files' dates. While these stay the same, the files need not be read."""
    statuses = (file.stat() for file in files)
    return _checksum(b"%d %d " % (each.st_mtime_ns, each.st_ctime_ns) for each in statuses)


def _files(path: Path, record: Json) -> list[Path]:
    if "names" in record:  # An edited report cannot point outside its folder.
        return [path / name for name in record["names"] if (path / name).name == name != ".."]
    if "frames" not in record:
        return [path]
    return [path / frame_name(number) for number in range(1, record["frames"] + 1)]


def _checksum(pieces: Iterable[bytes]) -> str:
    value = 0
    for piece in pieces:
        value = zlib.crc32(piece, value)
    return f"{value:08x}"
