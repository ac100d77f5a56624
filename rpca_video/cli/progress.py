"""Progress bars, on stderr and only if that is a terminal."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from tqdm import tqdm

if TYPE_CHECKING:
    from rpca_video.live.meter import Status

# Seconds before a bar appears: quick work does not flicker.
DELAY = 0.5


class _LogHandler(logging.Handler):
    """While it is open, shows each of the library's log lines once, above any bars."""

    def __init__(self, *, quiet: bool) -> None:
        super().__init__()
        self._shown: set[str] = set()
        self._logger = logging.getLogger("rpca_video")
        if not quiet and sys.stderr.isatty():
            self._logger.setLevel(logging.INFO)
            self._logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.msg not in self._shown:
            self._shown.add(record.msg)
            tqdm.write(record.getMessage(), sys.stderr)

    def close(self) -> None:
        self._logger.removeHandler(self)
        super().close()


class Bars:
    """A bar for the stage in hand, below one for the inputs if there are several."""

    def __init__(self, inputs: int, *, quiet: bool) -> None:
        self._disable = True if quiet else None  # None asks whether stderr is a terminal.
        self._inputs = self._open("inputs", inputs) if inputs > 1 else None
        self._stage: tqdm[NoReturn] | None = None
        self._name = ""
        self._log_handler = _LogHandler(quiet=quiet)

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if self._stage is None or stage != self._name:
            self._end_stage()
            self._stage, self._name = self._open(stage, total), stage
        self._stage.total = total and max(total, done)  # A header's frame count is only a hint.
        self._stage.update(done - self._stage.n)

    @contextmanager
    def input_finished(self) -> Iterator[None]:
        """Count an input, and keep the bars off the screen while its lines are printed."""
        self._end_stage()
        if self._inputs is not None:
            self._inputs.clear()
        yield
        if self._inputs is not None:
            self._inputs.update()

    def close(self) -> None:
        self._log_handler.close()
        self._end_stage()
        if self._inputs is not None:
            self._inputs.close()

    def _open(self, name: str, total: int | None) -> tqdm[NoReturn]:
        return tqdm(
            desc=name, total=total, unit="", leave=False, delay=DELAY, disable=self._disable
        )

    def _end_stage(self) -> None:
        if self._stage is not None:
            self._stage.close()
            self._stage = None


class StatusLine:
    """How a stream is doing. It has no end, so it gets no bar."""

    def __init__(self, *, quiet: bool) -> None:
        disable = True if quiet else None
        self._log_handler = _LogHandler(quiet=quiet)
        self._line: tqdm[NoReturn] = tqdm(
            bar_format="{elapsed} {desc}", leave=False, delay=DELAY, disable=disable
        )

    def show(self, status: Callable[[], Status]) -> None:
        if self._line.update():  # True when it was time to draw.
            now = status()
            self._line.set_description_str(
                f"{now.frames} frames, {now.dropped} dropped, {now.fps:.1f} frames/s, "
                f"latency {now.latency_ms:.0f} ms"
            )

    def around(self, write: Callable[[str], None]) -> Callable[[str], None]:
        """Return `write` with the status kept off the screen while it prints."""

        def write_above(text: str) -> None:
            with tqdm.external_write_mode():
                write(text)

        return write_above

    def close(self) -> None:
        self._log_handler.close()
        self._line.close()
