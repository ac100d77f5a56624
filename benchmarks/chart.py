"""The benchmark page's chart of accuracy against speed."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

CHART = Path(__file__).parents[1] / "docs/images/accuracy.png"
LABELS = {"auto": "rpca-video", "online": "rpca-video, online", "median": "temporal median"}


def draw_chart(scores: dict[str, float], milliseconds: dict[str, float]) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, score in scores.items():
        colour = "tab:blue" if method in ("auto", "online") else "dimgrey"
        point = 1000 / milliseconds[method], score
        axes.plot(*point, "o", color=colour, markersize=8)
        label = LABELS.get(method, method)
        axes.annotate(label, point, (0, 8), textcoords="offset points", ha="center", color=colour)
    axes.set(xlabel="frames a second, at about 320×240", ylabel="mean F-measure")
    axes.margins(0.15)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=120)
