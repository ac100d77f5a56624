"""report.html: one result on one page that needs no other file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rpca_video.clip import Pixels
from rpca_video.report.document import Report, clock_time
from rpca_video.report.html import charts
from rpca_video.report.html.course import Point
from rpca_video.report.html.pictures import Shot, as_jpeg, find_components, shrink
from rpca_video.report.html.rendering import data_address, render
from rpca_video.separation.step import Summary

PLATE_SIDE = 640  # Pixels.


class Evidence(NamedTuple):
    """What the page shows besides the report."""

    summary: Summary
    shots: Sequence[Shot]
    course: Sequence[Point]
    plates: Iterable[Pixels]  # RGB, one for each scene.
    command: str


def write_page(path: Path, report: Report, evidence: Evidence) -> None:
    summary, shots, course = evidence.summary, evidence.shots, evidence.course
    ranges = report["scenes"]["ranges"] if report["scenes"] else []
    end = ranges[-1]["end"] if ranges else report["input"]["duration"] or course[-1].time
    lengths = Counter[int]()
    for each in ranges:
        lengths[each["scene"]] += each["last_frame"] - each["first_frame"] + 1
    backgrounds = find_components([shot.small_background for shot in shots])
    inputs = find_components([shot.small_input for shot in shots])
    render(
        "report.html",
        path,
        report=report,
        name=Path(report["input"]["path"]).name,
        command=evidence.command,
        shots=[_describe(shot, end, several=len(lengths) > 1) for shot in shots],
        busiest=max(range(len(shots)), key=lambda i: shots[i].share),
        plates=[as_jpeg(shrink(plate, PLATE_SIDE)) for plate in evidence.plates],
        lengths=lengths,
        scene_colour=charts.scene_colour,
        components=list(zip(map(as_jpeg, backgrounds.pictures), backgrounds.shares, strict=False)),
        wide_timeline=charts.timeline(course, ranges, end, wide=True),
        narrow_timeline=charts.timeline(course, ranges, end, wide=False),
        wide_axis=charts.WIDE_AXIS,
        narrow_axis=charts.NARROW_AXIS,
        singular_values=charts.singular_values(summary.singular_values),
        variance=charts.retained_variance(
            {"input": inputs.shares, "background": backgrounds.shares}
        ),
        convergence=charts.convergence(summary.history),
        stages=charts.stages(report["timing"]),
    )


def _describe(shot: Shot, end: float, *, several: bool) -> Report:
    scene = f", scene {shot.scene}" if several else ""
    return {
        "panels": [data_address(panel) for panel in shot.panels],
        "position": shot.time / end,
        "caption": f"Frame {shot.frame + 1} at {clock_time(shot.time)}{scene},"
        f" {shot.share:.1%} foreground",
    }
