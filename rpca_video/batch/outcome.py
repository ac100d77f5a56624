"""What became of one input."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rpca_video.errors import DAMAGED_EXIT_CODE, RpcaVideoError, about
from rpca_video.report.document import Report


@dataclass(frozen=True)
class Outcome:
    input: Path
    folder: Path | None
    status: Literal["done", "skipped", "failed"]
    report: Report | None = None
    error: RpcaVideoError | None = None

    @classmethod
    def failure(cls, path: Path, folder: Path | None, error: RpcaVideoError) -> Outcome:
        """Make sure that the message is one line that names the input."""
        message = about(path, " ".join(str(error).splitlines()))
        return cls(path, folder, "failed", error=type(error)(message))

    @property
    def damaged(self) -> bool:
        return self.report is not None and bool(self.report["input"]["damaged"])

    @property
    def exit_code(self) -> int:
        if self.error is not None:
            return self.error.exit_code
        return DAMAGED_EXIT_CODE if self.damaged else 0

    def describe(self) -> Report:
        """The input's line under --json: its report, if it has one, and its fate."""
        report = self.report or {"input": {"path": self.input}}
        error = self.error and str(self.error)
        return {"status": self.status, "output": self.folder, "error": error, **report}
