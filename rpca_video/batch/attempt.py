"""Running one job so that its failure stays its own."""

from __future__ import annotations

from dataclasses import replace

from rpca_video.batch.outcome import Outcome
from rpca_video.compute.memory import share_memory
from rpca_video.compute.threads import limit_threads
from rpca_video.errors import RpcaVideoError, explain
from rpca_video.pipeline.job import Job
from rpca_video.progress import Progress, no_progress


def attempt(job: Job, progress: Progress = no_progress) -> Outcome:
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


def lost(job: Job) -> Outcome:
    """The outcome of a job whose worker died."""
    error = RpcaVideoError(
        "its worker was killed, perhaps for lack of memory; run again, with fewer --jobs or a "
        "lower --max-memory"
    )
    return Outcome.failure(job.input, job.folder, error)
