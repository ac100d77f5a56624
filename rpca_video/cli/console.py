"""Lines on the terminal. Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import re

import click

# A URL's login. Click repeats an argument that it refuses, and a Path turns "//" into "/".
LOGIN = re.compile(r"\b((?:rtsp|http)s?:/+).*@", re.IGNORECASE)


def say(text: str) -> None:
    click.echo(_printable(text))


def note(text: str) -> None:
    click.echo(_printable(text), err=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def complain(text: str) -> None:
    note("error: " + LOGIN.sub(r"\1", text))


def figure(value: float | None, pattern: str) -> str:
    """Format a measure that may be undefined."""
    return "n/a" if value is None else pattern.format(value)


def _printable(text: str) -> str:
    """File names can hold line breaks, terminal escapes and bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
