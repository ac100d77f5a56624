"""`rpca-video stream`."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from rpca_video import options
from rpca_video.cli.console import figure, note, say, warn
from rpca_video.cli.notation import parse_seconds, parse_setting
from rpca_video.cli.options import (
    build,
    list_outputs,
    output,
    reading,
    sectioned,
    shared,
    to_settings,
    tracking,
)
from rpca_video.errors import DAMAGED_EXIT_CODE, OptionError
from rpca_video.options import LIVE_OUTPUTS, StreamOptions
from rpca_video.output.report import clock_time, counted, to_json

if TYPE_CHECKING:
    from rpca_video.live.stream import Recorded
    from rpca_video.objects.events import Event

EXAMPLES = """\b
Examples:
  rpca-video stream --preview
  rpca-video stream 1 --camera video_size=1280x720 --duration 60
  rpca-video stream rtsp://user:password@camera.local/main --segment 10:00 -o recordings
  rpca-video stream rtsp://camera.local/main --write clips,events --on-event ./alert.sh
  rpca-video stream clip.mp4 --preview
"""

STREAM_PARAMETERS: list[click.Parameter] = [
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
    shared("write"),
    shared("format", type=click.Choice(options.LIVE_FORMATS)),
    shared("mute", help="No sound in clips."),
    output("--segment", type=parse_seconds, metavar="TIME", help="Start new files this often."),
    output("--preview", is_flag=True, help="Serve a live page, to this computer only."),
    output("--port", type=int, metavar="N", help="The preview's port.  [default: any free one]"),
    shared("as_json", help="Print the report as one line of JSON."),
    *map(shared, ("quiet", "sensitivity", "absorb", "ignore", "background")),
    *map(shared, ("min_size", "min_duration", "gap", "padding", "zones")),
    tracking(
        "--on-event",
        metavar="COMMAND",
        help="A shell command for each event's start and end. It gets the event as JSON on stdin.",
    ),
    *map(shared, ("lam", "rank", "tol", "max_iter", *options.ONLINE_SETTINGS)),
    shared("max_memory", help="For the model, which takes about 150M; less makes it coarser."),
]


@sectioned(STREAM_PARAMETERS, list_outputs(LIVE_OUTPUTS) + EXAMPLES)
def stream(source: str, as_json: bool, quiet: bool, **values: Any) -> int:
    """Separate live video as it plays.

    SOURCE is a camera's number (0 if left out) or device, an RTSP or HTTP URL, - for stdin, or a
    file to play in real time. Each run records in a new folder, and prints each event as it
    starts and ends. Ctrl-C stops it.
    """
    settings = to_settings(values | {"method": "online"})
    options = build(StreamOptions, values)
    for name in settings.output.write:
        if name not in LIVE_OUTPUTS:
            raise OptionError(f"{name} cannot be written live; use {', '.join(LIVE_OUTPUTS)}")

    with _stop_signals() as stopping:  # Before the imports, which take a while.
        from rpca_video.cli.progress import StatusLine
        from rpca_video.live.address import parse_address
        from rpca_video.live.stream import Callbacks, Stream

        with closing(StatusLine(quiet=quiet)) as line:

            def tell(text: str) -> None:
                if not quiet or options.preview:  # A preview is no use without its address.
                    note(text)

            def announce(event: Event, ended: bool) -> None:
                if not quiet:  # With --json, stdout is the report alone.
                    with suppress(OSError):  # A reader that has left must not end the recording.
                        line.around(note if as_json else say)(_describe(event, ended))

            callbacks = Callbacks(
                stopping, line.around(tell), line.around(warn), line.show, announce
            )
            recorded = Stream(parse_address(source), settings, options, callbacks).run()
        if recorded is None:
            warn("stopped before the first frame; nothing was written")
            return 0
        return _conclude(recorded, as_json=as_json, quiet=quiet)


def _describe(event: Event, ended: bool) -> str:
    what = f"ended at {clock_time(event.end)}" if ended else f"started at {clock_time(event.start)}"
    zones = f" in {', '.join(event.zones)}" if event.zones else ""
    return f"event {event.event} {what}: {counted(event.objects, 'object')}{zones}"


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a request to stop, so that neither cuts a write short.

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
        say(f"  events  {len(report['events'])}, with {counted(report['objects'], 'object')}")
        say(f"  latency median {latency['p50']}, 99% within {latency['p99']}")
        say(f"  model   {live['refreshes']} refreshes, {live['early_refreshes']} of them early")
    return DAMAGED_EXIT_CODE if clip["damaged"] else 0
