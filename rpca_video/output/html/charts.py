"""The charts of a page, as SVG, and the timeline's data. No text from the user reaches them."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rpca_video.frames import Pixels
from rpca_video.output.report import STAGES, Json

CARD_INCHES = 4.2, 2.7
WIDE_INCHES, NARROW_INCHES = (13.0, 3.8), (4.4, 3.8)
# The time axis's ends, as shares of the chart's width; the page draws its cursor between them.
WIDE_AXIS, NARROW_AXIS = (0.06, 0.99), (0.18, 0.97)
MOST_POINTS = 600  # Of the timeline. A longer clip is binned.
MOST_SHADED = 200  # Scene ranges that are shaded. More would be thinner than a line.
MOST_VALUES = 50  # Singular values and components that are shown.
BLUE, ORANGE, GREY = "#1f63b5", "#c9560c", "#dddddd"


class TimelinePoint(NamedTuple):
    """A bin of consecutive frames. An SNR that none of them has is NaN."""

    time: float
    share: float  # The greatest, so that a brief event in a long clip still shows.
    snr_background: float
    snr_foreground: float


def read_timeline(table: Path, frames: int) -> list[TimelinePoint]:
    with table.open(newline="", encoding="utf-8") as file:
        bins = groupby(csv.DictReader(file), lambda row: int(row["frame"]) * MOST_POINTS // frames)
        return [_point(list(rows)) for _, rows in bins]


def _point(rows: list[dict[str, str]]) -> TimelinePoint:
    def mean(column: str) -> float:
        return fmean([float(row[column]) for row in rows if row[column]] or [float("nan")])

    share = max(float(row["foreground_share"]) for row in rows)
    return TimelinePoint(mean("time"), share, mean("snr_background"), mean("snr_foreground"))


def scene_colour(scene: int) -> str:
    palette = colormaps["Set2"]
    return to_hex(palette((scene - 1) % palette.N))


def timeline(
    points: Sequence[TimelinePoint], ranges: Sequence[Json], end: float, *, wide: bool
) -> bytes:
    figure = Figure(WIDE_INCHES if wide else NARROW_INCHES)
    left, right = WIDE_AXIS if wide else NARROW_AXIS
    figure.subplots_adjust(left, 0.13, right, 0.92, hspace=0.35)
    upper, lower = figure.subplots(2, sharex=True)
    time, share, background, foreground = np.transpose(points)
    upper.fill_between(time, share, color=BLUE, alpha=0.25, linewidth=0)
    upper.plot(time, share, color=BLUE, linewidth=1)
    upper.set(ylabel="Foreground", xlim=(0, end), ylim=(0, max(1.1 * share.max(), 0.01)))
    upper.yaxis.set_major_formatter(PercentFormatter(1))
    lower.plot(time, background, color=BLUE, linewidth=1, label="background")
    lower.plot(time, foreground, color=ORANGE, linewidth=1, label="foreground")
    lower.set(ylabel="SNR (dB)", xlabel="Seconds")
    lower.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2, frameon=False)
    longest = sorted(ranges, key=lambda each: each["start"] - each["end"])[:MOST_SHADED]
    for each in longest if len(ranges) > 1 else ():
        start, stop, scene = each["start"], each["end"], each["scene"]
        for axes in (upper, lower):
            axes.axvspan(start, stop, color=scene_colour(scene), alpha=0.3, linewidth=0, zorder=0)
        if (stop - start) / end * figure.get_figwidth() > 0.15:  # Inches that a number needs.
            place = upper.get_xaxis_transform()
            upper.text((start + stop) / 2, 1.04, str(scene), ha="center", transform=place)
    return _svg(figure)


def singular_values(values: Sequence[float]) -> bytes:
    figure, axes = _card("Number", "Singular value")
    _draw_series(axes, values[:MOST_VALUES], "The low-rank part is zero")
    return _svg(figure)


def convergence(history: Sequence[float]) -> bytes:
    figure, axes = _card("Iteration", "Relative residual")
    _draw_series(axes, history, "No iteration was needed")
    return _svg(figure)


def retained_variance(shares: Mapping[str, Pixels]) -> bytes:
    figure, axes = _card("Components", "Variance retained")
    for (name, values), colour in zip(shares.items(), (ORANGE, BLUE), strict=True):
        retained = np.cumsum([0, *values[:MOST_VALUES]])
        axes.plot(retained, color=colour, label=name if len(values) else f"{name} (constant)")
    axes.set_ylim(0, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", frameon=False)
    return _svg(figure)


def stages(timing: Mapping[str, float]) -> bytes:
    figure, axes = _card("Seconds", "")
    axes.bar_label(axes.barh(STAGES, [timing[name] for name in STAGES], color=BLUE), fmt=" %.2f")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.invert_yaxis()
    axes.margins(x=0.2)
    return _svg(figure)


def _card(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(CARD_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure, axes


def _draw_series(axes: Axes, values: Sequence[float], otherwise: str) -> None:
    if not any(value > 0 for value in values):
        axes.text(0.5, 0.5, otherwise, ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    marker = "." if len(values) <= MOST_VALUES else ""
    axes.plot(range(1, len(values) + 1), values, color=BLUE, marker=marker)
    axes.set_yscale("log", nonpositive="mask")


def _svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color=GREY, linewidth=0.5)
        axes.set_axisbelow(True)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
