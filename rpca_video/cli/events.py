"""`rpca-video events`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rpca_video.cli.notation import parse_outputs
from rpca_video.cli.options import PARAMETERS, copied, list_outputs, sectioned, write_help
from rpca_video.cli.separate import run_batch
from rpca_video.options import EVENT_OUTPUTS, OUTPUTS
from rpca_video.output.report import Json, clock_time

EXAMPLES = """\b
Examples:
  rpca-video events night.mp4
  rpca-video events night.mp4 --write events,clips,html --padding 5
  rpca-video events tank.mp4 --zone left=0,0,320,480 --write events,objects,overlay
  rpca-video events recordings/ --recursive --min-duration 2 --json
"""

EVENTS_PARAMETERS = [
    copied(each, help=write_help(EVENT_OUTPUTS)) if each.name == "write" else copied(each)
    for each in PARAMETERS
]


@sectioned(EVENTS_PARAMETERS, list_outputs(OUTPUTS) + EXAMPLES)
def events(inputs: tuple[Path, ...], as_json: bool, quiet: bool, **values: Any) -> int:
    """Find when something happened.

    This is `separate` with other default outputs, and it prints each clip's events. With no
    outputs but events, clips, heatmap, plate and html, it looks closely only where something stirs.
    """
    values["write"] = parse_outputs(",".join(["events", *(values["write"] or EVENT_OUTPUTS)]))
    return run_batch(inputs, values, _tables, as_json=as_json, quiet=quiet, always=True)


def _tables(report: Json) -> list[str]:
    rows = [
        [
            *(each["event"], clock_time(each["start"]), clock_time(each["end"])),
            f"{each['first_frame']}-{each['last_frame']}",
            *(each["objects"], ", ".join(each["zones"])),
        ]
        for each in report["events"]
    ]
    header = ["event", "start", "end", "frames", "objects", "zones" if report["zones"] else ""]
    lines = _aligned([header, *rows]) if rows else ["no events"]
    if uses := [
        [f"{z['seconds']:.2f}", z["entries"], z["objects"], z["zone"]] for z in report["zones"]
    ]:
        lines += _aligned([["seconds", "entries", "objects", "zone"], *uses])
    return lines


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """The last column is text, and the others are figures."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    widths[-1] = 0
    return ["  ".join(map(str.rjust, map(str, row), widths)).rstrip() for row in rows]
