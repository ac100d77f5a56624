"""`rpca-video separate`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from rpca_video.cli.console import warn
from rpca_video.cli.parameters import SectionedCommand, build
from rpca_video.cli.separate_options import PARAMETERS, to_settings
from rpca_video.options import BatchOptions

EXAMPLES = """\b
Examples:
  rpca-video separate clip.mp4
  rpca-video separate clip.mp4 --start 1:30 --duration 20 --write compare,mask
  rpca-video separate stack.tif --format tiff --method alm
  rpca-video separate recordings/ --recursive --jobs 4 -o results
"""


@click.command(cls=SectionedCommand, params=PARAMETERS, epilog=EXAMPLES)
def separate(inputs: tuple[Path, ...], as_json: bool, quiet: bool, **values: Any) -> int:
    """Split clips into background and foreground.

    An INPUT is a video, a TIFF stack, a .npy array, a folder of frames, or a folder of clips.
    Each clip gets a result folder of its own. Finished results are skipped, so running again
    resumes.
    """
    settings, options = to_settings(values), build(BatchOptions, values)

    from rpca_video.batch.run import Batch
    from rpca_video.cli.narrator import Narrator
    from rpca_video.cli.progress import Bars

    batch = Batch(inputs, settings, options)
    narrator = Narrator(single=batch.single, as_json=as_json, quiet=quiet)
    bars = Bars(len(batch), quiet=quiet)
    try:
        with closing(bars), closing(batch.run(bars.advance)) as outcomes:
            for outcome in outcomes:
                with bars.input_finished():
                    narrator.tell(outcome)
    finally:
        for warning in dict.fromkeys(batch.warnings):
            warn(warning)
    return narrator.conclude(options.folder)
