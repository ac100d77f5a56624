"""What a result folder's report says about the folder: whose result it is, and its files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from rpca_video.report.document import Report, to_json
from rpca_video.video.paths import frame_name

REPORT_NAME = "report.json"
FRAMES_NAME = "frames.csv"
PAGE_NAME = "report.html"
THUMBNAIL_NAME = "thumbnail.jpg"


def write_report(path: Path, report: Report) -> None:
    path.write_text(to_json(report, indent=2) + "\n", encoding="utf-8")


def read_report(folder: Path) -> Report | None:
    """Return the report in `folder`, or None if it has none that this tool wrote."""
    try:
        report = json.loads((folder / REPORT_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    ours = isinstance(report, dict) and {"format_version", "fingerprint", "files"} <= set(report)
    return report if ours else None


def list_files(folder: Path) -> dict[str, dict[str, int]]:
    """Describe a fresh result: the size of each file, and of each folder of numbered frames."""
    files = {}
    for entry in sorted(folder.iterdir()):
        parts = list(entry.iterdir()) if entry.is_dir() else [entry]
        files[entry.name] = {"bytes": sum(part.stat().st_size for part in parts)}
        if entry.is_dir():
            files[entry.name]["frames"] = len(parts)
    return files


def recorded_outputs(folder: Path, report: Report) -> Iterator[tuple[list[Path], int]]:
    """Yield the files that were written for each output, with their size together."""
    for name, record in report["files"].items():
        path = folder / Path(name).name  # An edited report cannot point outside its folder.
        if "frames" in record:
            numbers = range(1, record["frames"] + 1)
            yield [path / frame_name(number) for number in numbers], record["bytes"]
        else:
            yield [path], record["bytes"]


def own_files(folder: Path) -> list[Path]:
    """Return the files in `folder` that this tool wrote, the report last."""
    report = read_report(folder)
    if report is None:
        return []
    outputs = [file for files, _ in recorded_outputs(folder, report) for file in files]
    return [*outputs, folder / REPORT_NAME]
