"""The process's signal handling and exit."""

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
    """Exit, without finalising the interpreter if a stream's reader thread is still running.

    A stream's reader thread cannot be cancelled while its source is silent. FFmpeg's timeout
    callback calls into Python meanwhile, which segfaults once the interpreter is finalised.
    """
    if any(thread.name == "rpca-video-feed" for thread in threading.enumerate()):
        for output in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):  # Its reader may have left.
                output.flush()
        os._exit(code)
    sys.exit(code)
