"""Jobs on worker processes of this machine, or on a Dask cluster that sees the same paths."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from rpca_video.batch.outcome import Outcome, attempt_within, worker_died
from rpca_video.compute.limits import default_memory
from rpca_video.compute.threads import thread_count
from rpca_video.errors import OptionError, RpcaVideoError
from rpca_video.frames import Progress
from rpca_video.pipeline.job import Job

# A forked child would inherit the locks of BLAS's and FFmpeg's threads, but not the threads.
CONTEXT = multiprocessing.get_context("spawn")
PROGRESS_SECONDS = 0.1

# Seconds to wait for the scheduler: enough for a slow network, short enough for a typing error.
CONNECT_TIMEOUT = 10

_updates: Connection | None = None  # In a worker: where its progress goes.


def run_on_processes(jobs: list[Job], count: int, progress: Progress) -> Generator[Outcome]:
    """Yield outcomes as they come from up to `count` workers, which share cores and memory.

    A pool fails all its jobs when a worker dies, so each worker is a pool of its own.
    """
    count = min(count, len(jobs))
    cores = max(1, thread_count() // count)
    memory = max(1, (jobs[0].settings.separation.max_memory or default_memory()) // count)
    updates, sender = CONTEXT.Pipe(duplex=False)
    shown = sender if count == 1 else None  # Several workers' frames would not fit on one bar.
    waiting, others = deque(jobs), set(multiprocessing.active_children())
    running: dict[Future[Outcome], tuple[Job, ProcessPoolExecutor]] = {}

    def begin(worker: ProcessPoolExecutor | None) -> None:
        with suppress(BrokenExecutor):  # It died between two jobs.
            worker = worker or stack.enter_context(
                ProcessPoolExecutor(1, CONTEXT, _start_worker, (shown,))
            )
            with _interrupts_ignored():
                future = worker.submit(_attempt_here, waiting[0], cores, memory)
            running[future] = waiting.popleft(), worker

    with ExitStack() as stack:
        try:
            while waiting or running:
                while waiting and len(running) < count:
                    begin(None)
                finished = wait(running, PROGRESS_SECONDS, FIRST_COMPLETED).done
                while updates.poll():
                    progress(*updates.recv())
                for future in finished:
                    job, worker = running.pop(future)
                    if waiting:
                        begin(worker)
                    died = isinstance(future.exception(), BrokenExecutor)
                    yield worker_died(job) if died else future.result()
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()  # Results are made to survive this; the batch sweeps up after it.


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Ctrl-C is the parent's to handle. A new process keeps ignoring what its parent did."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _start_worker(updates: Connection | None) -> None:
    def die_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    global _updates
    _updates = updates
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it is not inherited.
    threading.Thread(target=die_with_parent, daemon=True).start()


def _attempt_here(job: Job, cores: int, memory: int) -> Outcome:
    return attempt_within(
        job, cores, memory, lambda *update: _updates.send(update) if _updates else None
    )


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
        # Dask blames every job that a dying worker held. Retried alone, only the cause fails.
        for job in (yield from run(jobs)):
            if (yield from run([job])):
                yield worker_died(job)


def _attempt_there(job: Job) -> Outcome:
    """Each thread of a Dask worker stands for one core, and gets its part of the memory."""
    from distributed import get_worker

    worker = get_worker()
    share = default_memory(worker.memory_manager.memory_limit) // worker.state.nthreads
    return attempt_within(job, 1, job.settings.separation.max_memory or share)
