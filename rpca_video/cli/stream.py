"""`rpca-video stream`."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from rpca_video.cli.console import figure, note, say, warn
from rpca_video.cli.parameters import SectionedCommand, build
from rpca_video.cli.separate_options import to_settings
from rpca_video.cli.stream_options import PARAMETERS
from rpca_video.errors import DAMAGED_EXIT_CODE, OptionError
from rpca_video.options import LIVE_OUTPUTS, StreamOptions
from rpca_video.report.document import to_json

if TYPE_CHECKING:
    from rpca_video.live.stream import Recorded

EXAMPLES = """\b
Examples:
  rpca-video stream --preview
  rpca-video stream 1 --camera video_size=1280x720 --duration 60
  rpca-video stream rtsp://user:password@camera.local/main --segment 10:00 -o recordings
  rpca-video stream clip.mp4 --preview
"""


@click.command(cls=SectionedCommand, params=PARAMETERS, epilog=EXAMPLES)
def stream(source: str, as_json: bool, quiet: bool, **values: Any) -> int:
    """Separate live video as it plays.

    SOURCE is a camera's number (0 if left out) or device, an RTSP or HTTP URL, - for stdin, or a
    file to play in real time. Each run records in a new folder. Ctrl-C stops it.
    """
    settings = to_settings(values | {"method": "online"})
    options = build(StreamOptions, values)
    for name in settings.output.write:
        if name not in LIVE_OUTPUTS:
            raise OptionError(f"{name} cannot be written live; use {', '.join(LIVE_OUTPUTS)}")

    with _stop_signals() as stopping:  # Before the imports, which take a while.
        from rpca_video.cli.progress import StatusLine
        from rpca_video.live.address import parse_address
        from rpca_video.live.stream import Audience, Stream

        with closing(StatusLine(quiet=quiet)) as line:

            def tell(text: str) -> None:
                if not quiet or options.preview:  # A preview is no use without its address.
                    note(text)

            audience = Audience(stopping, line.around(tell), line.around(warn), line.show)
            recorded = Stream(parse_address(source), settings, options, audience).run()
        if recorded is None:
            warn("stopped before the first frame; nothing was written")
            return 0
        return _conclude(recorded, as_json=as_json, quiet=quiet)


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a wish to stop, so that neither lands in the middle of a write.

    The handler takes no lock: the thread that it interrupts might hold it. Once a stop has
    come the process is ending, so further signals are ignored to the last.
    """
    received: list[int] = []
    earlier = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for kind, handler in earlier.items():
            signal.signal(kind, signal.SIG_IGN if received else handler)


def _conclude(recorded: Recorded, *, as_json: bool, quiet: bool) -> int:
    folder, report, failure = recorded
    clip, live = report["input"], report["stream"]
    if as_json:
        status = "failed" if failure else "done"
        say(to_json(report | {"status": status, "output": folder, "error": live["error"]}))
    if failure:
        raise failure
    for warning in report["warnings"]:
        warn(warning)
    if not (as_json or quiet):
        latency = {name: figure(value, "{:.0f} ms") for name, value in live["latency_ms"].items()}
        say(f"{clip['path']} -> {folder}")
        say(
            f"  frames  {live['frames']} of {clip['width']}x{clip['height']} in "
            f"{clip['duration']:.1f} s, {live['dropped']} dropped"
        )
        say(f"  latency median {latency['p50']}, 99% within {latency['p99']}")
        say(f"  model   {live['refreshes']} refreshes, {live['early_refreshes']} of them early")
    return DAMAGED_EXIT_CODE if clip["damaged"] else 0
