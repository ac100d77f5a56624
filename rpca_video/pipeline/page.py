"""A finished run's page. Importing this loads Matplotlib and Jinja."""

from __future__ import annotations

from pathlib import Path

from rpca_video.pipeline.job import Job
from rpca_video.pipeline.run import Run
from rpca_video.report.document import Report
from rpca_video.report.html.command import command_for
from rpca_video.report.html.course import read_course
from rpca_video.report.html.page import Evidence, write_page
from rpca_video.results.film import Film
from rpca_video.results.record import FRAMES_NAME, PAGE_NAME, THUMBNAIL_NAME
from rpca_video.video import to_rgb8


def add_page(folder: Path, job: Job, run: Run, film: Film, report: Report) -> None:
    """Write the page, and the thumbnail that a batch's index shows, into `folder`."""
    evidence = Evidence(
        run.summary,
        film.shots,
        read_course(folder / FRAMES_NAME, report["input"]["frames"]),
        (to_rgb8(plate, run.source) for plate in run.summary.plates or [run.plate]),
        command_for(report, job.folder.parent),
    )
    write_page(folder / PAGE_NAME, report, evidence)
    (folder / THUMBNAIL_NAME).write_bytes(film.thumbnail)
