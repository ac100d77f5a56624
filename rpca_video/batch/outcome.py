"""Running one job without letting its failure end the batch, and its outcome."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from rpca_video.compute.limits import share_memory
from rpca_video.compute.threads import limit_threads
from rpca_video.errors import DAMAGED_EXIT_CODE, RpcaVideoError, about, explain
from rpca_video.frames import Progress, no_progress
from rpca_video.output.report import Json
from rpca_video.pipeline.job import Job


@dataclass(frozen=True)
class Outcome:
    input: Path
    folder: Path | None
    status: Literal["done", "skipped", "failed"]
    report: Json | None = None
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

    def describe(self) -> Json:
        """The input's line under --json: its report, if it has one, and its status."""
        report = self.report or {"input": {"path": self.input}}
        error = self.error and str(self.error)
        return {"status": self.status, "output": self.folder, "error": error, **report}


def attempt(job: Job, progress: Progress = no_progress) -> Outcome:
    """Run a job in this process. Any exception becomes a failed outcome."""
    # Imported here: a run that only hands out jobs, or skips them all, needs no compiler.
    from rpca_video.pipeline.produce import produce

    try:
        report, fresh = produce(job, progress)
    except Exception as error:  # Even a bug that one file brings out must not end a batch.
        return Outcome.failure(job.input, job.folder, explain(error))
    return Outcome(job.input, job.folder, "done" if fresh else "skipped", report)


def attempt_within(job: Job, cores: int, memory: int, progress: Progress = no_progress) -> Outcome:
    """Attempt a job in a worker, on its share of the machine's cores and bytes."""
    limit_threads(cores)
    if job.settings.separation.max_memory is None:  # A guide for the method, and no hard limit.
        share_memory(memory)
        return attempt(job, progress)
    separation = replace(job.settings.separation, max_memory=memory)
    return attempt(replace(job, settings=replace(job.settings, separation=separation)), progress)


def worker_died(job: Job) -> Outcome:
    """The outcome of a job whose worker died."""
    error = RpcaVideoError(
        "its worker was killed, perhaps for lack of memory; run again, with fewer --jobs or a "
        "lower --max-memory"
    )
    return Outcome.failure(job.input, job.folder, error)
