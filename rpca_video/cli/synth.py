"""`rpca-video synth`."""

from __future__ import annotations

from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

import click

from rpca_video.cli.console import say
from rpca_video.cli.options import PATH
from rpca_video.errors import OutputError
from rpca_video.options import SYNTH_TROUBLES

FILES = ("clip.mp4", "background.mkv", "mask.mkv")
EXAMPLES = """\b
Examples:
  rpca-video synth scene
  rpca-video synth shaky --width 1280 --height 720 --shake 2 --seed 7
  rpca-video synth storm --trouble sway --trouble rain
"""


@click.command(epilog=EXAMPLES)
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--width", type=int, metavar="PIXELS", help="An even number.")
@click.option("--height", type=int, metavar="PIXELS", help="An even number.")
@click.option("--frames", type=int, metavar="N", help="Length of the clip.")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same scene.")
@click.option("--shake", type=float, metavar="PIXELS", help="Camera shake; none by default.")
@click.option(
    "--trouble",
    "troubles",
    type=click.Choice(SYNTH_TROUBLES),
    metavar="NAME",
    multiple=True,
    help="Draw a random scene with this, not the street; can be repeated. "
    f"One of {', '.join(SYNTH_TROUBLES)}.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files of an existing scene.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
def synth(folder: Path, overwrite: bool, quiet: bool, **values: Any) -> None:
    """Draw a clip with its true background and masks.

    DIR gets clip.mp4, background.mkv and mask.mkv, and serves as --truth.
    """
    for path in (folder / name for name in FILES):
        if path.exists() and not overwrite:
            raise OutputError(f"{path} exists; add --overwrite, or choose another folder")

    from rpca_video.cli.progress import Bars
    from rpca_video.synth.scene import DEFAULT_FRAMES, write_scene

    given = {name: value for name, value in values.items() if value is not None}
    done, total = count(1), given.get("frames", DEFAULT_FRAMES)
    with closing(Bars(1, quiet=quiet)) as bars:
        paths = write_scene(
            folder, on_frame=lambda: bars.advance("drawing", next(done), total), **given
        )
    if not quiet:
        say(f"wrote {', '.join(path.name for path in paths)} in {folder}")
