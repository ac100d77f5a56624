"""Jobs on a Dask cluster whose workers see the same files under the same paths."""

from __future__ import annotations

import logging
from collections.abc import Generator
from dataclasses import replace

from rpca_video.batch.attempt import attempt_within, lost
from rpca_video.batch.outcome import Outcome
from rpca_video.compute.memory import default_memory
from rpca_video.errors import OptionError, RpcaVideoError
from rpca_video.pipeline.job import Job

# Seconds to wait for the scheduler: enough for a slow network, short enough for a typing error.
CONNECT_TIMEOUT = 10


def run_on_cluster(jobs: list[Job], address: str) -> Generator[Outcome]:
    """Yield outcomes as they come. Dask gives a lost worker's jobs to the others."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise OptionError("--scheduler needs Dask; install rpca-video[cluster]") from None

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Failures become outcomes.
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        message = f"no Dask scheduler answers at {address}; start one, or check the address"
        raise RpcaVideoError(message) from None

    def run(together: list[Job]) -> Generator[Outcome, None, list[Job]]:
        """Return the jobs that Dask gave up because workers kept dying under them."""
        suspects = []
        futures = client.map(_attempt_there, [job.absolute() for job in together], pure=False)
        pending = {future.key: job for future, job in zip(futures, together, strict=True)}
        for future in as_completed(futures, loop=client.loop):
            job = pending[future.key]
            try:
                yield replace(future.result(), input=job.input, folder=job.folder)
            except KilledWorker:
                suspects.append(job)
            except Exception as error:  # Whatever a worker or the scheduler reports.
                failure = RpcaVideoError(f"the cluster failed ({error}); mend it and run again")
                yield Outcome.failure(job.input, job.folder, failure)
            future.release()  # Or Dask would run it again when the worker that ran it is lost.
        return suspects

    with client:
        # Dask blames every job that a dying worker held. Alone, only the guilty one fails.
        for job in (yield from run(jobs)):
            if (yield from run([job])):
                yield lost(job)


def _attempt_there(job: Job) -> Outcome:
    """Each thread of a Dask worker stands for one core, and gets its part of the memory."""
    from distributed import get_worker

    worker = get_worker()
    share = default_memory(worker.memory_manager.memory_limit) // worker.state.nthreads
    return attempt_within(job, 1, job.settings.separation.max_memory or share)
