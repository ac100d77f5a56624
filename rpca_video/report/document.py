"""The report as strict JSON."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from fractions import Fraction
from pathlib import PurePath
from typing import Any

from rpca_video.options import Settings

FORMAT_VERSION = 1

Report = dict[str, Any]


def plain(value: Any) -> Any:
    """Return `value` in JSON's own types, with null for NaN and infinity."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, float | Fraction):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "item"):  # A NumPy scalar.
        return plain(value.item())
    return value


def to_json(value: Any, *, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, allow_nan=False)


def clock_time(seconds: float) -> str:
    """Return a time as --start reads it: 1:02.50, or 1:00:02.50."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02d}" if hours else str(minutes)) + f":{hundredths / 100:05.2f}"


def describe_options(settings: Settings) -> Report:
    """Return the settings in one flat table, named as on the command line."""
    separation = asdict(settings.separation)
    solver = separation.pop("solver")
    solver["lambda"] = solver.pop("lam")
    others = asdict(settings.reading) | asdict(settings.references) | asdict(settings.output)
    options: Report = plain(separation | solver | others | asdict(settings.missing))
    return options
