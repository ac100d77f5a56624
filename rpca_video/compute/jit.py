"""The one way in which kernels are compiled.

Kernels are serial and release the GIL; `threads` maps them over blocks. Numba's own `parallel`
aborts when two threads enter it and fights OpenBLAS's threads. Numba's cache does not notice
changes in other files, so a kernel calls only kernels of its own file.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

# What vectorised sums and fused multiply-adds need. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
COMPILE_NOTICE = "compiling for this machine and frame size; this takes some seconds, but only once"


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Numba sends this event only when its cache has no answer."""

    def __init__(self, react: Callable[[], object]) -> None:
        self._react = react

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].__module__.startswith("rpca_video"):
            self._react()

    def on_end(self, ended: event.Event) -> None:
        pass


def when_compiling(react: Callable[[], object]) -> AbstractContextManager[object]:
    """Within this context, call `react` before each kernel that has to be compiled."""
    return cast(
        "AbstractContextManager[object]",
        event.install_listener("numba:compile", _CompileListener(react)),
    )


event.register(
    "numba:compile", _CompileListener(partial(logging.getLogger(__name__).info, COMPILE_NOTICE))
)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, made quick to load from and safe for several processes to save to."""

    def load_overload(self, signature: object, context: Any) -> object:
        """Numba's own method first sets up the whole compiler, which takes half a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: object, code: object) -> None:
        """Without the lock, two signatures of a kernel could be given one file."""
        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock")):  # A full disk.
            super().save_overload(signature, code)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first call, and keep the result on disk where that is possible."""
    return _compile(function, nogil=True)


def brief_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that keeps the GIL, since handing that over takes longer than its work.

    It stands in for a row of NumPy calls on short arrays, each of which would hand it over.
    """
    return _compile(function, nogil=False)


def _compile(function: Callable[P, R], *, nogil: bool) -> Callable[P, R]:
    compiled = numba.njit(
        function, nogil=nogil, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )
    with suppress(RuntimeError):  # A read-only install with no writable cache folder.
        compiled._cache = _Cache(function)
    return cast("Callable[P, R]", compiled)
