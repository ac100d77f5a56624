"""Running again: whether to skip, replace or refuse a result folder."""

from __future__ import annotations

from pathlib import Path

from rpca_video.errors import OutputError
from rpca_video.output.record import (
    REPORT_NAME,
    RecordedOutput,
    dates_checksum,
    file_checksum,
    own_files,
    read_report,
    recorded_outputs,
    report_checksum,
)
from rpca_video.output.report import Json


def finished_report(folder: Path, fingerprint: str) -> Json | None:
    """Return the report of the result in `folder` if it is whole and has this fingerprint.

    Return None if the folder is free, or if the same result only lacks some files. Raise if
    writing there would replace something else.
    """
    report = read_report(folder)
    if report is None:
        if folder.is_dir() and any(folder.iterdir()):
            raise _refusal(folder, "holds other files")
        return None
    if report["fingerprint"] != fingerprint:
        raise _refusal(folder, "holds a result of another input or other options")
    outputs = list(recorded_outputs(folder, report))
    if all(file.is_file() for output in outputs for file in output.files):
        for output in outputs:
            if output.stamp != dates_checksum(output.files):
                _require_unedited(folder, output)
        return report
    # Making it again replaces every file, so each is checked for edits.
    if "crc32" not in report:
        raise _refusal(folder, "holds a result that lacks files, and is too old to check for edits")
    if report["crc32"] != report_checksum(report) or (folder / REPORT_NAME).is_symlink():
        raise _changed(folder, folder / REPORT_NAME)
    for output in outputs:
        for path in (output.path, *output.files):
            if path.is_symlink():
                raise _changed(folder, path)
        _require_unedited(folder, output)
    return None


def protect_inputs(folder: Path, clip: Path, inputs: list[Path]) -> None:
    """Raise if replacing the result in `folder` would move `clip` or lose one of `inputs`."""
    folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file, not a result folder; choose another -o")
    if clip.resolve().is_relative_to(folder):
        raise OutputError(f"the result would take the place of the input {clip}; choose another -o")
    inside = [path for path in inputs if path.resolve().is_relative_to(folder)]
    if inside:
        files = own_files(folder)
        replaced = {folder, *files, *(file.parent for file in files)}
        for path in inside:
            if path.resolve() in replaced:
                raise OutputError(f"the result would replace the input {path}; choose another -o")


def _require_unedited(folder: Path, output: RecordedOutput) -> None:
    for file, checksum in zip(output.files, output.checksums, strict=False):
        if file.exists() and not (file.is_file() and file_checksum(file) == checksum):
            raise _changed(folder, file)
    if not output.checksums and sum(file.stat().st_size for file in output.files) != output.size:
        raise _changed(folder, output.path)


def _changed(folder: Path, path: Path) -> OutputError:
    return _refusal(folder, f"holds a result whose {path.relative_to(folder)} was changed")


def _refusal(folder: Path, finding: str) -> OutputError:
    return OutputError(f"{folder} {finding}; add --overwrite, or choose another -o")
