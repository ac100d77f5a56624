"""What is written of a whole clip's or stream's objects: three tables and the heat map."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from rpca_video.errors import writing_to
from rpca_video.frames import Pixels
from rpca_video.objects.analysis import Analysis
from rpca_video.objects.events import Event
from rpca_video.objects.zones import ZoneUse
from rpca_video.options import ZONE_SEPARATOR, OutputOptions
from rpca_video.output.overlay import heatmap
from rpca_video.output.summary_table import message_cell
from rpca_video.steps import Object
from rpca_video.video import Source, to_rgb8
from rpca_video.video.writers.files import write_png

HEATMAP_NAME = "heatmap.png"

Row = Event | Object | ZoneUse


class ObjectOutputs(ExitStack):
    """A context manager. Rows are written as they become known."""

    def __init__(
        self, folder: Path, source: Source, options: OutputOptions, analysis: Analysis
    ) -> None:
        super().__init__()
        self._folder, self._source, self._write = folder, source, options.write
        self._analysis = analysis

    def __enter__(self) -> Self:
        if "objects" in self._write:
            self._analysis.listeners.append(self._open("objects.csv", Object._fields))
        if "events" in self._write:
            write = self._open("events.csv", Event._fields)
            self._analysis.events.listeners.append(lambda event, ended: write([event] * ended))
        return self

    def finish(self, plate: Pixels) -> None:
        if uses := self._analysis.zones.uses():
            self._open("zones.csv", ZoneUse._fields)(uses)
        if "heatmap" in self._write:
            with writing_to(path := self._folder / HEATMAP_NAME):
                write_png(path, heatmap(to_rgb8(plate, self._source), self._analysis))

    def _open(self, name: str, columns: Iterable[str]) -> Callable[[Iterable[Row]], None]:
        path, line_by_line = self._folder / name, 1 if self._source.live else -1

        with writing_to(path):
            file = self.enter_context(path.open("w", line_by_line, "utf-8", newline=""))
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(columns)

        def write(rows: Iterable[Row]) -> None:
            with writing_to(path):
                writer.writerows(map(_cell, row) for row in rows)

        return write


def _cell(value: object) -> object:
    """Zones' names are the user's text, which a spreadsheet must not run."""
    value = ZONE_SEPARATOR.join(value) if isinstance(value, tuple) else value
    return message_cell(value) if isinstance(value, str) else value
