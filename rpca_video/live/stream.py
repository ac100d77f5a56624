"""One stream from its first frame to its report."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import OutputError, RpcaVideoError, writing_to
from rpca_video.frames import Frame
from rpca_video.live.address import Address
from rpca_video.live.clips import LiveClips, PlayedFileClips, ReceivedClips
from rpca_video.live.feed import Feed
from rpca_video.live.footage import Footage
from rpca_video.live.hooks import Hook
from rpca_video.live.meter import Meter, Status
from rpca_video.live.preview import Preview
from rpca_video.live.recording import Recording, new_folder
from rpca_video.objects.analysis import Analysis
from rpca_video.objects.events import Event, EventListener
from rpca_video.options import Settings, StreamOptions
from rpca_video.output.record import CLIPS_NAME, REPORT_NAME, write_report
from rpca_video.output.report import Json, StreamInfo
from rpca_video.output.staging import replacing
from rpca_video.output.tables import ObjectOutputs
from rpca_video.pipeline.inputs import open_live
from rpca_video.pipeline.run import Run, Sink
from rpca_video.pipeline.usage import Usage
from rpca_video.pipeline.warmup import warm_up
from rpca_video.video import Source
from rpca_video.video.paths import frames_path


class Callbacks(NamedTuple):
    """How a stream reports to its caller, and asks whether to stop."""

    stopping: Callable[[], bool] = lambda: False
    note: Callable[[str], None] = lambda line: None
    warn: Callable[[str], None] = lambda line: None  # Called from other threads.
    advance: Callable[[Callable[[], Status]], None] = lambda status: None  # After each frame.
    event: EventListener = lambda event, ended: None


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
        output, self._footage = settings.output, None
        if "clips" in output.write and address.kind != "file":
            self._footage = Footage(sound=output.has_sound("clips"))
        self._feed = Feed(
            address,
            settings.reading,
            options,
            rgb=output.needs_rgb,
            warn=callbacks.warn,
            footage=self._footage,
        )
        self._hook = Hook(options.on_event, callbacks.warn) if options.on_event else None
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
            return self._record(source, usage, preview)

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

    def _record(self, source: Source, usage: Usage, preview: Preview | None) -> Recorded:
        name, settings = self._address.name, self._settings
        run = Run(open_live(name, source, self._frames, settings), settings, usage)

        started = _now()
        folder = new_folder(self._options.folder, self._address.label)
        self._callbacks.note(f"recording {name} in {folder}; Ctrl-C stops")
        analysis, output = run.analysis, settings.output
        assert analysis is not None
        recording = Recording(folder, source, output, self._options.segment, run.summary, analysis)
        sinks: list[Sink] = [recording.write]
        if preview:
            sinks.append(lambda step, _: preview.show(step, source, analysis))
        failure: RpcaVideoError | None = None
        try:
            # Closed from the last to the first, whatever fails.
            with writing_to(folder), ExitStack() as stack:
                if self._hook:
                    stack.callback(self._hook.close)
                if clips := self._follow_events(folder, analysis):
                    stack.callback(clips.close)
                    sinks.append(lambda step, _: clips.advance(float(step.frame.time)))
                tables = stack.enter_context(ObjectOutputs(folder, source, output, analysis))
                stack.callback(
                    lambda: tables.finish(run.summary().plate) if recording.segments else None
                )
                for close in (analysis.finish, recording.close, self._feed.close):
                    stack.callback(close)
                run.process(sinks)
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

    def _follow_events(self, folder: Path, analysis: Analysis) -> LiveClips | None:
        """Tell the caller, the clips and the hook of each event. A hook waits for its clip."""

        def message(event: Event, state: str, clip: Path | None = None) -> Json:
            unknown = {"end": None, "last_frame": None} if state == "start" else {}
            places = {"folder": folder.absolute(), "clip": clip and clip.absolute()}
            about = {"source": self._address.name, "time": _now(), **places}
            return {"state": state, **event._asdict(), **unknown, **about}

        def call_hook(event: Event, clip: Path | None = None) -> None:
            if self._hook:
                self._hook.call(2 * event.event - 1, message(event, "end", clip))

        def tell(event: Event, ended: bool) -> None:
            if self._hook and not ended:
                self._hook.call(2 * event.event - 2, message(event, "start"))
            if clips:
                clips.note(event, ended)
            elif ended:
                call_hook(event)
            self._callbacks.event(event, ended)

        clips: LiveClips | None = None
        arguments = folder / CLIPS_NAME, self._settings, call_hook
        if self._footage:
            clips = ReceivedClips(*arguments, self._footage, analysis)
        elif "clips" in self._settings.output.write:
            clips = PlayedFileClips(*arguments, frames_path(Path(self._address.target)))
        analysis.events.listeners.append(tell)
        return clips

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
            hook_failures=self._hook.failures if self._hook else 0,
            error=str(failure) if failure else None,
        )


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
