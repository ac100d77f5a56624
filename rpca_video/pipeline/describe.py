"""The part of the report that a clip and a stream have in common."""

from __future__ import annotations

from rpca_video import __version__
from rpca_video.options import Settings
from rpca_video.report.document import FORMAT_VERSION, Report, describe_options, plain
from rpca_video.report.measures import Energy
from rpca_video.report.usage import MemoryWatch, Stopwatch
from rpca_video.separation.step import Summary
from rpca_video.video import Source


def describe_run(
    settings: Settings,
    source: Source,
    summary: Summary,
    energy: Energy,
    frames: int,
    stopwatch: Stopwatch,
    memory: MemoryWatch,
    truth: Report | None = None,
) -> Report:
    report = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "method": settings.separation.method,
        "options": describe_options(settings),
        "warnings": [*source.warnings, *summary.warnings],
        "input": {
            "path": source.path,
            "width": source.layout.width,
            "height": source.layout.height,
            "frames": frames,
            "first_frame": source.first_number,
            "duration": source.duration,
            "bit_depth": source.bit_depth,
            "damaged": source.damaged,
        },
        "solver": {
            "rank": summary.rank,
            "iterations": summary.iterations,
            "converged": summary.converged,
            "residual": summary.residual,
        },
        "foreground": {"share": energy.foreground_share},
        "snr_db": {
            "background": energy.background_snr,
            "foreground": energy.foreground_snr,
            "truth": truth["background"]["snr_db"] if truth and truth["background"] else None,
        },
        "truth": truth,
        "scenes": None,
        "missing": None,
        "recovery_error": None,
        "timing": stopwatch.describe(frames),
        "encoder": {"codec": None, "preset": None, "crf": None},
        "peak_memory_mb": memory.peak_megabytes(),
    }
    return dict(plain(report))
