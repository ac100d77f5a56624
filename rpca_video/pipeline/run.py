"""One separation from first frame to report. The command and `rv.separate` both go through it."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from rpca_video.clip import Pixels
from rpca_video.compute.threads import limit_threads
from rpca_video.errors import InputError, explain
from rpca_video.options import COMPLETING_METHODS, ReadOptions, Settings, cannot_complete
from rpca_video.pipeline.describe import describe_run
from rpca_video.pipeline.gaps import Gaps, has_missing_pixels
from rpca_video.pipeline.incomplete import IncompleteClip
from rpca_video.pipeline.job import frames_path
from rpca_video.pipeline.memory_limit import plan_memory
from rpca_video.pipeline.timed import timed
from rpca_video.progress import Progress, no_progress
from rpca_video.references.marks import open_marks
from rpca_video.references.masks import read_region
from rpca_video.references.matching import ClipSize, Size
from rpca_video.references.reel import span_of
from rpca_video.references.scene import open_scene
from rpca_video.references.truth import Truth
from rpca_video.report.document import Report
from rpca_video.report.measures import Box, Energy, measure
from rpca_video.report.ranges import describe_ranges, extend_stays
from rpca_video.report.usage import MemoryWatch, Stopwatch
from rpca_video.separation import least_memory, separate_clip
from rpca_video.separation.step import Stay, Step, Summary, Task
from rpca_video.video import Source, array_source, open_source

FEWEST_FRAMES = 2  # With one frame, nothing tells what stays from what moves.


class Material(NamedTuple):
    """What is to be separated, as files or arrays."""

    clip: Path | ArrayLike
    ignore: Path | ArrayLike | None
    background: Path | ArrayLike | None
    missing: Path | ArrayLike | None = None  # A file marks the missing, an array the observed.


class Run:
    """Making one checks everything that can be checked without long work."""

    def __init__(self, material: Material, settings: Settings) -> None:
        self.stopwatch = Stopwatch()
        self._settings, self._separation = settings, settings.separation
        self._path = material.clip if isinstance(material.clip, Path) else None
        self._name = self._path or "the array"
        self.summary = Summary()
        self._energy = Energy()
        self._frames = 0
        self._stays: list[Stay] = []
        try:
            with self.stopwatch.stage("read"):
                self._open(material)
        except OSError as error:
            raise InputError(str(explain(error))) from error

    def _open(self, material: Material) -> None:
        reading, truth = self._settings.reading, self._settings.references.truth
        output = self._settings.output
        unrounded = "arrays" in output.write
        # The decoder's planes need no conversion, but share colour among four pixels. So does
        # an MP4; in the other formats the foreground must end exactly where its mask does.
        marked = self._settings.marks_missing or material.missing is not None
        planar = output.format == "mp4" and not unrounded and not marked
        self.source = _open_clip(material.clip, reading, planar=planar)
        with closing(self.source.frames()) as frames:
            if len(list(islice(frames, FEWEST_FRAMES))) < FEWEST_FRAMES:
                what = "has only 1 frame" if reading.whole else "has only 1 frame in that part"
                raise InputError(f"{self._name}: {what}; give at least {FEWEST_FRAMES}")

        clip_size = ClipSize(self._name, Size.of(self.source.layout), reading.scale)
        self._gaps = None
        if marked or self.source.stored_dtype.kind == "f":
            self._gaps = self._find_gaps(material, clip_size, marked=marked)
        write = (*output.write, "restored") if self._gaps else output.write
        self.output = replace(output, write=tuple(dict.fromkeys(write)))
        ignore, scene = material.ignore, material.background
        self._task = Task(
            timed(self._gaps.clip if self._gaps else self.source, self.stopwatch),
            ignore=None if ignore is None else read_region(ignore, clip_size),
            empty_scene=None if scene is None else open_scene(scene, clip_size, self.source),
            unrounded=unrounded,
            incomplete=self._gaps is not None,
        )
        self._truth = truth and Truth(truth, self.source, clip_size, reading)

    def _find_gaps(self, material: Material, clip_size: ClipSize, *, marked: bool) -> Gaps | None:
        reading, method = self._settings.reading, self._settings.separation.method
        source = unscaled = self.source
        if reading.scale != 1:
            unscaled = _open_clip(material.clip, replace(reading, scale=1.0), planar=False)
        marks = None
        if material.missing is not None:
            marks = open_marks(
                material.missing, clip_size, lambda: span_of(source, clip_size, reading)
            )
        clip = IncompleteClip(self._name, source, unscaled, marks, self._settings.missing)
        if method not in COMPLETING_METHODS:
            if has_missing_pixels(clip):
                cause = "has NaN or unobserved pixels"
                raise InputError(f"{self._name}: {cause}, and {cannot_complete(method)}")
            return None
        return Gaps(clip) if marked or has_missing_pixels(clip) else None

    @contextmanager
    def within_memory_limit(self) -> Iterator[None]:
        """Take `max_memory` to bound the whole process, and not the method alone."""
        if (limit := self._separation.max_memory) is None:
            yield
            return
        least = least_memory(self._task, self._separation)
        layout, incomplete = self.source.layout, self._task.incomplete
        plan = plan_memory(limit, layout, self.output, least, incomplete=incomplete)
        self._separation = replace(self._separation, max_memory=plan.method_bytes)
        earlier = limit_threads(plan.threads)
        try:
            yield
        finally:
            limit_threads(earlier)

    def steps(self, progress: Progress = no_progress) -> Generator[tuple[Step, Energy, Box | None]]:
        """Separate and measure the frames. Time that the caller takes counts as writing."""
        task = replace(self._task, progress=progress)
        least = least_memory(task, self._separation)
        if (self._separation.max_memory or least) < least:
            raise InputError(
                f"{self._name}: the method needs max_memory={least}; raise it, or lower scale"
            )
        steps = separate_clip(task, self._separation, self.summary)
        with self.stopwatch.stage("solve"), closing(steps):
            for step in self._gaps.restore(steps) if self._gaps else steps:
                with self.stopwatch.stage("write"):
                    energy, box = measure(step, self.source.layout)
                    if not math.isfinite(energy.inside + energy.outside):
                        raise InputError(
                            f"{self._name}: has values too large to separate; scale them down"
                        )
                    self._energy += energy
                    self._frames += 1
                    extend_stays(self._stays, step)
                    if self._truth:
                        self._truth.add(step)
                    yield step, energy, box
                    progress("separating", self._frames, self.source.expected_frames)

    @property
    def plate(self) -> Pixels:
        """The empty scene, once the last step has been taken."""
        assert self.summary.plate is not None
        return self.summary.plate

    def report(self, memory: MemoryWatch) -> Report:
        """Describe the finished run."""
        truth = self._truth.conclude(self.plate) if self._truth else None
        findings = self.summary, self._energy, self._frames
        report = describe_run(self._settings, self.source, *findings, self.stopwatch, memory, truth)
        report["input"]["path"] = self._path and str(self._path)  # Not a sequence's input/.
        if self._settings.separation.method == "auto":
            count = max(stay.scene for stay in self._stays)
            report["scenes"] = {"count": count, "ranges": describe_ranges(self._stays, self.source)}
        if self._gaps:
            self._gaps.amend(report)
        return report


def _open_clip(clip: Path | ArrayLike, reading: ReadOptions, *, planar: bool) -> Source:
    if isinstance(clip, Path):
        return open_source(frames_path(clip), planar=planar, **asdict(reading))
    return array_source(clip, **asdict(reading))
