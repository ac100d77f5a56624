"""The one loop that separates, measures and hands on frames: for files, arrays and streams."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial

from rpca_video import __version__
from rpca_video.compute.threads import limit_threads
from rpca_video.errors import InputError
from rpca_video.frames import Layout, Progress, no_progress
from rpca_video.methods import METHODS, diagnostics
from rpca_video.methods.absorption import Absorber
from rpca_video.objects.analysis import Analysis
from rpca_video.options import OutputOptions, Settings, StreamOptions
from rpca_video.output import report
from rpca_video.output.measures import Energy, Measures, measure
from rpca_video.pipeline.conversion import steps_in_rgb, summary_in_rgb
from rpca_video.pipeline.inputs import OpenedClip
from rpca_video.pipeline.memory_limit import plan_memory
from rpca_video.pipeline.usage import Usage, timed
from rpca_video.scenes.segmentation import extend_segments
from rpca_video.steps import SceneSegment, Step, Summary

Sink = Callable[[Step, Measures], None]


class Run:
    """One clip, from its first frame to its report."""

    def __init__(
        self, clip: OpenedClip, settings: Settings, usage: Usage, progress: Progress = no_progress
    ) -> None:
        self._clip, self._settings, self._usage = clip, settings, usage
        self._task = replace(clip.task, clip=timed(clip.task.clip, usage), progress=progress)
        method = METHODS[settings.separation.method]
        self._method = method(self._task, settings.separation)
        tracks = settings.output.tracks or clip.task.live
        self.analysis = self.analysis_maker(clip.task.clip.layout)() if tracks else None
        self._energy, self._frames, self._time = Energy(), 0, Fraction(0)
        self._segments: list[SceneSegment] = []

    def analysis_maker(self, layout: Layout) -> Callable[[], Analysis]:
        """A picture of the empty scene is how users ask for the things that never move."""
        still, options = self._task.empty_scene is not None, self._settings.events
        return partial(
            Analysis, layout, self._clip.origin, options, still_objects=still, live=self._task.live
        )

    def check_method_memory(self) -> None:
        """Take `max_memory` to bound the method alone."""
        least = self._method.least_memory()
        if (self._settings.separation.max_memory or least) < least:
            raise InputError(
                f"{self._clip.name}: the method needs max_memory={least}; raise it, or lower scale"
            )

    @contextmanager
    def within_memory_limit(self, output: OutputOptions) -> Iterator[None]:
        """Take `max_memory` to bound the whole process, which writes `output`."""
        options, task = self._settings.separation, self._task
        if options.max_memory is None:
            yield
            return
        least = self._method.least_memory()
        plan = plan_memory(
            options.max_memory, task.clip.layout, output, least, incomplete=task.incomplete
        )
        self._method = type(self._method)(task, replace(options, max_memory=plan.method_bytes))
        earlier = limit_threads(plan.threads)
        try:
            yield
        finally:
            limit_threads(earlier)

    def process(self, sinks: Sequence[Sink]) -> None:
        """Give each separated frame to each sink. The time that those take counts as writing."""
        wait = "overlay" in self._settings.output.write and not self._task.live
        with closing(self.steps(wait=wait)) as steps:
            for step, measures in steps:
                for sink in sinks:
                    sink(step, measures)

    def steps(self, *, wait: bool) -> Generator[tuple[Step, Measures]]:
        """Yield each separated frame. If it may `wait`, then once all its objects have ids."""
        clip = self._clip
        with self._usage.stage("solve"), closing(self._method.steps()) as steps:
            for step in self._filtered(steps, wait=wait):
                with self._usage.stage("write"):
                    if not step.held:
                        measures = self._measure(step)
                    yield step, measures
                    self._energy += measures.energy
                    self._frames, self._time = self._frames + 1, step.frame.time
                    extend_segments(self._segments, step)
                    if clip.truth:
                        clip.truth.add(step)
                    self._task.progress("separating", self._frames, clip.source.expected_frames)
        if self.analysis:
            self.analysis.finish()

    def summary(self) -> Summary:
        summary = self._method.summary()
        return summary_in_rgb(summary, self._clip.source) if self._clip.rgb else summary

    def method_warnings(self, summary: Summary) -> list[str]:
        """Return the warnings that the separation may have gone wrong."""
        crowding = diagnostics.crowding(self._energy.foreground_share, summary.warnings)
        return [*summary.warnings, *summary.solver.warnings, *crowding]

    def report(
        self,
        written: report.Written = report.NOTHING_WRITTEN,
        stream: tuple[report.StreamInfo, StreamOptions] | None = None,
    ) -> report.Report:
        """Describe the frames that have been processed."""
        clip, source, energy, summary = self._clip, self._clip.source, self._energy, self.summary()
        live, stream_options = stream or (None, None)
        truth = clip.truth.conclude(summary.plate) if clip.truth else None
        missing, solver, scenes = clip.missing, summary.solver, None
        analysis = self.analysis
        if self._settings.separation.method == "auto":
            scenes = report.describe_scenes(self._segments, source.duration, source.frame_rate)
        warnings = [
            *source.warnings,
            *self.method_warnings(summary),
            *(missing.warnings if missing else ()),
            *written.warnings,
            *(live.warnings if live else ()),
        ]
        return report.Report(
            version=__version__,
            method=self._settings.separation.method,
            options=report.describe_options(self._settings, stream_options),
            warnings=list(dict.fromkeys(warnings)),
            input=report.InputInfo(
                clip.path,
                source.layout.width,
                source.layout.height,
                frames=self._frames + (live.dropped if live else 0),
                first_frame=source.first_number,
                duration=float(self._time + 1 / source.frame_rate) if live else source.duration,
                bit_depth=source.bit_depth,
                damaged=source.damaged or bool(missing and missing.damaged),
            ),
            solver=report.SolverInfo(
                solver.rank, solver.iterations, solver.converged, solver.residual
            ),
            foreground=report.ForegroundInfo(energy.foreground_share),
            snr_db=report.Snr(
                energy.background_snr,
                energy.foreground_snr,
                truth["background"]["snr_db"] if truth and truth["background"] else None,
            ),
            truth=truth,
            scenes=scenes,
            missing=report.MissingInfo(missing.share, missing.never_observed, missing.lost_frames)
            if missing
            else None,
            objects=analysis.count if analysis else None,
            events=[event._asdict() for event in analysis.events.ended] if analysis else None,
            zones=[use._asdict() for use in analysis.zones.uses()] if analysis else None,
            subtracted=written.subtracted,
            recovery_error=missing.recovery_error if missing else None,
            timing=self._usage.timing(self._frames),
            encoder=written.encoder,
            peak_memory_mb=self._usage.peak_megabytes(),
            stream=live,
        )

    def _filtered(self, steps: Iterator[Step], *, wait: bool) -> Iterator[Step]:
        clip, absorb = self._clip, self._settings.separation.absorb
        if clip.screen:
            steps = clip.screen.fill(steps)
        if absorb:
            steps = map(Absorber(self._task.clip.layout, absorb).update, steps)
        if clip.missing:
            steps = clip.missing.restore(steps)
        if self.analysis:
            steps = self.analysis.follow(steps, wait=wait)
        return steps_in_rgb(steps, timed(clip.rgb, self._usage), clip.source) if clip.rgb else steps

    def _measure(self, step: Step) -> Measures:
        measures = measure(step, self._clip.source.layout)
        if not math.isfinite(measures.energy.inside + measures.energy.outside):
            cause = "values too large to separate; scale them down"
            cause = "NaN or infinite values; use `separate`" if self._task.live else cause
            raise InputError(f"{self._clip.name}: has {cause}")
        return measures
