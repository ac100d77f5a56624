"""The decorators that compile Numba kernels, and their disk cache.

Kernels are serial and release the GIL; `threads` maps them over blocks. Numba's own `parallel`
aborts when two threads enter it and fights OpenBLAS's threads. Numba's cache does not notice
changes in other files, so a kernel calls only kernels of its own file.

Only `numba.njit` is needed. Numba's internals are used for speed and for notices alone, so each
use tolerates their absence.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from filelock import FileLock

P = ParamSpec("P")
R = TypeVar("R")

# What vectorised sums and fused multiply-adds need. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
COMPILE_NOTICE = "compiling for this machine and frame size; this takes some seconds, but only once"

_compile_callbacks: list[Callable[[], object]] = []


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first call, and keep the result on disk where that is possible."""
    return _compile(function, nogil=True)


def brief_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that keeps the GIL, since handing that over takes longer than its work.

    It stands in for a row of NumPy calls on short arrays, each of which would hand it over.
    """
    return _compile(function, nogil=False)


@contextmanager
def when_compiling(callback: Callable[[], object]) -> Iterator[None]:
    """Within this context, call `callback` before each kernel that the cache lacks."""
    _compile_callbacks.append(callback)
    try:
        yield
    finally:
        _compile_callbacks.remove(callback)


def _compile(function: Callable[P, R], *, nogil: bool) -> Callable[P, R]:
    compiled = numba.njit(
        function, nogil=nogil, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    with suppress(RuntimeError, AttributeError):  # The first: no cache folder is writable.
        compiled.enable_caching()
        compiled._cache = _KernelCache(compiled._cache)
    return cast("Callable[P, R]", compiled)


class _KernelCache:
    """Wraps Numba's cache of one kernel: quick to load, safe to share, and never a failure."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: object, context: object) -> object:
        code = self._load(signature, context)
        if code is None:
            logging.getLogger(__name__).info(COMPILE_NOTICE)
            for callback in list(_compile_callbacks):
                callback()
        return code

    def save_overload(self, signature: object, code: object) -> None:
        """Without the lock, two signatures of a kernel could be given one file."""
        with suppress(Exception), FileLock(Path(self._cache.cache_path, "kernels.lock")):
            self._cache.save_overload(signature, code)

    def _load(self, signature: object, context: object) -> object:
        with suppress(Exception):  # Skips setting up the compiler, which takes half a second.
            from numba.core.runtime import rtsys

            rtsys.initialize(context)
            return self._cache._load_overload(signature, context)
        with suppress(Exception):
            return self._cache.load_overload(signature, context)
        with suppress(Exception):  # A file is damaged. An empty index lets it be written anew.
            self._cache.flush()
        return None
