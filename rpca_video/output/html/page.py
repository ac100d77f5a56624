"""report.html: one result on one page that needs no other file."""

from __future__ import annotations

import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_video.compute.statistics import principal_components
from rpca_video.frames import Pixels
from rpca_video.options import DEFAULT_FOLDER, Settings
from rpca_video.output.clips import clip_name
from rpca_video.output.html import charts, data_url, render
from rpca_video.output.html.thumbnails import (
    Thumbnail,
    Thumbnails,
    as_jpeg,
    shrink,
)
from rpca_video.output.record import CLIPS_NAME, PAGE_NAME, THUMBNAIL_NAME
from rpca_video.output.report import Json, clock_time, counted, describe_options, object_colour
from rpca_video.steps import Summary
from rpca_video.video import to_rgb8

PLATE_SIDE = 640  # Pixels.
MOST_SHADED = 200  # Scene ranges on the timeline. More would be thinner than a line.
MOST_COMPONENTS = 5
MIN_COMPONENT = 0.25  # Levels, root mean square. A weaker component is only rounding.


def write_page(
    folder: Path,
    report: Json,
    summary: Summary,
    thumbnails: Thumbnails,
    command: str,
    *,
    doubtful: bool,
) -> None:
    """Write the page, and the picture that a batch's index shows, beside the other outputs.

    A result is `doubtful` if any of its warnings is about the separation, and not about files.
    """
    (folder / THUMBNAIL_NAME).write_bytes(thumbnails.cover())
    origin, clip = thumbnails.analysis.origin, report["input"]
    plates = (to_rgb8(each, thumbnails.source) for each in summary.scene_plates or [summary.plate])
    ranges = report["scenes"]["ranges"] if report["scenes"] else []
    lengths = Counter[int]()
    for each in ranges:
        lengths[each["scene"]] += each["last_frame"] - each["first_frame"] + 1
    shots, spaced = thumbnails.all(), thumbnails.evenly_spaced()
    events = _describe_events(folder, report, thumbnails, [shot.frame for shot in shots])
    backgrounds = eigen_backgrounds([shot.small_background for shot in spaced])
    inputs = eigen_backgrounds([shot.small_input for shot in spaced])
    render(
        "report.html",
        folder / PAGE_NAME,
        report=report,
        name=Path(clip["path"]).name,
        command=command,
        origin=origin,
        length=clip["duration"] or clip["frames"] * origin.period,
        events=events,
        shots=[_describe(shot, thumbnails, several=len(lengths) > 1) for shot in shots],
        counts=thumbnails.counts,
        bin_seconds=thumbnails.bin_seconds,
        zones=thumbnails.analysis.zones.outlines,
        ranges=sorted(ranges, key=lambda each: each["start"] - each["end"])[:MOST_SHADED],
        files=sorted(path.name for path in folder.iterdir() if path.name != THUMBNAIL_NAME),
        plates=[as_jpeg(shrink(plate, PLATE_SIDE)) for plate in plates],
        lengths=lengths,
        scene_colour=charts.scene_colour,
        components=list(zip(map(as_jpeg, backgrounds.pictures), backgrounds.shares, strict=False)),
        singular_values=charts.singular_values(summary.solver.singular_values),
        variance=charts.retained_variance(
            {"input": inputs.shares, "background": backgrounds.shares}
        ),
        convergence=charts.convergence(summary.solver.history),
        stages=charts.stages(report["timing"]),
        doubtful=doubtful,
    )


def _describe_events(
    folder: Path, report: Json, thumbnails: Thumbnails, frames: list[int]
) -> list[Json]:
    """Give each event its picture, its clip, and the place of its shot among `frames`."""
    clips = {path.stem: f"{CLIPS_NAME}/{path.name}" for path in folder.glob(f"{CLIPS_NAME}/*")}
    events = []
    for event in report["events"]:
        highlight = thumbnails.highlights.get(event["event"])
        frame = highlight.thumbnail.frame if highlight else event["first_frame"]
        extras = {
            "shot": min(bisect_left(frames, frame), len(frames) - 1),
            "close_up": highlight and highlight.close_up,
            "clip": clips.get(clip_name(event["event"])),
        }
        events.append(event | extras)
    return events


def _describe(shot: Thumbnail, thumbnails: Thumbnails, *, several: bool) -> Json:
    objects = thumbnails.objects[shot.frame]
    scene = f", scene {shot.scene}" if several else ""
    return {
        "panels": [data_url(panel) for panel in shot.panels],
        "time": shot.time,
        "boxes": [
            (each.id, object_colour(each.id), each.left, each.top, each.width, each.height)
            for each in objects
        ],
        "caption": f"Frame {shot.frame} at {clock_time(shot.time)}{scene},"
        f" {counted(len(objects), 'object')}",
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
        if name == "zones":
            words += [f"--zone={zone}" for zone in value]
            continue
        if name == "missing_value":
            name, value = "missing", f"value:{value}"
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)
