"""A stream's files. They are written in place, as a recording must outlive its recorder."""

from __future__ import annotations

import os
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import count
from pathlib import Path
from threading import Event

from rpca_video.errors import writing_to
from rpca_video.frames import Frame
from rpca_video.objects.analysis import Analysis
from rpca_video.options import OutputOptions
from rpca_video.output.measures import Measures
from rpca_video.output.record import FRAMES_NAME
from rpca_video.output.report import NOTHING_WRITTEN, SegmentInfo
from rpca_video.output.staging import flush_to_disk
from rpca_video.output.writers import FrameTable, Outputs
from rpca_video.steps import Step, Summary
from rpca_video.video import Source
from rpca_video.video.paths import frame_name

FLUSH_SECONDS = 1.0  # With the muxer's one-second fragments, a power cut costs about two seconds.
MOST_CLOSING = 2  # Segments whose encoders may still be finishing. Each holds frames.


def new_folder(parent: Path, label: str) -> Path:
    """Make a folder that no recording has had, even one that starts in the same second."""
    name = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    with writing_to(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            folder = parent / (name if number == 1 else f"{name}-{number}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
        flush_directory(parent)
    return folder


@dataclass
class _OpenSegment:
    """One set of files. Its videos begin at time 0; its table keeps the stream's times."""

    start: Fraction
    outputs: Outputs
    table: FrameTable
    flusher: Flusher
    files: ExitStack


class Recording:
    """Closing a segment and waiting for the disk happen on threads of their own."""

    def __init__(
        self,
        folder: Path,
        source: Source,
        options: OutputOptions,
        segment: float | None,
        summary: Callable[[], Summary],
        analysis: Analysis | None = None,
    ) -> None:
        self.segments: list[SegmentInfo] = []
        self.written = NOTHING_WRITTEN
        self._folder, self._source, self._options = folder, source, options
        self._summary, self._analysis = summary, analysis
        self._length = Fraction(str(segment)) if segment else None  # As typed: 0.1 is a tenth.
        self._segment: _OpenSegment | None = None
        self._closing: deque[Future[None]] = deque()
        self._closed = Event()
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="rpca-video-recording")
        self._flushing = self._threads.submit(self._keep_flushing)

    def write(self, step: Step, measures: Measures) -> None:
        frame, segment, length = step.frame, self._segment, self._length
        with writing_to(self._folder):
            if segment is None or (length and frame.time // length > segment.start // length):
                self._end_segment()
                segment = self._segment = self._begin_segment(frame.time)
            local = Frame(frame.index, frame.time - segment.start, lambda: frame.pixels)
            segment.outputs.write(replace(step, frame=local))
            segment.table.add(step, measures)
            self.segments[-1].frames += 1
            while self._closing and (self._closing[0].done() or len(self._closing) > MOST_CLOSING):
                self._closing.popleft().result()
            if self._flushing.done():
                self._flushing.result()

    def close(self) -> None:
        with writing_to(self._folder), self._threads:
            self._closed.set()
            self._end_segment()
            for work in (*self._closing, self._flushing):
                work.result()

    def _begin_segment(self, start: Fraction) -> _OpenSegment:
        folder = self._folder
        if self._length:
            folder /= f"{len(self.segments) + 1:06}"
            folder.mkdir()
        with ExitStack() as files:
            table = (folder / FRAMES_NAME).open("w", buffering=1, newline="", encoding="utf-8")
            rows = FrameTable(files.enter_context(table))
            outputs = files.enter_context(
                Outputs(folder, self._source, self._options, self._analysis)
            )
            self.written = outputs.written
            place = folder.relative_to(self._folder)
            self.segments.append(SegmentInfo(place, start))
            return _OpenSegment(start, outputs, rows, Flusher(folder), files.pop_all())

    def _end_segment(self) -> None:
        segment, self._segment = self._segment, None
        if segment is not None:
            self._closing.append(self._threads.submit(self._finish, segment, self._summary()))

    def _finish(self, segment: _OpenSegment, summary: Summary) -> None:
        with segment.files:
            segment.outputs.close()  # Before the plate: on a full disk the videos matter more.
            segment.outputs.finish(summary)
        segment.flusher.flush()

    def _keep_flushing(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS):
            if segment := self._segment:
                segment.flusher.flush()
                flush_directory(self._folder)


class Flusher:
    """Flushes a folder of outputs again and again, but each of its numbered frames only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._flushed: Counter[Path] = Counter()

    def flush(self) -> None:
        for entry in self._folder.iterdir():
            if entry.is_dir():
                self._flush_frames(entry)
            elif os.access(entry, os.W_OK):  # Another program's file must not end a recording.
                flush_to_disk(entry)
        flush_directory(self._folder)

    def _flush_frames(self, folder: Path) -> None:
        """The newest frame may still be growing, so the next flush begins with it."""
        number = max(1, self._flushed[folder])
        while (frame := folder / frame_name(number)).exists():
            flush_to_disk(frame)
            self._flushed[folder], number = number, number + 1
        flush_directory(folder)


def flush_directory(folder: Path) -> None:
    """A new file's name is part of its folder. Windows cannot open one, and does not need to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
