"""The one way in which kernels are compiled.

Kernels are serial and release the GIL; `threads` maps them over blocks. Numba's own `parallel`
aborts when two threads enter it and fights OpenBLAS's threads. Numba's cache does not notice
changes in other files, so a kernel calls only kernels of its own file.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

P = ParamSpec("P")
R = TypeVar("R")

# What vectorised sums and fused multiply-adds need. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Logs why there is a pause. Numba sends this event only when its cache has no answer."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].__module__.startswith("rpca_video"):
            logging.getLogger(__name__).info(
                "compiling for this machine; that takes some seconds, but only the first time"
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without setting up the compiler, which takes half a second."""

    def load_overload(self, signature: object, context: Any) -> object:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
        compiled._cache = _QuickCache(function)
    return cast("Callable[P, R]", compiled)
