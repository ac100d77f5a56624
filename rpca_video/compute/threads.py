"""The process's one level of parallelism: serial work mapped over a pool of threads.

Thread counts come first, then the parallel maps, background calls, and the limits that keep the
thread pools of BLAS and OpenCV out of the way.
"""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import pairwise, repeat
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

from rpca_video.compute import limits

T = TypeVar("T")
R = TypeVar("R")

BANDS_PER_CORE = 4  # Rows differ in cost, so a core that is done early takes another band.
# Each holds pictures of its own, and one decoder and one encoder cannot keep more of them busy.
MOST_PICTURE_THREADS = 6
SPARE_RESULTS = 2  # Made ahead, so that no thread waits for the consumer.
BATCH_PIXELS, MAX_BATCH = 1_000_000, 16  # Enough work to spread the cost of waking a thread.
BYTES_PER_BAND = 2_000_000  # A pass over fewer takes about as long as waking a thread.
PIXELS_PER_CODEC_THREAD = 100_000  # With fewer, waking a thread costs more than it saves.
MOST_CODEC_THREADS = 4  # Each holds frames of its own, and several codecs run at once.
BACKGROUND_THREAD = "rpca-video-refresh"

_limit: int | None = None
_local = threading.local()
_cpu_quota = cache(limits.cpu_quota)


def thread_count() -> int:
    """Return how many cores this process may keep busy."""
    if getattr(_local, "serial", False):
        return 1
    if _limit is not None:
        return _limit
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(visible or 1, _cpu_quota()))


def picture_threads() -> int:
    """Return how many threads work on whole pictures at a time."""
    return min(thread_count(), MOST_PICTURE_THREADS)


def batch_size(width: int, height: int) -> int:
    """Return how many frames of this size to hand to another thread at a time."""
    return min(max(BATCH_PIXELS // (width * height), 1), MAX_BATCH)


def codec_threads(width: int, height: int) -> int:
    """Return how many threads a decoder or an encoder gains from."""
    return min(thread_count(), 1 + width * height // PIXELS_PER_CODEC_THREAD, MOST_CODEC_THREADS)


def limit_threads(count: int | None) -> int | None:
    """Keep this process to `count` cores, or None for all that it has. Return the earlier limit."""
    global _limit
    earlier, _limit = _limit, count
    return earlier


def parallel_map(
    function: Callable[[T], R], items: Iterable[T], threads: int | None = None
) -> list[R]:
    """Apply `function` to the items on a pool, by default that of the picture threads."""
    if thread_count() == 1:
        return [function(item) for item in items]
    return list(_pool(threads or picture_threads(), os.getpid()).map(function, items))


def map_rows(function: Callable[[int, int], R], height: int) -> list[R]:
    """Call `function(top, bottom)` on bands that share a picture's rows among the cores."""
    bands = min(BANDS_PER_CORE * picture_threads(), height)
    edges = [height * band // bands for band in range(bands + 1)]
    return parallel_map(lambda band: function(edges[band], edges[band + 1]), range(bands))


def map_large(function: Callable[[int, int], object], height: int, size: int) -> None:
    """Like `map_rows` for one quick pass over `size` bytes, which must be many to be shared.

    The calling thread does its part, and takes back the bands that no other has started.
    """
    if size < BYTES_PER_BAND:
        function(0, height)
        return
    count = min(picture_threads(), 1 + size // BYTES_PER_BAND)
    first, *others = pairwise(height * band // count for band in range(count + 1))
    futures = [_pool(picture_threads(), os.getpid()).submit(function, *band) for band in others]
    function(*first)
    for future, band in zip(futures, others, strict=True):
        function(*band) if future.cancel() else future.result()


def map_ahead(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `parallel_map`, but lazy: it works only a few items ahead of the consumer."""
    if thread_count() == 1:
        yield from map(function, items)
        return
    pool = _pool(picture_threads(), os.getpid())
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > picture_threads() + SPARE_RESULTS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def _make_thread_serial() -> None:
    """Make `thread_count` 1 on the calling thread, so that parallel maps do not nest."""
    _local.serial = True


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(size, "rpca-video", _make_thread_serial)


class BackgroundCall(Generic[R]):
    """A call on a thread of its own, which leaves the other cores free.

    A fork or a copy waits for it to end, as it would inherit the thread's locks but not the thread.
    """

    def __init__(self, call: Callable[[], R]) -> None:
        self._outcome: R | BaseException
        self._thread: threading.Thread | None = threading.Thread(
            target=self._run, args=[call], name=BACKGROUND_THREAD
        )
        self._thread.start()

    def __getstate__(self) -> dict[str, object]:
        return {"_thread": None, "_outcome": self.result()}

    def done(self) -> bool:
        return hasattr(self, "_outcome")

    def result(self) -> R:
        if self._thread is not None:
            self._thread.join()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome

    def _run(self, call: Callable[[], R]) -> None:
        _make_thread_serial()
        try:
            self._outcome = call()
        except BaseException as error:
            self._outcome = error


def _finish_background_calls() -> None:
    for thread in threading.enumerate():
        if thread.name == BACKGROUND_THREAD and thread is not threading.current_thread():
            thread.join()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(before=_finish_background_calls)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Unlike threadpoolctl's own limit, this may be lifted by another thread than set it."""

    def set_counts(counts: Iterable[int]) -> None:
        for library, count in zip(_blas().lib_controllers, counts, strict=False):
            library.set_num_threads(count)
        with _blas().limit():  # Until such a block ends, threadpoolctl ignores other threads.
            pass

    counts = [library.num_threads for library in _blas().lib_controllers]
    set_counts(repeat(1))
    try:
        yield
    finally:
        set_counts(counts)


@contextmanager
def _one_opencv_thread() -> Iterator[None]:
    import cv2  # The matrix solvers do without it.

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


class _SharedLimit:
    """A library's thread count is the whole process's, so the last thread to leave restores it."""

    def __init__(self, impose: Callable[[], AbstractContextManager[object]]) -> None:
        self._impose = impose
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(self._impose())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


# Both libraries have pools of their own, which spin beside ours and the codecs'.
serial_blas = _SharedLimit(_one_blas_thread)
serial_opencv = _SharedLimit(_one_opencv_thread)


def parallel_blas() -> AbstractContextManager[object]:
    """Within `serial_blas`, lend BLAS our cores for a long call while the pool is idle."""
    limit: AbstractContextManager[object] = _blas().limit(limits=thread_count())
    return limit
