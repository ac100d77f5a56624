"""The options that commands share. Their defaults and ranges live in `rpca_video.options`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click
import cloup

from rpca_video import options
from rpca_video.cli.notation import (
    parse_missing,
    parse_outputs,
    parse_rate,
    parse_seconds,
    parse_size,
    parse_zone,
)

T = TypeVar("T")

# Whether a path exists or can be read is found out later, as a failure of that input alone.
PATH = click.Path(path_type=Path, readable=False)


def _section(title: str) -> Callable[..., cloup.Option]:
    """Return a maker of options that the help lists under this title."""
    return lambda *names, **more: cloup.Option(names, group=cloup.OptionGroup(title), **more)


def sectioned(parameters: list[click.Parameter], epilog: str) -> Callable[..., click.Command]:
    """Return a command's decorator. Cloup needs one group for each title and command."""
    groups: dict[str, cloup.OptionGroup] = {}
    for option in parameters:
        if isinstance(option, cloup.Option) and option.group is not None:
            option.group = groups.setdefault(
                option.group.title, cloup.OptionGroup(option.group.title)
            )
    return cloup.command(params=parameters, epilog=epilog, align_option_groups=False)


reading = _section("Input")
output = _section("Output")
scene = _section("Separation")
tracking = _section("Objects and events")
gaps = _section("Missing pixels")
solver = _section("Solver settings")
running = _section("Where it runs")


def build(kind: Callable[..., T], values: dict[str, Any], **parts: Any) -> T:
    """Make an options dataclass from the parsed values that bear its fields' names."""
    names = {field.name for field in fields(kind)} & values.keys()  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names if values[name] is not None}, **parts)


def _methods(setting: str) -> str:
    takers = [name for name, settings in options.METHOD_SETTINGS.items() if setting in settings]
    return f"For {', '.join(takers)}."


def write_help(default: tuple[str, ...]) -> str:
    return f"Any of the outputs listed below, joined by commas.  [default: {','.join(default)}]"


def list_outputs(names: Iterable[str]) -> str:
    """Return a paragraph of a command's epilog."""
    lines = (f"  {name:<12}{options.OUTPUTS[name]}\n" for name in names)
    return "".join(["\b\nOutputs of --write:\n", *lines, "\n"])


