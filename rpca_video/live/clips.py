"""A stream's clips, which are written only while something happens."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rpca_video.errors import writing_to
from rpca_video.live.footage import Footage
from rpca_video.live.recording import FLUSH_SECONDS, flush_directory
from rpca_video.objects.analysis import Analysis
from rpca_video.objects.events import Event
from rpca_video.options import Settings
from rpca_video.output.clips import FileClips, Span
from rpca_video.output.staging import flush_to_disk
from rpca_video.video.writers.clips import ClipWriter, PacketBuffer, suffix_for

# Told each event that has ended, with its clip, once that is whole. Called on another thread.
Finished = Callable[[Event, Path | None], None]


class LiveClips(ABC):
    """Finishing a clip and waiting for the disk happen on a thread of their own."""

    def __init__(self, folder: Path, settings: Settings, finished: Finished) -> None:
        self._folder, self._settings, self._finished = folder, settings, finished
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="rpca-video-clips")
        self._work: deque[Future[None]] = deque()

    @abstractmethod
    def note(self, event: Event, ended: bool) -> None: ...

    def advance(self, time: float) -> None:
        """Call after each frame. It raises what went wrong on the other thread."""
        while self._work and self._work[0].done():
            self._work.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        while self._work:
            self._work.popleft().result()

    def _span(self, event: Event) -> Span:
        return Span.of(event, self._settings.events.padding_seconds)

    def _later(self, work: Callable[[], None]) -> None:
        self._work.append(self._thread.submit(work))

    def _flush(self, path: Path) -> None:
        with writing_to(path), suppress(FileNotFoundError):  # It is made with its first packet.
            flush_to_disk(path)
            flush_directory(self._folder)


class PlayedFileClips(LiveClips):
    """Cut from the file as each event ends."""

    def __init__(self, folder: Path, settings: Settings, finished: Finished, path: Path) -> None:
        super().__init__(folder, settings, finished)
        self._clips = FileClips(folder, path, settings.reading, settings.output)

    def note(self, event: Event, ended: bool) -> None:
        if ended:
            self._later(partial(self._cut, event))

    def _cut(self, event: Event) -> None:
        span, path = self._span(event), None
        try:
            self._clips.cut([span])
            if path := self._clips.finished.get(span.name):
                self._flush(path)
        finally:
            self._finished(event, path)


@dataclass
class _OpenClip:
    event: Event
    ended: bool = False
    writer: ClipWriter | None = None
    files: list[Path] = field(default_factory=list)


class ReceivedClips(LiveClips):
    """Made of a source's packets, of which the last seconds are kept for the start of a clip."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        finished: Finished,
        footage: Footage,
        analysis: Analysis,
    ) -> None:
        super().__init__(folder, settings, finished)
        self._pieces, self._events = footage.pieces, analysis.events
        self._kept = analysis.reach + settings.events.padding_seconds
        self._buffer, self._flushed = PacketBuffer(), 0.0
        self._streams: list[Any] = []
        self._open: dict[int, _OpenClip] = {}
        with writing_to(folder):
            folder.mkdir()

    def note(self, event: Event, ended: bool) -> None:
        clip = self._open.setdefault(event.event, _OpenClip(event))
        clip.event, clip.ended = event, ended

    def advance(self, time: float) -> None:
        if current := self._events.current:
            self.note(current, False)
        self._take_pieces()
        self._write()
        self._buffer.forget(time - self._kept)
        if time - self._flushed >= FLUSH_SECONDS and not self._work:
            self._flushed = time
            for clip in self._open.values():
                if clip.writer:
                    self._later(partial(self._flush, clip.writer.path))
        super().advance(time)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(super().close)
            stack.callback(self._end_all)
            self._take_pieces()
            self._write()

    def _take_pieces(self) -> None:
        while self._pieces:
            streams, track, timed = self._pieces.popleft()
            if streams is not self._streams:  # Another connection's packets need another file.
                self._write()
                self._streams, self._buffer = streams, PacketBuffer()
                for clip in self._open.values():
                    self._end_file(clip)
            self._buffer.add(track, timed)
            for clip in self._open.values():
                if clip.writer:
                    clip.writer.add(track, timed)

    def _write(self) -> None:
        for clip in list(self._open.values()):
            name, start, stop = self._span(clip.event)
            packets = [] if clip.writer else self._buffer.since(start)
            passed = bool(packets) and packets[0][1].time >= stop
            # The packets may all be from before an outage.
            if packets and not passed and packets[-1][1].time >= start:
                name += f"-{len(clip.files) + 1}" * bool(clip.files)
                suffix = suffix_for(self._streams, self._settings.output.format)
                path = self._folder / f"{name}{suffix}"
                clip.writer = ClipWriter(path, self._streams, start, packets, live=True)
                clip.files.append(path)
            whole = clip.writer.write_until(stop) if clip.writer else passed
            if whole and clip.ended:
                self._end(clip)

    def _end_all(self) -> None:
        for clip in list(self._open.values()):
            self._end(clip)

    def _end(self, clip: _OpenClip) -> None:
        self._end_file(self._open.pop(clip.event.event))
        self._later(partial(self._finished, clip.event, next(iter(clip.files), None)))

    def _end_file(self, clip: _OpenClip) -> None:
        if writer := clip.writer:
            clip.writer = None
            self._later(writer.close)
            self._later(partial(self._flush, writer.path))
