"""How times, sizes, rates and lists are written on the command line."""

from __future__ import annotations

import re
from fractions import Fraction
from pathlib import Path

from rpca_video.options import OUTPUTS, Zone

NUMBER = r"(?:[0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})"
SIZE_PREFIXES = "kmgt"
# From a time lapse of a frame a day to a high-speed camera. Containers hold little beyond.
MIN_FPS = Fraction(1, 86_400)
MAX_FPS = 1_000_000


def parse_seconds(text: str) -> float:
    """Read "90", "1.5", "1:30" or "1:02:30.5" as seconds."""
    if not re.fullmatch(rf"(?:[0-9]{{1,9}}:){{0,2}}{NUMBER}", text):
        raise ValueError(f"{text!r} is not a time; write seconds (90.5) or a clock time (1:30.5)")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.split(":"))))


def parse_size(text: str) -> int:
    """Read "500M", "1.5GB" or "2GiB" as bytes. Units are powers of 1024."""
    match = re.fullmatch(rf"({NUMBER}) ?(?:([{SIZE_PREFIXES}])i?)?b?", text.lower())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 500M or 4G")
    power = SIZE_PREFIXES.index(match[2]) + 1 if match[2] else 0
    return int(Fraction(match[1]) * 1024**power)


def parse_rate(text: str) -> float:
    """Read "25", "29.97" or "30000/1001" as frames per second."""
    match = re.fullmatch(rf"({NUMBER})(?:/([1-9][0-9]{{0,8}}))?", text)
    if not match:
        raise ValueError(f"{text!r} is not a frame rate; write it like 25, 29.97 or 30000/1001")
    rate = Fraction(match[1]) / int(match[2] or 1)
    if not MIN_FPS <= rate <= MAX_FPS:
        raise ValueError(f"{text} is not between {MIN_FPS} and {MAX_FPS} frames a second")
    return float(rate)


def parse_missing(text: str) -> Path | float:
    """Read "value:255" as the value of missing pixels, and anything else as their mask's path."""
    if not text.startswith("value:"):
        return Path(text)
    if not re.fullmatch(rf"value:[-+]?{NUMBER}(?:[eE][-+]?[0-9]{{1,2}})?", text):
        raise ValueError(f"{text!r} does not name a number; write it like value:0")
    return float(text.removeprefix("value:"))


def parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{text!r} is not a setting; write it like video_size=1280x720")
    return name, value


def parse_zone(text: str) -> Zone:
    name, _, numbers = text.rpartition("=")
    if not (name and re.fullmatch(rf" *-?{NUMBER}(?: *, *-?{NUMBER})* *", numbers)):
        raise ValueError(f"{text!r} is not a zone; write it like door=10,20,100,50")
    return Zone(name, tuple(map(float, numbers.split(","))))


def parse_outputs(text: str) -> tuple[str, ...]:
    """Read a comma-separated list. Order and repeats do not change what is written."""
    names = {name.strip() for name in text.split(",")} - {""}
    if not names:
        raise ValueError(f"name at least one of {', '.join(OUTPUTS)}")
    unknown = sorted(names - set(OUTPUTS))  # Passed on: OutputOptions refuses them by name.
    return (*(name for name in OUTPUTS if name in names), *unknown)
