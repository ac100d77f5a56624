"""report.html: one result on one page that needs no other file."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_video.compute.statistics import principal_components
from rpca_video.frames import Pixels
from rpca_video.options import DEFAULT_FOLDER, Settings
from rpca_video.output.html import charts, data_url, render
from rpca_video.output.html.charts import read_timeline
from rpca_video.output.html.thumbnails import (
    Thumbnail,
    Thumbnails,
    as_jpeg,
    shrink,
)
from rpca_video.output.record import FRAMES_NAME, PAGE_NAME, THUMBNAIL_NAME
from rpca_video.output.report import Json, clock_time, describe_options
from rpca_video.steps import Summary
from rpca_video.video import to_rgb8

PLATE_SIDE = 640  # Pixels.
MOST_COMPONENTS = 5
MIN_COMPONENT = 0.25  # Levels, root mean square. A weaker component is only rounding.


def write_page(
    folder: Path, report: Json, summary: Summary, thumbnails: Thumbnails, command: str
) -> None:
    """Write the page, and the picture that a batch's index shows, beside frames.csv."""
    (folder / THUMBNAIL_NAME).write_bytes(thumbnails.busiest)
    frames = thumbnails.in_order()
    points = read_timeline(folder / FRAMES_NAME, report["input"]["frames"])
    plates = (to_rgb8(each, thumbnails.source) for each in summary.scene_plates or [summary.plate])
    ranges = report["scenes"]["ranges"] if report["scenes"] else []
    end = ranges[-1]["end"] if ranges else report["input"]["duration"] or points[-1].time
    lengths = Counter[int]()
    for each in ranges:
        lengths[each["scene"]] += each["last_frame"] - each["first_frame"] + 1
    backgrounds = eigen_backgrounds([kept.small_background for kept in frames])
    inputs = eigen_backgrounds([kept.small_input for kept in frames])
    render(
        "report.html",
        folder / PAGE_NAME,
        report=report,
        name=Path(report["input"]["path"]).name,
        command=command,
        frames=[_describe(kept, end, several=len(lengths) > 1) for kept in frames],
        busiest=max(range(len(frames)), key=lambda i: frames[i].share),
        plates=[as_jpeg(shrink(plate, PLATE_SIDE)) for plate in plates],
        lengths=lengths,
        scene_colour=charts.scene_colour,
        components=list(zip(map(as_jpeg, backgrounds.pictures), backgrounds.shares, strict=False)),
        wide_timeline=charts.timeline(points, ranges, end, wide=True),
        narrow_timeline=charts.timeline(points, ranges, end, wide=False),
        wide_axis=charts.WIDE_AXIS,
        narrow_axis=charts.NARROW_AXIS,
        singular_values=charts.singular_values(summary.solver.singular_values),
        variance=charts.retained_variance(
            {"input": inputs.shares, "background": backgrounds.shares}
        ),
        convergence=charts.convergence(summary.solver.history),
        stages=charts.stages(report["timing"]),
    )


def _describe(kept: Thumbnail, end: float, *, several: bool) -> Json:
    scene = f", scene {kept.scene}" if several else ""
    return {
        "panels": [data_url(panel) for panel in kept.panels],
        "position": kept.time / end,
        "caption": f"Frame {kept.frame + 1} at {clock_time(kept.time)}{scene},"
        f" {kept.share:.1%} foreground",
    }


class EigenBackgrounds(NamedTuple):
    """The PCA of some pictures."""

    variances: Pixels  # Descending, in levels squared for each sample.
    pictures: list[Pixels]  # The leading components, with grey for zero.

    @property
    def shares(self) -> Pixels:
        total = self.variances.sum()
        return np.asarray(self.variances / total) if total else np.empty(0)


def eigen_backgrounds(pictures: Sequence[Pixels]) -> EigenBackgrounds:
    matrix = np.array(pictures, np.float32).reshape(len(pictures), -1)
    matrix -= matrix.mean(axis=0)
    energies, coefficients = principal_components(matrix)
    variances = energies.clip(0) / matrix.size
    count = min(int(np.count_nonzero(variances > MIN_COMPONENT**2)), MOST_COMPONENTS)
    components = coefficients[:, :count].T.astype(np.float32) @ matrix
    shown = [127.5 + 127.5 * each / np.abs(each).max() for each in components]
    return EigenBackgrounds(
        variances, [each.astype(np.uint8).reshape(pictures[0].shape) for each in shown]
    )


def command_for(report: Json, folder: Path) -> str:
    """Return the command line that reproduces a result. `folder` is the result's parent."""
    path = report["input"]["path"]
    words = ["rpca-video", "separate", f"./{path}" if path.startswith("-") else path]
    if folder != DEFAULT_FOLDER:
        words += ["-o", str(folder)]
    defaults = describe_options(Settings())
    for name, value in report["options"].items():
        if value == defaults[name] or name == "max_memory":  # That varies with --jobs.
            continue
        if name == "missing_value":
            name, value = "missing", f"value:{value}"
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)
