"""The charts of a page as SVG. No text from the user reaches them."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rpca_video.frames import Pixels
from rpca_video.output.report import STAGES

CARD_INCHES = 4.2, 2.7
MOST_VALUES = 50  # Singular values and components that are shown.
BLUE, ORANGE, GREY = "#1f63b5", "#c9560c", "#dddddd"


def scene_colour(scene: int) -> str:
    palette = colormaps["Set2"]
    return to_hex(palette((scene - 1) % palette.N))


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
