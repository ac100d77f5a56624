"""Keeps a whole process within --max-memory, by fewer threads and a smaller share for the method.

The figures are upper bounds on the resident memory that was measured with each kind of input and
output, from 320×240 to 3840×2160.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rpca_video.compute.threads import MOST_CODEC_THREADS, MOST_PICTURE_THREADS, thread_count
from rpca_video.errors import InputError
from rpca_video.frames import Layout
from rpca_video.objects.analysis import WAITING_BYTES
from rpca_video.options import NO_VIDEO_OUTPUTS, OUTPUTS, OutputOptions
from rpca_video.video.colour import unpacked

MEGABYTE = 2**20
PROGRAM_BYTES = 440 * MEGABYTE  # The libraries, and the compiler on a first run.
PAGE_BYTES = 80 * MEGABYTE  # Matplotlib, and the thumbnails.
TRACKING_BYTES = 60 * MEGABYTE  # SciPy, and the frames that templates are taken from.
METHOD_SHARE = 0.25  # Of the limit. Only the default outputs may leave the method less.


class Cost(NamedTuple):
    """Bytes for each pixel of a frame."""

    fixed: float
    per_thread: float  # Beyond the first.


DECODER = Cost(50, 12)
FRAME_COPIES = Cost(10, 5)  # Times the bytes of a pixel.
INPAINTING = Cost(90, 70)
ENCODER = Cost(48, 14)
QUEUED_COPIES = 6  # Of the frames that wait for each output.
# Outputs that are not listed have one encoder.
ENCODERS = dict.fromkeys(NO_VIDEO_OUTPUTS, 0) | {
    "subtracted": 2,
    "clean": 2,
    "cutout": 2,
    "compare": 3,
}


class MemoryPlan(NamedTuple):
    threads: int
    method_bytes: int


def plan_memory(
    limit: int, layout: Layout, output: OutputOptions, method_least: int, *, incomplete: bool
) -> MemoryPlan:
    """Divide `limit` bytes, or raise with the least limit that would do.

    The method's share decides the masks, so it is the same whatever is written.
    """

    def overhead(output: OutputOptions, threads: int = 1) -> int:
        return _overhead(layout, output, threads, incomplete)

    least = overhead(output) + method_least
    if overhead(output) > overhead(OutputOptions()):
        least = max(least, math.ceil(overhead(output) / (1 - METHOD_SHARE)))
    if limit < least:
        raise InputError(
            f"{layout.width}×{layout.height} needs --max-memory {math.ceil(least / MEGABYTE)}M for "
            f"each job, and has {limit // MEGABYTE}M; raise it, lower --scale or --write less"
        )
    share = min(int(METHOD_SHARE * limit), limit - overhead(OutputOptions()))
    spare = limit - overhead(OutputOptions(tuple(OUTPUTS)), thread_count())
    method_bytes = max(method_least, share, spare)
    room = limit - method_bytes
    threads = max(n for n in range(1, thread_count() + 1) if overhead(output, n) <= room)
    return MemoryPlan(threads, method_bytes)


def _overhead(layout: Layout, output: OutputOptions, threads: int, incomplete: bool) -> int:
    """Return the bytes that everything but the method holds."""
    pixels = layout.width * layout.height
    shown = unpacked(layout) if output.needs_rgb else layout
    depth = shown.frame_bytes / pixels
    workers, coders = min(threads, MOST_PICTURE_THREADS) - 1, min(threads, MOST_CODEC_THREADS) - 1

    def on(cost: Cost, further_threads: int) -> float:
        return cost.fixed + cost.per_thread * further_threads

    readings = 1 if shown == layout else 2  # RGB frames come from a decoder of their own.
    each = readings * on(DECODER, workers) + depth * on(FRAME_COPIES, workers)
    each += incomplete * on(INPAINTING, workers)
    encoder = on(ENCODER, coders) if output.format in ("mp4", "mkv") else 0
    for name in output.write:
        each += ENCODERS.get(name, 1) * max(encoder, QUEUED_COPIES * depth)
    each += ("arrays" in output.write) * QUEUED_COPIES * 2 * 4 * depth / layout.dtype.itemsize
    fixed = PROGRAM_BYTES + PAGE_BYTES * ("html" in output.write) + TRACKING_BYTES * output.tracks
    return fixed + WAITING_BYTES * ("overlay" in output.write) + math.ceil(each * pixels)
