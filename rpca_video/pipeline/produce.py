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
from rpca_video.results.film import Film
from rpca_video.results.outputs import Outputs
from rpca_video.results.record import FRAMES_NAME, REPORT_NAME, list_files, write_report
from rpca_video.results.staging import publish, workspace


def produce(job: Job, progress: Progress) -> tuple[Report, bool]:
    """Return the job's report, and whether this call made the result."""
    with writing_to(job.folder), workspace(job.folder) as staged:
        if report := job.finished_report():  # By another run, while this one waited.
            return report, False
        # Taken first: an input that changes meanwhile must not pass for done.
        identity = {"origin": origin(job.input, job.folder), "fingerprint": job.fingerprint()}
        try:
            report = _fill(staged, job, progress) | identity | {"files": list_files(staged)}
        except OutputError as error:  # The user never sees the hidden folder.
            raise OutputError(str(error).replace(str(staged), str(job.folder))) from error
        write_report(staged / REPORT_NAME, report)
        publish(staged, job.folder)
    return report, True


def _fill(folder: Path, job: Job, progress: Progress) -> Report:
    references = job.settings.references
    with MemoryWatch() as memory:
        material = Material(job.input, references.ignore, references.background, references.missing)
        run = Run(material, job.settings)
        film = Film(run.source) if "html" in run.output.write else None
        modelled = job.settings.separation.method not in SOLVER_SETTINGS
        with (
            compiling_ahead(run.source.layout) if modelled else nullcontext(),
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
