"""Doing a job: from its input to a finished result folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path

from rpca_video.errors import OutputError, writing_to
from rpca_video.frames import Progress
from rpca_video.objects.events import Event
from rpca_video.options import SOLVER_SETTINGS
from rpca_video.output.clips import FileClips, Span
from rpca_video.output.html.thumbnails import Thumbnails
from rpca_video.output.permissions import inherit_permissions
from rpca_video.output.record import (
    CLIPS_NAME,
    FRAMES_NAME,
    REPORT_NAME,
    list_files,
    read_report,
    report_checksum,
    write_report,
)
from rpca_video.output.report import Json
from rpca_video.output.rerun import finished_report
from rpca_video.output.staging import publish, workspace
from rpca_video.output.subtracted import choose_subtraction
from rpca_video.output.tables import ObjectOutputs
from rpca_video.output.writers import FrameTable, Outputs
from rpca_video.pipeline.inputs import Inputs, open_inputs
from rpca_video.pipeline.job import Job, origin
from rpca_video.pipeline.run import Run, Sink
from rpca_video.pipeline.usage import Usage
from rpca_video.pipeline.warmup import compiling_ahead
from rpca_video.video.paths import frames_path


def produce(job: Job, progress: Progress) -> tuple[Json, bool]:
    """Return the job's report, and whether this call made the result."""
    # Taken first: an input that changes meanwhile must not pass for done.
    fingerprint = job.fingerprint()
    with writing_to(job.folder), workspace(job.folder, fingerprint) as staged:
        if report := job.finished_report():  # By another run, while this one waited.
            return report, False
        report = read_report(staged) or _make(staged, job, fingerprint, progress)
        if not job.overwrite:
            finished_report(job.folder, fingerprint)  # Raises if the user has edited it meanwhile.
        publish(staged, job.folder)
    return report, True


def _make(staged: Path, job: Job, fingerprint: str, progress: Progress) -> Json:
    identity = {"origin": origin(job.input, job.folder), "fingerprint": fingerprint}
    try:
        report = _fill(staged, job, progress) | identity | {"files": list_files(staged)}
    except OutputError as error:  # The user never sees the hidden folder.
        raise OutputError(str(error).replace(str(staged), str(job.folder))) from error
    report["crc32"] = report_checksum(report)
    write_report(staged / REPORT_NAME, report)
    return report


def _fill(folder: Path, job: Job, progress: Progress) -> Json:
    settings, references = job.settings, job.settings.references
    inputs = Inputs(job.input, references.ignore, references.background, references.missing)
    with Usage() as usage:
        with usage.stage("read"):
            clip = open_inputs(inputs, settings)
        write = (*settings.output.write, *["restored"] * clip.task.incomplete)
        output = replace(settings.output, write=tuple(dict.fromkeys(write)))
        run = Run(clip, settings, usage, progress)
        analysis = run.analysis
        thumbnails = Thumbnails(clip.source, analysis) if analysis and "html" in write else None
        separation = settings.separation
        subtraction = None
        if "subtracted" in write:
            with usage.stage("read"):
                frames = clip.rgb or clip.task.clip
                subtraction = choose_subtraction(frames, clip.source.bit_depth, output, progress)
        # A second process would not count against the limit.
        ahead = separation.method not in SOLVER_SETTINGS and separation.max_memory is None
        with (
            run.within_memory_limit(output),
            compiling_ahead(clip.task.clip.layout) if ahead else nullcontext(),
            (folder / FRAMES_NAME).open("w", newline="", encoding="utf-8") as file,
            Outputs(folder, clip.source, output, analysis, subtraction) as outputs,
            ObjectOutputs(folder, clip.source, output, analysis)
            if analysis
            else nullcontext() as tables,
        ):
            sinks: list[Sink] = [lambda step, _: outputs.write(step), FrameTable(file).add]
            run.process([*sinks, thumbnails.add] if thumbnails else sinks)
            summary = run.summary()
            with usage.stage("write"):
                outputs.finish(summary)
                if tables:
                    tables.finish(summary.plate)
        written = outputs.written
        if analysis and "clips" in write:
            with usage.stage("write"):
                warnings = _cut_clips(folder / CLIPS_NAME, job, analysis.events.ended)
            written = written._replace(warnings=[*written.warnings, *warnings])
        report = run.report(written).as_json()
    if thumbnails:
        from rpca_video.output.html.page import command_for, write_page  # Matplotlib is slow.

        command = command_for(report, job.folder.parent)
        doubtful = bool(run.method_warnings(summary))
        write_page(folder, report, summary, thumbnails, command, doubtful=doubtful)
    return report


def _cut_clips(folder: Path, job: Job, events: Sequence[Event]) -> list[str]:
    """Return the warnings. If a clip cannot be written, those before it outlive the result."""
    settings = job.settings
    clips = FileClips(folder, frames_path(job.input), settings.reading, settings.output)
    try:
        clips.cut([Span.of(event, settings.events.padding_seconds) for event in events])
    except OutputError as error:
        if not clips.finished:
            raise
        for file in set(folder.iterdir()) - set(clips.finished.values()):
            file.unlink()
        names = (f"{job.folder.name}-clips-{number}" for number in count(1))
        kept = next(path for path in map(job.folder.with_name, names) if not os.path.lexists(path))
        if job.folder.exists():
            inherit_permissions(folder, job.folder)
        folder.rename(kept)
        raise OutputError(f"{error}; the finished clips are kept in {kept}") from error
    return clips.warnings
