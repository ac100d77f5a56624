"""Jobs on worker processes of this machine.

`ProcessPoolExecutor` fails every pending job when one worker dies, and cannot stop a running
one. Here a worker has one job at a time and its own pipe, so a death costs that job alone.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from rpca_video.batch.attempt import attempt_within, lost
from rpca_video.batch.outcome import Outcome
from rpca_video.compute.memory import default_memory
from rpca_video.compute.threads import thread_count
from rpca_video.pipeline.job import Job
from rpca_video.progress import Progress

# A forked child would inherit the locks of BLAS's and FFmpeg's threads, but not the threads.
CONTEXT = multiprocessing.get_context("spawn")


def run_on_processes(jobs: list[Job], count: int, progress: Progress) -> Generator[Outcome]:
    """Yield outcomes as they come from up to `count` workers, which share cores and memory."""
    count = min(count, len(jobs))
    cores = max(1, thread_count() // count)
    memory = max(1, (jobs[0].settings.separation.max_memory or default_memory()) // count)
    waiting = deque(jobs)
    workers: list[_Worker] = []
    try:
        while waiting or any(worker.job for worker in workers):
            while waiting and len(workers) < count:
                workers.append(_Worker(cores, memory))
                workers[-1].begin(waiting.popleft())
            ready = wait([worker.pipe for worker in workers if worker.job])
            for worker in [worker for worker in workers if worker.pipe in ready]:
                try:
                    message = worker.pipe.recv()
                except (EOFError, OSError):
                    assert worker.job is not None
                    workers.remove(worker)
                    worker.stop()
                    yield lost(worker.job)
                    continue
                if isinstance(message, Outcome):
                    worker.begin(waiting.popleft() if waiting else None)
                    yield message
                elif count == 1:  # Several workers' frames would not fit on one bar.
                    progress(*message)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, cores: int, memory: int) -> None:
        self.job: Job | None = None
        self.pipe, far_end = CONTEXT.Pipe()
        self._process = CONTEXT.Process(target=_serve, args=(far_end, cores, memory), daemon=True)
        # Ctrl-C is the parent's to handle. A child keeps ignoring what its parent did.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        far_end.close()

    def begin(self, job: Job | None) -> None:
        self.job = job
        with suppress(OSError):  # A dead worker is noticed when its answer is read.
            self.pipe.send(job)

    def stop(self) -> None:
        self._process.kill()  # Results are made to survive this; the batch sweeps up after it.
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection, cores: int, memory: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it is not inherited.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending:
            pipe.send(message)

    with suppress(EOFError, ConnectionError):
        while job := pipe.recv():
            send(attempt_within(job, cores, memory, lambda *news: send(news)))


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
