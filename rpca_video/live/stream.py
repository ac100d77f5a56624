"""One stream from its first frame to its report."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from rpca_video.errors import InputError, OutputError, RpcaVideoError
from rpca_video.live.address import Address
from rpca_video.live.feed import Feed
from rpca_video.live.meter import Meter, Status
from rpca_video.live.preview import Preview
from rpca_video.live.recording import Recording, new_folder
from rpca_video.live.rehearsal import rehearse
from rpca_video.options import Settings, StreamOptions
from rpca_video.pipeline.describe import describe_run
from rpca_video.pipeline.tracking import start_tracker
from rpca_video.references.matching import ClipSize, Size
from rpca_video.report.document import Report, plain
from rpca_video.report.measures import Energy, measure
from rpca_video.report.usage import MemoryWatch, Stopwatch
from rpca_video.results.record import REPORT_NAME, write_report
from rpca_video.results.staging import replacing
from rpca_video.separation.online.tracker import Tracker
from rpca_video.separation.step import Step, Summary
from rpca_video.video import Source


class Audience(NamedTuple):
    """Who is told what happens, and who says when to stop."""

    stopping: Callable[[], bool] = lambda: False
    note: Callable[[str], None] = lambda line: None
    warn: Callable[[str], None] = lambda line: None  # Called from the source's thread.
    advance: Callable[[Callable[[], Status]], None] = lambda status: None  # After each frame.


class Recorded(NamedTuple):
    folder: Path
    report: Report
    failure: RpcaVideoError | None  # What cut the recording short. Its files play all the same.


class Stream:
    def __init__(
        self, address: Address, settings: Settings, options: StreamOptions, audience: Audience
    ) -> None:
        self._address, self._settings, self._options = address, settings, options
        self._audience = audience
        planar = settings.output.format == "mp4"
        self._feed = Feed(address, settings.reading, options, planar=planar, tell=audience.warn)
        self._meter, self._summary, self._energy = Meter(), Summary(), Energy()
        self._stopwatch = Stopwatch()
        self._preview: Preview | None = None
        self._time = Fraction(0)  # Of the latest frame.

    def run(self) -> Recorded | None:
        """Record until the source ends or a stop; None if that comes before the first frame."""
        with ExitStack() as stack:
            memory = stack.enter_context(MemoryWatch())
            if self._options.preview:
                self._preview = stack.enter_context(
                    closing(Preview(self._options.port, self.status))
                )
                self._audience.note(f"preview at {self._preview.url}")
            stack.callback(self._feed.close)
            source = self._open()
            return None if source is None else self._record(source, memory)

    def status(self) -> Status:
        return self._meter.status(self._feed.dropped)

    def _open(self) -> Source | None:
        stopping = self._audience.stopping
        source = self._feed.open(stopping)
        if source is None:
            return None
        rehearse(source.layout, self._settings.separation.projection, stopping)
        return source if self._feed.start(stopping) else None

    def _record(self, source: Source, memory: MemoryWatch) -> Recorded:
        failure: RpcaVideoError | None = None
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        with closing(self._tracker(source)) as tracker:
            folder = new_folder(self._options.folder, self._address.label)
            self._audience.note(f"recording {self._address.name} in {folder}; Ctrl-C stops")
            output, segment = self._settings.output, self._options.segment
            recording = Recording(folder, source, output, segment, tracker.plate)
            try:
                with closing(recording), closing(self._feed), self._stopwatch.stage("read"):
                    self._separate(source, tracker, recording)
            except RpcaVideoError as error:
                failure = error
        report = self._report(source, tracker, recording, memory)
        report["stream"] |= {"started": started, "error": failure and str(failure)}
        try:
            with replacing(folder / REPORT_NAME) as draft:  # The disk may be full.
                write_report(draft, report)
        except OutputError as error:
            failure = failure or error
        return Recorded(folder, report, failure)

    def _tracker(self, source: Source) -> Tracker:
        references, separation = self._settings.references, self._settings.separation
        clip_size = ClipSize(
            self._address.name, Size.of(source.layout), self._settings.reading.scale
        )
        return start_tracker(
            source,
            clip_size,
            separation,
            self._summary,
            ignore=references.ignore,
            background=references.background,
            live=True,
        )

    def _separate(self, source: Source, tracker: Tracker, recording: Recording) -> None:
        for frame, arrived, _ in self._feed.arrivals(self._audience.stopping):
            with self._meter.frame(arrived):
                pixels = frame.pixels
                with self._stopwatch.stage("solve"):
                    step = Step(frame, *tracker.update(pixels))
                with self._stopwatch.stage("write"):
                    energy, box = measure(step, source.layout)
                    if not math.isfinite(energy.inside + energy.outside):
                        raise InputError(
                            f"{self._address.name}: has NaN or infinite values; use `separate`"
                        )
                    recording.write(step, energy, box)
                self._energy, self._time = self._energy + energy, frame.time
                if self._preview:
                    self._preview.show(step, source)
            self._audience.advance(self.status)

    def _report(
        self, source: Source, tracker: Tracker, recording: Recording, memory: MemoryWatch
    ) -> Report:
        meter, dropped, outages = self._meter, self._feed.dropped, self._feed.outages
        findings = self._summary, self._energy, meter.frames
        report = describe_run(self._settings, source, *findings, self._stopwatch, memory)
        report["options"] |= asdict(self._options) | {"camera": dict(self._options.camera)}
        report["input"] |= {
            "path": self._address.name,
            "frames": meter.frames + dropped,
            "duration": self._time + 1 / source.frame_rate,
        }
        report["warnings"] += recording.warnings
        if dropped:
            report["warnings"].append(
                f"{dropped} of {meter.frames + dropped} frames were dropped to keep up; "
                "lower --scale, or --write less"
            )
        if outages.count:
            report["warnings"].append(
                f"the source was lost for {outages.seconds:.1f} s in all (outages: {outages.count})"
            )
        report["encoder"] |= recording.encoder
        report["stream"] = {
            "frames": meter.frames,
            "dropped": dropped,
            "latency_ms": meter.latency.describe(),
            "processing_ms": meter.processing.describe(),
            "first_frame_ms": meter.first_frame_ms,
            "refreshes": tracker.refreshes,
            "early_refreshes": tracker.early_refreshes,
            "outages": outages.count,
            "outage_seconds": outages.seconds,
            "reconnects": outages.reconnects,
            "segments": recording.segments,
        }
        return dict(plain(report))
