"""Frames in, backgrounds and masks out. No paths and no codecs."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial

from rpca_video.compute.threads import serial_blas, serial_opencv
from rpca_video.options import SeparationOptions
from rpca_video.separation.auto.method import separate_offline
from rpca_video.separation.doubts import watch_foreground
from rpca_video.separation.matrix.method import least_matrix_memory, separate_matrix
from rpca_video.separation.online.tracker import least_online_memory, separate_online
from rpca_video.separation.restoration.offline import restore_offline
from rpca_video.separation.restoration.online import restore_online
from rpca_video.separation.sampling import FEWEST_HELD
from rpca_video.separation.step import Step, Summary, Task

__all__ = ["Step", "Summary", "Task", "least_memory", "separate_clip"]


def least_memory(task: Task, options: SeparationOptions) -> int:
    """Return the bytes that the method cannot do without."""
    if options.method == "auto":
        return FEWEST_HELD * task.clip.layout.frame_bytes
    if options.method == "online":
        return least_online_memory(task.clip.layout)
    return least_matrix_memory(task, options)


def separate_clip(task: Task, options: SeparationOptions, summary: Summary) -> Generator[Step]:
    """Yield one step for each frame, in order, and fill `summary` on the way."""
    method = {"auto": separate_offline, "online": separate_online}.get(
        options.method, separate_matrix
    )
    separate = partial(method, options=options, summary=summary)
    if task.incomplete and method is separate_offline:
        steps = restore_offline(task, separate, options.max_memory)
    elif task.incomplete and method is separate_online:
        steps = restore_online(task, separate)
    else:
        steps = separate(task)
    with serial_blas(), serial_opencv():
        yield from watch_foreground(steps, summary)
