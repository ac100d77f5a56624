"""The command line: parse, show progress, print. Heavy modules load only once a command runs."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from rpca_video import __version__
from rpca_video.cli.console import print_error
from rpca_video.cli.events import events
from rpca_video.cli.process import end_process, interrupt_once
from rpca_video.cli.scenes import scenes
from rpca_video.cli.score import score
from rpca_video.cli.separate import separate
from rpca_video.cli.stream import stream
from rpca_video.cli.synth import synth
from rpca_video.errors import RpcaVideoError, explain

PROGRAM = "rpca-video"
INTERRUPTED_EXIT_CODE = 130
HELP_WIDTH = 100
# New objects between collections. Imports make many, and hardly any of them is garbage.
COLLECTION_THRESHOLD = 50_000

EXAMPLES = """\b
Examples:
  rpca-video separate clip.mp4
  rpca-video separate recordings/ --recursive --jobs 4 -o results
  rpca-video events night.mp4 --write events,clips
  rpca-video stream --preview
  rpca-video synth scene && rpca-video separate scene/clip.mp4 --truth scene

\b
Exit codes:
  0 done, 1 an input failed, 2 usage, 3 an input was damaged, 130 interrupted
"""


@click.group(
    commands=[separate, events, stream, scenes, score, synth],
    epilog=EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": HELP_WIDTH},
)
@click.version_option(__version__, prog_name=PROGRAM)
def commands() -> None:
    """Separate video into background and foreground with Robust PCA."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Every expected failure ends here, as one line."""
    try:
        return int(commands.main(arguments, PROGRAM, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        print_error(f"{error.format_message().rstrip('.')} (see --help)")
        return error.exit_code
    except (RpcaVideoError, OSError, MemoryError) as error:
        failure = explain(error)
        print_error(str(failure))
        return failure.exit_code
    except (click.Abort, KeyboardInterrupt):
        print_error("interrupted; run the same command again to resume")
        return INTERRUPTED_EXIT_CODE


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a file name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Only our own pool runs work side by side. These two would start threads that spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    gc.set_threshold(COLLECTION_THRESHOLD)
    with interrupt_once():
        code = run()
    gc.freeze()  # Collecting Numba's many objects on the way out would take a tenth of a second.
    end_process(code)
