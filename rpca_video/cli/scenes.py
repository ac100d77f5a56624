"""`rpca-video scenes`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from rpca_video.cli import options
from rpca_video.cli.console import say, warn
from rpca_video.cli.options import PATH, build, sectioned, shared
from rpca_video.errors import DAMAGED_EXIT_CODE, about
from rpca_video.options import ReadOptions, SeparationOptions
from rpca_video.output.report import clock_time, to_json

EXAMPLES = """\b
Examples:
  rpca-video scenes tour.mp4
  rpca-video scenes day-and-night.mp4 --scenes 2 --json
"""

PARAMETERS: list[click.Parameter] = [
    click.Argument(["path"], metavar="INPUT", type=PATH),
    *map(shared, ["gray", "start", "duration", "scale", "fps"]),
    shared("channel", help="One channel of a TIFF stack, from 1."),
    shared("scenes"),
    options.output("--json", "as_json", is_flag=True, help="Print one line of JSON."),
]


@sectioned(PARAMETERS, EXAMPLES)
def scenes(path: Path, as_json: bool, **values: Any) -> int:
    """List which frames show which view or lighting state.

    A cut, another preset, a moved camera or a switch to infrared begins a new scene. A view that
    returns keeps its number. `separate` learns a background for each.
    """
    reading, options = build(ReadOptions, values), build(SeparationOptions, values)

    from rpca_video.cli.progress import Bars
    from rpca_video.pipeline.scenes import list_scenes

    with closing(Bars(1, quiet=False)) as bars:
        found = list_scenes(path, reading, options, bars.advance)
    for warning in found["warnings"]:
        warn(about(path, warning))
    if as_json:
        say(to_json(found))
    else:
        say(f"{'scene':<6} {'start':>11} {'end':>11}  frames")
        for each in found["ranges"]:
            say(
                f"{each['scene']:<6} {clock_time(each['start']):>11} {clock_time(each['end']):>11}"
                f"  {each['first_frame']}-{each['last_frame']}"
            )
    return DAMAGED_EXIT_CODE if found["damaged"] else 0
