"""Interrupts, and the end of the process."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


@contextmanager
def interrupt_once() -> Iterator[None]:
    """Let the first Ctrl-C or SIGTERM raise KeyboardInterrupt, and ignore any after it.

    A second one would break off the clearing up. After the context all are ignored, as the
    process is ending.
    """
    # A shell starts background jobs with SIGINT ignored, and they must stay so.
    kinds = [k for k in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(k) != signal.SIG_IGN]
    armed = True

    def interrupt(*_: object) -> None:
        nonlocal armed
        if armed:
            armed = False
            raise KeyboardInterrupt

    def rearm(unraisable: sys.UnraisableHookArgs) -> None:
        """Python drops an exception that is raised in a finaliser or a C library's callback."""
        nonlocal armed
        if unraisable.exc_type is KeyboardInterrupt:
            armed = True
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = rearm
    for kind in kinds:
        signal.signal(kind, interrupt)
    try:
        yield
    finally:
        armed = False
        for kind in kinds:
            signal.signal(kind, signal.SIG_IGN)


def end_process(code: int) -> NoReturn:
    """Exit, but do not take the interpreter apart under a thread that is still running.

    Nothing can call a stream's thread back from a silent source, and while FFmpeg waits it asks
    Python for the time. Asking an interpreter that is gone is a segmentation fault.
    """
    if any(thread.name == "rpca-video-feed" for thread in threading.enumerate()):
        for output in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):  # Its reader may have left.
                output.flush()
        os._exit(code)
    sys.exit(code)
