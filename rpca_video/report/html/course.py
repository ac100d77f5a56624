"""frames.csv, cut down to as many points as a chart can show."""

from __future__ import annotations

import csv
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

MOST_POINTS = 600


class Point(NamedTuple):
    """Some frames in a row. An SNR that none of them has is NaN."""

    time: float
    share: float  # The greatest, so that a brief event in a long clip still shows.
    snr_background: float
    snr_foreground: float


def read_course(table: Path, frames: int) -> list[Point]:
    with table.open(newline="", encoding="utf-8") as file:
        bins = groupby(csv.DictReader(file), lambda row: int(row["frame"]) * MOST_POINTS // frames)
        return [_point(list(rows)) for _, rows in bins]


def _point(rows: list[dict[str, str]]) -> Point:
    def mean(column: str) -> float:
        return fmean([float(row[column]) for row in rows if row[column]] or [float("nan")])

    share = max(float(row["foreground_share"]) for row in rows)
    return Point(mean("time"), share, mean("snr_background"), mean("snr_foreground"))
