"""Click plumbing: options in titled sections, and values in our own notations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click

T = TypeVar("T")

# Whether a path exists or can be read is found out later, as a failure of that input alone.
PATH = click.Path(path_type=Path, readable=False)


class Option(click.Option):
    """An option that knows under which title the help lists it."""

    def __init__(self, *names: str, section: str, **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section = section


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (option for option in self.get_params(ctx) if isinstance(option, click.Option))
        for title, section in groupby(options, lambda option: getattr(option, "section", "Help")):
            with formatter.section(title):
                formatter.write_dl([row for item in section if (row := item.get_help_record(ctx))])


def build(kind: Callable[..., T], values: dict[str, Any], **parts: Any) -> T:
    """Make an options dataclass from the parsed values that bear its fields' names."""
    names = {field.name for field in fields(kind)} & values.keys()  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names if values[name] is not None}, **parts)
