"""What to do about a result folder that is already there: skip, replace or refuse."""

from __future__ import annotations

from pathlib import Path

from rpca_video.errors import OutputError
from rpca_video.report.document import Report
from rpca_video.results.record import own_files, read_report, recorded_outputs


def finished_report(folder: Path, fingerprint: str) -> Report | None:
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
    whole = True
    for files, size in recorded_outputs(folder, report):
        if not all(file.exists() for file in files):
            whole = False
        elif sum(file.stat().st_size for file in files) != size:
            raise _refusal(folder, f"holds a result whose {files[0].name} was changed")
    return report if whole else None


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


def _refusal(folder: Path, finding: str) -> OutputError:
    return OutputError(f"{folder} {finding}; add --overwrite, or choose another -o")
