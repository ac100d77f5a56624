"""Runs the user's command at each event, beside the stream.

The command line goes to the shell as it was typed. All that is known of the event, names
included, reaches it only on stdin.
"""

from __future__ import annotations

import math
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Lock

import psutil

from rpca_video.output.report import Json, to_json

TIMEOUT = 60.0  # Seconds after which a call is killed: enough to upload a clip.
TURN = 2.0  # Seconds that a call waits for the one before, so that quick ones keep their order.
GRACE = 5.0  # Seconds that calls may outlast the stream.
MOST_RUNNING = 16
POLL = 0.1  # Seconds between looks at the deadline.
STDERR = 2  # Where a call's output goes, since stdout holds results only.


class Hook:
    def __init__(self, command: str, warn: Callable[[str], None]) -> None:
        self.failures = 0
        self._command, self._warn = command, warn
        self._threads = ThreadPoolExecutor(MOST_RUNNING, thread_name_prefix="rpca-video-hook")
        self._lock, self._turn = Lock(), Event()
        self._turn.set()
        self._deadline, self._next = math.inf, 0
        self._early: dict[int, Json] = {}

    def call(self, place: int, message: Json) -> None:
        """Return at once. For any thread. Calls are made in the order of their places, from 0."""
        with self._lock:
            self._early[place] = message
            while ready := self._early.pop(self._next, None):
                turn, self._turn, self._next = self._turn, Event(), self._next + 1
                self._threads.submit(self._run, ready, turn, self._turn)

    def close(self) -> None:
        self._deadline = time.monotonic() + GRACE
        self._threads.shutdown()

    def _run(self, message: Json, turn: Event, next_turn: Event) -> None:
        turn.wait()
        try:
            failure = self._attempt(to_json(message), next_turn)
        except OSError as error:
            failure = f"could not be started: {error.strerror}"
        next_turn.set()
        if failure:
            with self._lock:
                self.failures += 1
            self._warn(
                f"--on-event at the {message['state']} of event {message['event']} {failure}"
            )

    def _attempt(self, line: str, next_turn: Event) -> str | None:
        """Return what went wrong, if anything did."""
        began = time.monotonic()
        if began > self._deadline:
            return "was not run, as earlier calls outlasted the stream"
        # In a session of its own, or Ctrl-C would end it with the stream.
        process = subprocess.Popen(
            self._command, shell=True, stdin=subprocess.PIPE, stdout=STDERR, start_new_session=True
        )
        unsent: bytes | None = f"{line}\n".encode()
        while (now := time.monotonic()) < min(began + TIMEOUT, self._deadline):
            if now - began > TURN:
                next_turn.set()
            try:
                process.communicate(unsent, POLL)
            except subprocess.TimeoutExpired:
                unsent = None
            else:
                return f"failed with exit code {process.returncode}" if process.returncode else None
        _kill_with_children(process)
        return f"hung, and was killed after {now - began:.0f} s"


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        shell = psutil.Process(process.pid)
        for each in (shell, *shell.children(recursive=True)):
            with suppress(psutil.Error):
                each.kill()
    process.wait()
