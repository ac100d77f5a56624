"""The one way in which kernels are compiled.

Kernels are serial and release the GIL; `threads` maps them over blocks. Numba's own `parallel`
aborts when two threads enter it and fights OpenBLAS's threads. Numba's cache does not notice
changes in other files, so a kernel calls only kernels of its own file.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba
from numba.core import event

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


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first call, and keep the result on disk where that is possible."""
    settings = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # A read-only install with no writable cache folder.
        compiled = numba.njit(**settings)(function)
    return cast("Callable[P, R]", compiled)