PARAMETERS: list[click.Parameter] = [
    click.Argument(["inputs"], metavar="INPUT...", nargs=-1, required=True, type=PATH),
    reading("-r", "--recursive", is_flag=True, help="Search subfolders too, and mirror the tree."),
    reading("--gray", is_flag=True, help="Grayscale in and out."),
    reading("--start", type=parse_seconds, metavar="TIME", help="Begin here: 90, or 1:30."),
    reading("--duration", type=parse_seconds, metavar="TIME", help="Take only this much."),
    reading("--scale", type=float, metavar="FACTOR", help="Shrink the frames: 0.5 is half size."),
    reading(
        "--fps",
        type=parse_rate,
        metavar="RATE",
        help="A clock for stacks, arrays and frame folders. It replaces a video's own.",
    ),
    reading(
        "--channel",
        type=int,
        metavar="N",
        help="One channel of a TIFF stack, from 1.  [default: each gets a result]",
    ),
    output(
        "-o",
        "--output",
        "folder",
        type=PATH,
        metavar="DIR",
        help=f"Results go to DIR/<input's name>/.  [default: {options.DEFAULT_FOLDER}]",
    ),
    output(
        "--write",
        type=parse_outputs,
        metavar="LIST",
        help=write_help(options.DEFAULT_OUTPUTS),
    ),
    output(
        "--format",
        type=click.Choice(options.FORMATS),
        default=options.OutputOptions.format,
        show_default=True,
        help="mp4 plays in browsers; the others are lossless.",
    ),
    output(
        "--subtraction",
        type=click.Choice(options.SUBTRACTIONS),
        metavar="KIND",
        help="What subtracted holds: signed differences, only the bright or the dark ones, or "
        f"their ratio to the background.  [default: {options.SUBTRACTIONS[0]}]",
    ),
    output("--mute", is_flag=True, help=f"No sound in {', '.join(options.SOUND_OUTPUTS)}."),
    output("--overwrite", is_flag=True, help="Replace an existing result."),
    output("--json", "as_json", is_flag=True, help="Print one line of JSON per input."),
    output("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
    scene(
        "--method",
        type=click.Choice(list(options.METHOD_SETTINGS)),
        default=options.SeparationOptions.method,
        show_default=True,
        help="How the background is found.",
    ),
    scene(
        "--sensitivity",
        type=float,
        metavar="FACTOR",
        default=options.DEFAULT_SENSITIVITY,
        show_default=True,
        help="Higher finds fainter objects, and more noise.",
    ),
    scene(
        "--absorb",
        type=parse_seconds,
        metavar="SECONDS",
        help="A thing that lies perfectly still for this long is background until it moves. "
        f"For {', '.join(options.ABSORBING_METHODS)}.",
    ),
    scene(
        "--scenes",
        type=int,
        metavar="N",
        help="How many views the clip has, if they are not to be counted. For auto.",
    ),
    scene("--ignore", type=PATH, metavar="IMAGE", help="White regions are never foreground."),
    scene("--background", type=PATH, metavar="FILE", help="A still or clip of the empty scene."),
    scene("--truth", type=PATH, help="True background, masks or both, to score the result."),
    tracking(
        "--min-size",
        type=float,
        metavar="PIXELS",
        help=f"A thing of less area is no object.  [default: {options.DEFAULT_MIN_SIZE}]",
    ),
    tracking(
        "--min-duration",
        type=parse_seconds,
        metavar="SECONDS",
        help=f"A briefer thing is no object.  [default: {options.DEFAULT_MIN_DURATION:g}]",
    ),
    tracking(
        "--gap",
        type=parse_seconds,
        metavar="SECONDS",
        help=f"A shorter pause does not end an event.  [default: {options.DEFAULT_GAP:g}]",
    ),
    tracking(
        "--padding",
        type=parse_seconds,
        metavar="SECONDS",
        help=f"Of a clip, either side of its event.  [default: {options.DEFAULT_PADDING:g}]",
    ),
    tracking(
        "--zone",
        "zones",
        type=parse_zone,
        multiple=True,
        metavar="NAME=X,Y,W,H",
        help="A named box in the input's pixels, or a polygon as NAME=X1,Y1,X2,Y2,X3,Y3... "
        "Can be repeated.",
    ),
    gaps(
        "--missing",
        type=parse_missing,
        metavar="SPEC",
        help="Where pixels were not observed: a mask (image, video, folder or .npy; non-zero is "
        f"missing), or value:N. NaN always is. For {', '.join(options.COMPLETING_METHODS)}.",
    ),
    gaps("--drop", type=float, metavar="SHARE", help="Hide this share, and score the recovery."),
    gaps("--seed", type=int, metavar="N", help=f"Of --drop.  [default: {options.DEFAULT_SEED}]"),
    solver(
        "--lambda",
        "lam",
        type=float,
        metavar="WEIGHT",
        help=f"Weight of the sparse part; higher leaves more in the background. {_methods('lam')}",
    ),
    solver("--rank", type=int, metavar="N", help=f"Largest background rank. {_methods('rank')}"),
    solver("--tol", type=float, metavar="X", help=f"Stop at this residual. {_methods('tol')}"),
    solver("--max-iter", type=int, metavar="N", help=f"Iteration limit. {_methods('max_iter')}"),
    solver(
        "--tau",
        type=float,
        metavar="WEIGHT",
        help=f"Smoothness in time. {_methods('tau')}  [default: {options.DEFAULT_TAU:g}]",
    ),
    solver(
        "--refresh",
        type=int,
        metavar="FRAMES",
        help=f"Renew the online model this often.  [default: {options.DEFAULT_REFRESH}]",
    ),
    solver(
        "--window",
        type=int,
        metavar="FRAMES",
        help=f"How far back the online model looks.  [default: {options.DEFAULT_WINDOW}]",
    ),
    solver(
        "--projection",
        type=click.Choice(options.PROJECTIONS),
        help=f"How the online model is fitted to a frame.  [default: {options.PROJECTIONS[0]}]",
    ),
    running("-j", "--jobs", type=int, metavar="N", help="Inputs at a time.  [default: 1]"),
    running("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    running(
        "--max-memory",
        type=parse_size,
        metavar="SIZE",
        help="For all jobs together, such as 4G.  [default: half of what is available]",
    ),
]


def shared(name: str, **changes: object) -> click.Parameter:
    """Return one of these options for a command that has only one method, so lists none."""
    option = next(each for each in PARAMETERS if each.name == name)
    assert isinstance(option, cloup.Option)
    return copied(option, **{"help": option.help and option.help.partition(" For ")[0]} | changes)


def copied(parameter: click.Parameter, **changes: object) -> click.Parameter:
    """Return a parameter for another command, which gives it a help section of its own."""
    twin = copy(parameter)
    vars(twin).update(changes)
    return twin


def to_settings(values: dict[str, Any]) -> options.Settings:
    if isinstance(values.get("missing"), float):
        values = values | {"missing": None, "missing_value": values["missing"]}
    solver = build(options.SolverOptions, values)
    return options.Settings(
        build(options.ReadOptions, values),
        build(options.SeparationOptions, values, solver=solver),
        build(options.References, values),
        build(options.OutputOptions, values),
        build(options.MissingOptions, values),
        build(options.EventOptions, values),
    )
