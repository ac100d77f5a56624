"""One stream from its first frame to its report."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import OutputError, RpcaVideoError
from rpca_video.frames import Frame
from rpca_video.live.address import Address
from rpca_video.live.feed import Feed
from rpca_video.live.meter import Meter, Status
from rpca_video.live.preview import Preview
from rpca_video.live.recording import Recording, new_folder
from rpca_video.options import Settings, StreamOptions
from rpca_video.output.record import REPORT_NAME, write_report
from rpca_video.output.report import Json, StreamInfo
from rpca_video.output.staging import replacing
from rpca_video.pipeline.inputs import open_live
from rpca_video.pipeline.run import Run, Sink
from rpca_video.pipeline.usage import Usage
from rpca_video.pipeline.warmup import warm_up
from rpca_video.video import Source


class Callbacks(NamedTuple):
    """How a stream reports to its caller, and asks whether to stop."""

    stopping: Callable[[], bool] = lambda: False
    note: Callable[[str], None] = lambda line: None
    warn: Callable[[str], None] = lambda line: None  # Called from the source's thread.
    advance: Callable[[Callable[[], Status]], None] = lambda status: None  # After each frame.


class Recorded(NamedTuple):
    folder: Path
    report: Json
    failure: RpcaVideoError | None  # What cut the recording short. Its files play all the same.


class Stream:
    def __init__(
        self, address: Address, settings: Settings, options: StreamOptions, callbacks: Callbacks
    ) -> None:
        self._address, self._settings, self._options = address, settings, options
        self._callbacks = callbacks
        rgb = settings.output.needs_rgb
        self._feed = Feed(address, settings.reading, options, rgb=rgb, warn=callbacks.warn)
        self._meter = Meter()

    def run(self) -> Recorded | None:
        """Record until the source ends or a stop; None if that comes before the first frame."""
        with ExitStack() as stack:
            usage, preview = stack.enter_context(Usage()), None
            if self._options.preview:
                preview = stack.enter_context(closing(Preview(self._options.port, self.status)))
                self._callbacks.note(f"preview at {preview.url}")
            stack.callback(self._feed.close)
            source = self._open()
            if source is None:
                return None
            sinks: list[Sink] = [lambda step, _: preview.show(step, source)] if preview else []
            return self._record(source, usage, sinks)

    def status(self) -> Status:
        return self._meter.status(self._feed.dropped)

    def _open(self) -> Source | None:
        stopping = self._callbacks.stopping
        source = self._feed.open(stopping)
        if source is None:
            return None
        warm_up(source.planar.layout, self._settings.separation, stopping)
        return source if self._feed.start(stopping) else None

    def _frames(self) -> Iterator[Frame]:
        """A frame has been separated and written by the time that the next one is asked for."""
        for frame, arrived, _ in self._feed.arrivals(self._callbacks.stopping):
            with self._meter.frame(arrived):
                yield frame
            self._callbacks.advance(self.status)

    def _record(self, source: Source, usage: Usage, sinks: list[Sink]) -> Recorded:
        name, settings = self._address.name, self._settings
        run = Run(open_live(name, source, self._frames, settings), settings, usage)

        started = datetime.now().astimezone().isoformat(timespec="seconds")
        folder = new_folder(self._options.folder, self._address.label)
        self._callbacks.note(f"recording {name} in {folder}; Ctrl-C stops")
        recording = Recording(folder, source, settings.output, self._options.segment, run.summary)
        failure: RpcaVideoError | None = None
        try:
            with closing(recording), closing(self._feed):
                run.process([recording.write, *sinks])
        except RpcaVideoError as error:
            failure = error
        info = self._describe(run, recording, started, failure)
        report = run.report(recording.written, (info, self._options)).as_json()
        try:
            with replacing(folder / REPORT_NAME) as draft:  # The disk may be full.
                write_report(draft, report)
        except OutputError as error:
            failure = failure or error
        return Recorded(folder, report, failure)

    def _describe(
        self, run: Run, recording: Recording, started: str, failure: RpcaVideoError | None
    ) -> StreamInfo:
        meter, outages, summary = self._meter, self._feed.outages, run.summary()
        return StreamInfo(
            frames=meter.frames,
            dropped=self._feed.dropped,
            latency_ms=meter.latency.describe(),
            processing_ms=meter.processing.describe(),
            first_frame_ms=meter.first_frame_ms,
            refreshes=summary.refreshes,
            early_refreshes=summary.early_refreshes,
            outages=outages.count,
            outage_seconds=outages.seconds,
            reconnects=outages.reconnects,
            segments=recording.segments,
            started=started,
            error=str(failure) if failure else None,
        )
