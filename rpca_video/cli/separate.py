"""`rpca-video separate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpca_video.cli.console import figure, note, print_error, say, warn
from rpca_video.cli.options import PARAMETERS, build, list_outputs, sectioned, to_settings
from rpca_video.errors import DAMAGED_EXIT_CODE, OptionError, RpcaVideoError, about
from rpca_video.options import OUTPUTS, TRACKED_OUTPUTS, BatchOptions, EventOptions
from rpca_video.output.report import Json, counted, to_json

if TYPE_CHECKING:
    from rpca_video.batch.outcome import Outcome

EXAMPLES = """\b
Examples:
  rpca-video separate clip.mp4
  rpca-video separate clip.mp4 --start 1:30 --duration 20 --write compare,mask
  rpca-video separate shot.mp4 --write clean,cutout
  rpca-video separate stack.tif --format tiff --write subtracted --subtraction ratio
  rpca-video separate recordings/ --recursive --jobs 4 -o results
"""


@sectioned(PARAMETERS, list_outputs(OUTPUTS) + EXAMPLES)
def separate(inputs: tuple[Path, ...], as_json: bool, quiet: bool, **values: Any) -> int:
    """Split clips into background and foreground.

    An INPUT is a video, a TIFF stack, a .npy array, a folder of frames, or a folder of clips.
    Each clip gets a result folder of its own. Finished results are skipped, so running again
    resumes.
    """
    return run_batch(inputs, values, _details, as_json=as_json, quiet=quiet)


def run_batch(
    inputs: tuple[Path, ...],
    values: dict[str, Any],
    details: Callable[[Json], list[str]],
    *,
    as_json: bool,
    quiet: bool,
    always: bool = False,
) -> int:
    """Return the exit code. `details` are printed for one input that is done, or `always`."""
    settings, options = to_settings(values), build(BatchOptions, values)
    if settings.events != EventOptions() and not settings.output.tracks:
        raise OptionError(
            "min-size, min-duration, gap and zone apply only to objects; "
            f"add one of {', '.join(TRACKED_OUTPUTS)} to --write"
        )

    from rpca_video.batch.run import Batch
    from rpca_video.cli.progress import Bars

    batch = Batch(inputs, settings, options)
    reporter = Reporter(details, single=batch.single, always=always, as_json=as_json, quiet=quiet)
    bars = Bars(len(batch), quiet=quiet)
    try:
        with closing(bars), closing(batch.run(bars.advance)) as outcomes:
            for outcome in outcomes:
                with bars.input_finished():
                    reporter.add(outcome)
    finally:
        for warning in dict.fromkeys(batch.warnings):
            warn(warning)
    return reporter.finish(options.folder)


@dataclass
class Reporter:
    """Prints each outcome as it comes, and a batch's totals at the end."""

    details: Callable[[Json], list[str]]
    single: bool
    always: bool
    as_json: bool
    quiet: bool
    outcomes: list[Outcome] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        if self.as_json:
            say(to_json(outcome.describe()))
        if outcome.report is None:
            print_error(str(outcome.error))
            return
        if outcome.status == "done" or outcome.damaged:
            for warning in outcome.report["warnings"]:
                warn(about(outcome.input, warning))
        if self.as_json or self.quiet:
            return
        if outcome.status == "done":
            say(f"{outcome.input} -> {outcome.folder}")
        elif self.single or self.always:
            say(f"{outcome.input}: skipped, already in {outcome.folder} (--overwrite redoes it)")
        if self.always or (self.single and outcome.status == "done"):
            for line in self.details(outcome.report):
                say(f"  {line}")

    def finish(self, folder: Path) -> int:
        """Sum up a batch, and return the exit code."""
        if self.single:
            return self.outcomes[0].exit_code
        counts = Counter(outcome.status for outcome in self.outcomes)
        if not (self.as_json or self.quiet):
            tally = f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed"
            reports = [each.report for each in self.outcomes if each.report]
            if events := [each["events"] for each in reports if each.get("events") is not None]:
                tally += f"; {counted(sum(map(len, events)), 'event')}"
            say(f"{tally}; results are in {folder}")
        if counts["failed"]:
            note(f"{counts['failed']} of {len(self.outcomes)} inputs failed:")
            for outcome in self.outcomes:
                if outcome.error is not None:
                    note(f"  {outcome.input}")
            misused = all(isinstance(each.error, OptionError) for each in self.outcomes)
            return (OptionError if misused else RpcaVideoError).exit_code
        return DAMAGED_EXIT_CODE if any(outcome.damaged for outcome in self.outcomes) else 0


def _details(report: Json) -> list[str]:
    clip, solver, timing = report["input"], report["solver"], report["timing"]
    snr = {name: figure(value, "{:.1f} dB") for name, value in report["snr_db"].items()}
    lines = [
        f"wrote   {', '.join([*report['files'], 'report.json'])}",
        f"model   {report['method']}, rank {solver['rank']}, "
        f"{report['foreground']['share']:.2%} of the pixels are foreground",
        f"SNR     background {snr['background']}, foreground {snr['foreground']}",
        f"speed   {clip['frames']} frames of {clip['width']}x{clip['height']} in "
        f"{timing['total']:.1f} s, {timing['fps']:.0f} frames/s",
    ]
    if report["scenes"] and report["scenes"]["count"] > 1:
        lines.append(f"scenes  {report['scenes']['count']}, each with its own background")
    if report["events"] is not None:
        lines.append(
            f"events  {len(report['events'])}, with {counted(report['objects'], 'object')}"
        )
    if scale := report["subtracted"]:
        value = "ratio" if scale["kind"] == "ratio" else "difference"
        lines.append(f"gain    subtracted is {scale['zero']:g} + {scale['gain']:g} x the {value}")
    if missing := report.get("missing"):
        error = report["recovery_error"]
        recovery = "" if error is None else f", recovery error {error:.4f}"
        lines.append(f"missing {missing['share']:.2%} of the pixels{recovery}")
    truth = report["truth"] or {}
    if truth.get("background"):
        lines.append(f"truth   background SNR {snr['truth']}")
    if truth.get("masks"):
        lines.append(f"truth   F-measure {figure(truth['masks']['f_measure'], '{:.3f}')}")
    return lines
