"""Doing a job: from its input to a finished result folder."""

from __future__ import annotations

from contextlib import closing, nullcontext
from pathlib import Path

from rpca_video.errors import OutputError, writing_to
from rpca_video.options import SOLVER_SETTINGS
from rpca_video.pipeline.job import Job, origin
from rpca_video.pipeline.run import Material, Run
from rpca_video.pipeline.warming import compiling_ahead
from rpca_video.progress import Progress
from rpca_video.report.document import Report
from rpca_video.report.frames import FrameTable
from rpca_video.report.usage import MemoryWatch
from rpca_video.results.existing import finished_report
from rpca_video.results.film import Film
from rpca_video.results.outputs import Outputs
from rpca_video.results.record import (
    FRAMES_NAME,
    REPORT_NAME,
    list_files,
    read_report,
    report_checksum,
    write_report,
)
from rpca_video.results.staging import publish, workspace


def produce(job: Job, progress: Progress) -> tuple[Report, bool]:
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


def _make(staged: Path, job: Job, fingerprint: str, progress: Progress) -> Report:
    identity = {"origin": origin(job.input, job.folder), "fingerprint": fingerprint}
    try:
        report = _fill(staged, job, progress) | identity | {"files": list_files(staged)}
    except OutputError as error:  # The user never sees the hidden folder.
        raise OutputError(str(error).replace(str(staged), str(job.folder))) from error
    report["crc32"] = report_checksum(report)
    write_report(staged / REPORT_NAME, report)
    return report


def _fill(folder: Path, job: Job, progress: Progress) -> Report:
    references = job.settings.references
    with MemoryWatch() as memory:
        material = Material(job.input, references.ignore, references.background, references.missing)
        run = Run(material, job.settings)
        film = Film(run.source) if "html" in run.output.write else None
        separation = job.settings.separation
        # A second process would not count against the limit.
        ahead = separation.method not in SOLVER_SETTINGS and separation.max_memory is None
        with (
            run.within_memory_limit(),
            compiling_ahead(run.source.layout) if ahead else nullcontext(),
            (folder / FRAMES_NAME).open("w", newline="", encoding="utf-8") as file,
            Outputs(folder, run.source, run.output) as outputs,
            closing(run.steps(progress)) as steps,
        ):
            table = FrameTable(file)
            for step, energy, box in steps:
                outputs.write(step)
                table.add(step.frame, energy, box, step.scene)
                if film:
                    film.add(step)
            with run.stopwatch.stage("write"):
                outputs.finish(run.plate, run.summary.plates)
        report = run.report(memory)
    report["warnings"] += outputs.warnings
    report["encoder"] |= outputs.encoder
    if film:
        from rpca_video.pipeline.page import add_page  # Matplotlib takes a second to load.

        add_page(folder, job, run, film, report)
    return report
