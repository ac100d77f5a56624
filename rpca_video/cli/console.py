"""Lines on the terminal. Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import re

import click

# Click repeats an argument that it refuses, and a Path turns "//" into "/". A URL's login, path
# and query may all be secret; only a tag in brackets is not.
LOGIN = re.compile(r"\b((?:rtsp|http)s?:/+).*@", re.IGNORECASE)
URL_PATH = re.compile(r"\b((?:rtsp|http)s?:/+[^/?\s]+)[/?][^\[\s]\S*?(?=[:;,)']*(\s|$))", re.I)


def say(text: str) -> None:
    click.echo(_printable(text))


def note(text: str) -> None:
    click.echo(_printable(text), err=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def print_error(text: str) -> None:
    note("error: " + URL_PATH.sub(r"\1", LOGIN.sub(r"\1", text)))


def figure(value: float | None, pattern: str) -> str:
    """Format a measure that may be undefined."""
    return "n/a" if value is None else pattern.format(value)


def _printable(text: str) -> str:
    """File names can hold line breaks, terminal escapes and bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
