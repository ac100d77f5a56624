"""The options of `stream`: its own, and those of `separate` that make sense live."""

from __future__ import annotations

import click

from rpca_video import options
from rpca_video.cli.notation import parse_seconds, parse_setting
from rpca_video.cli.separate_options import output, reading, shared

PARAMETERS: list[click.Parameter] = [
    click.Argument(["source"], default="0"),
    shared("gray"),
    shared("duration", help="Stop after this long: 90, or 1:30."),
    shared("scale"),
    shared("fps", help="A clock for a file or stdin. It replaces the video's own."),
    reading(
        "--camera",
        type=parse_setting,
        multiple=True,
        metavar="NAME=VALUE",
        help="A setting of the camera's driver, such as video_size=1280x720. Can be repeated.",
    ),
    reading("--insecure", is_flag=True, help="Accept a certificate that cannot be verified."),
    shared(
        "folder",
        help=f"Record in DIR/<source>-<date>-<time>/.  [default: {options.DEFAULT_FOLDER}]",
    ),
    shared(
        "write",
        help=f"Any of {', '.join(options.LIVE_OUTPUTS)}, joined by commas.  "
        f"[default: {','.join(options.DEFAULT_OUTPUTS)}]",
    ),
    shared("format", type=click.Choice(options.LIVE_FORMATS)),
    output("--segment", type=parse_seconds, metavar="TIME", help="Start new files this often."),
    output("--preview", is_flag=True, help="Serve a live page, to this computer only."),
    output("--port", type=int, metavar="N", help="The preview's port.  [default: any free one]"),
    shared("as_json", help="Print the report as one line of JSON."),
    *map(shared, ("quiet", "sensitivity", "ignore", "background")),
    *map(shared, ("lam", "rank", "tol", "max_iter", *options.ONLINE_SETTINGS)),
    shared("max_memory", help="For the model, which takes about 150M; less makes it coarser."),
]
