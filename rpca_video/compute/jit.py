"""The decorators that compile Numba kernels, and their disk cache.

Kernels are serial and release the GIL; `threads` maps them over blocks. Numba's own `parallel`
aborts when two threads enter it and fights OpenBLAS's threads. Numba's cache notices changes
only in a kernel's own file, so it is also told of the kernels and constants that the file imports.

Only `numba.njit` is needed. Each use of Numba's internals tolerates their absence.
"""

from __future__ import annotations

import hashlib
import logging
import sys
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
_digests: dict[str, bytes] = {}  # Of the modules that have kernels.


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


def register_source(module: str) -> bytes:
    """Note that kernels may be built from this module; return a digest of what it gives them."""
    if module not in _digests:
        names = vars(sys.modules[module])
        digest = hashlib.sha256(names["__loader__"].get_data(names["__file__"]))
        for name, value in names.items():
            if name.isupper() and isinstance(value, int | float):
                digest.update(repr(value).encode())
            digest.update(_digests.get(getattr(value, "__module__", ""), b""))
        _digests[module] = digest.digest()
    return _digests[module]


def _compile(function: Callable[P, R], *, nogil: bool) -> Callable[P, R]:
    compiled = numba.njit(
        function, nogil=nogil, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    with suppress(RuntimeError, AttributeError):  # The first: no cache folder is writable.
        compiled.enable_caching()
        compiled._cache = _KernelCache(compiled._cache)
    with suppress(AttributeError):
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, register_source(function.__module__)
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
