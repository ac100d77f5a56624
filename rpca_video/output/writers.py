"""The outputs of --write and frames.csv, written frame by frame. Nothing else is drawn."""

from __future__ import annotations

import csv
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, Self, TextIO

from rpca_video.foreground.matting import matte
from rpca_video.frames import Layout, Mask, Pixels
from rpca_video.objects.analysis import Analysis
from rpca_video.options import OutputOptions
from rpca_video.output import pictures
from rpca_video.output.clean import Cleaner
from rpca_video.output.measures import Box, Measures
from rpca_video.output.overlay import Overlay
from rpca_video.output.record import FRAME_COLUMNS
from rpca_video.output.report import NOTHING_WRITTEN, SubtractedInfo, Written
from rpca_video.output.subtracted import Subtraction
from rpca_video.steps import Step, Summary
from rpca_video.video import (
    Source,
    Writer,
    open_array_writer,
    open_cutout_writer,
    open_numbers_writer,
    open_writer,
    write_still,
)


class VideoOutput(NamedTuple):
    draw: Callable[[Step, Layout], Pixels]
    layout: Callable[[Layout], Layout] = lambda layout: layout


VIDEOS = {
    "background": VideoOutput(pictures.background),
    "foreground": VideoOutput(pictures.foreground),
    "mask": VideoOutput(pictures.mask, pictures.mask_layout),
    "residual": VideoOutput(pictures.residual, pictures.residual_layout),
    "compare": VideoOutput(pictures.compare, pictures.compare_layout),
    "restored": VideoOutput(pictures.restored),
}
STILL_VIDEOS = "background", "foreground"  # Most of each frame is as it was in the last.


def _overlay(source: Source, analysis: Analysis) -> VideoOutput:
    overlay = Overlay(source.layout, source.colour, analysis)
    return VideoOutput(lambda step, _: overlay.draw(step), lambda _: overlay.layout)


class Outputs(ExitStack):
    """A context manager over all the writers. Leaving it by an error abandons their files."""

    def __init__(
        self,
        folder: Path,
        source: Source,
        options: OutputOptions,
        analysis: Analysis | None = None,
        subtraction: Subtraction | None = None,
    ) -> None:
        super().__init__()
        self._analysis, self._subtraction = analysis, subtraction
        self._folder, self._source, self._options = folder, source, options
        self._writers: list[Writer] = []
        self._feeds: list[Callable[[Step], None]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for name in self._options.write:
                if name in VIDEOS:
                    self._open_video(stack, name, VIDEOS[name])
                elif name == "overlay" and self._analysis:
                    self._open_video(stack, name, _overlay(self._source, self._analysis))
                elif name == "subtracted" and self._subtraction:
                    self._open_subtracted(stack, self._subtraction)
                elif name == "clean":
                    self._open_clean(stack)
                elif name == "cutout":
                    self._open_cutout(stack)
                elif name == "arrays":
                    self._open_array(stack, "background.npy", lambda step: step.background)
                    self._open_array(stack, "foreground.npy", pictures.signed_foreground)
                    if "restored" in self._options.write:
                        self._open_array(stack, "restored.npy", lambda step: step.picture)
            self.push(stack.pop_all())
        return self

    def write(self, step: Step) -> None:
        for feed in self._feeds:
            feed(step)

    def finish(self, summary: Summary) -> None:
        """Write the stills: those of the longest scene, and of each if there are several."""
        if {"plate", "panorama"} & set(self._options.write):
            self._write_stills("", summary.plate, summary.panorama)
            scenes = zip_longest(summary.scene_plates, summary.scene_panoramas)
            for scene, (plate, panorama) in enumerate(scenes, 1):
                self._write_stills(f"-{scene}", plate, panorama)
        self.close()

    @property
    def written(self) -> Written:
        if not self._writers:
            return NOTHING_WRITTEN
        warnings = [line for writer in self._writers for line in writer.warnings]
        used = self._subtraction
        scale = SubtractedInfo(used.kind, used.gain, used.zero) if used else None
        return Written(warnings, self._writers[0].encoder, scale)

    def _write_stills(self, suffix: str, plate: Pixels, panorama: Pixels | None) -> None:
        source = self._source
        if "plate" in self._options.write:
            write_still(self._folder / f"plate{suffix}.png", plate, source)
        if "panorama" in self._options.write:
            if panorama is not None:
                plate, source = panorama, copy(source)
                source.layout = pictures.panorama_layout(panorama, source.layout)
            write_still(self._folder / f"panorama{suffix}.png", plate, source)

    def _open_video(self, stack: ExitStack, name: str, video: VideoOutput) -> None:
        layout = self._source.layout
        writer = self._open_writer(name, video.layout(layout))
        self._writers.append(stack.enter_context(writer))
        self._feeds.append(lambda step: writer.write(video.draw(step, layout), step.frame.time))

    def _open_subtracted(self, stack: ExitStack, subtraction: Subtraction) -> None:
        if self._options.format == "tiff":
            writer = open_numbers_writer(self._folder, "subtracted", self._source)
        else:
            writer = self._open_writer("subtracted", subtraction.layout)
        self._add_slow(
            stack, writer, lambda step: subtraction.draw(step.frame.pixels, step.background)
        )

    def _open_clean(self, stack: ExitStack) -> None:
        cleaner = Cleaner(self._source.layout)
        writer = self._open_writer("clean", self._source.layout)
        self._add_slow(stack, writer, lambda step: cleaner.clean(*self._layers(step)))

    def _open_cutout(self, stack: ExitStack) -> None:
        writer = open_cutout_writer(self._folder, self._options.format, self._source)
        self._add_slow(stack, writer, lambda step: matte(*self._layers(step), self._source.layout))

    def _open_writer(self, name: str, layout: Layout) -> Writer:
        format, sound = self._options.format, self._options.has_sound(name)
        still = name in STILL_VIDEOS
        return open_writer(
            self._folder, name, format, self._source, layout, sound=sound, still=still
        )

    def _add_slow(self, stack: ExitStack, writer: Writer, draw: Callable[[Step], Pixels]) -> None:
        """Add an output that takes long enough to be drawn on its writer's thread."""
        self._writers.append(stack.enter_context(writer))
        self._feeds.append(lambda step: writer.draw(partial(draw, step), step.frame.time))

    def _layers(self, step: Step) -> tuple[Pixels, Pixels, Mask]:
        return step.frame.pixels, pictures.background(step, self._source.layout), step.mask

    def _open_array(self, stack: ExitStack, name: str, draw: Callable[[Step], Pixels]) -> None:
        writer = open_array_writer(self._folder / name, self._source.layout.shape)
        stack.enter_context(writer)
        self._feeds.append(lambda step: writer.write(draw(step)))


class FrameTable:
    """Writes each row as it comes, so that a long clip takes no more memory."""

    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(FRAME_COLUMNS)

    def add(self, step: Step, measures: Measures) -> None:
        energy, box = measures
        ratios = energy.background_snr, energy.foreground_snr
        self._writer.writerow(
            [
                step.frame.index + 1,
                f"{float(step.frame.time):.6f}",
                f"{energy.foreground_share:.8f}",  # One pixel of an 8K frame still shows.
                *(box or [""] * len(Box._fields)),
                *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios),
                step.scene,
            ]
        )
