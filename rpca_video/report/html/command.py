"""The command that gives a result, rebuilt from its report. A worker never sees the typed one."""

from __future__ import annotations

import shlex
from pathlib import Path

from rpca_video.options import DEFAULT_FOLDER, Settings
from rpca_video.report.document import Report, describe_options


def command_for(report: Report, folder: Path) -> str:
    """`folder` is the one that holds the result folder."""
    path = report["input"]["path"]
    words = ["rpca-video", "separate", f"./{path}" if path.startswith("-") else path]
    if folder != DEFAULT_FOLDER:
        words += ["-o", str(folder)]
    defaults = describe_options(Settings())
    for name, value in report["options"].items():
        if value == defaults[name] or name == "max_memory":  # That varies with --jobs.
            continue
        if name == "missing_value":
            name, value = "missing", f"value:{value}"
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)
