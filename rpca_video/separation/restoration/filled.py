"""A method run on an incomplete clip as if it were whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from rpca_video.clip import ClipView, Frame, Pixels
from rpca_video.compute.memory import reuse_freed_memory
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.step import Step, Task

Separate = Callable[[Task], Iterator[Step]]


def separate_filled(
    task: Task, separate: Separate, fill: Callable[[Frame], Pixels]
) -> Iterator[Step]:
    """Yield steps whose frames are whole. A frame is filled only if the method loads it."""
    reuse_freed_memory()  # Filling makes many large, short-lived arrays.

    def load(frame: Frame) -> Pixels:
        pixels = fill(frame)
        return pixels if frame.missing is None else to_layout_type(pixels, task.clip.layout)

    def frames() -> Iterator[Frame]:
        return (Frame(each.index, each.time, partial(load, each)) for each in task.clip.frames())

    for step in separate(replace(task, clip=ClipView(task.clip, frames), incomplete=False)):
        yield replace(step, restored=step.frame.pixels)
