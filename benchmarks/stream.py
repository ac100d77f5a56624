"""Live streams

The real command plays clips/car-detection.mp4 in a loop: at 1080p, and for 100,000 small frames.
Processing is the separation alone; latency runs from a frame's arrival to its outputs' queues.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import IO, Any

import psutil

from benchmarks.harness import RATE, Table, in_scratch, main, pictures, write_resized

CLIP = "clips/car-detection.mp4"
SECONDS = 60  # Of 1080p: longer than the default window, so that the last refreshes are full size.
SOAK_FRAMES = 100_000
SOAK_SIZE = 160, 90
SOAK_SAMPLES = 5


def command(source: object, folder: Path, *more: str) -> list[str]:
    stream = [sys.executable, "-m", "rpca_video", "stream", str(source)]
    return [*stream, "-o", str(folder), "--json", "-q", *more]


def real_time(data: Path, folder: Path) -> Table:
    clip = write_resized(data / CLIP, folder / "1080p.mp4", (1920, 1080), SECONDS * RATE)
    subprocess.check_output(command(clip, folder, "--duration", "8"))  # Compiles the kernels.
    report = json.loads(subprocess.check_output(command(clip, folder)))
    live = report["stream"]
    counts = f"{live['frames']} frames, {live['dropped']} dropped, {live['refreshes']} refreshes"
    rows = [
        [name, *(f"{live[f'{name}_ms'][level]:.1f}" for level in ("p50", "p95", "p99", "max"))]
        for name in ("processing", "latency")
    ]
    title = (
        f"1080p at {RATE} frames/s, default outputs: {counts}, {report['peak_memory_mb']:.0f} MB"
    )
    return Table(title, ["ms per frame", "median", "95%", "99%", "longest"], rows)


def send(data: Path, pipe: IO[Any]) -> Iterator[int]:
    """Write Y4M as fast as it is read, and yield the count of frames at even intervals."""
    width, height = SOAK_SIZE
    frames = [frame.to_ndarray().tobytes() for frame in pictures(data / CLIP, width, height)]
    pipe.write(f"YUV4MPEG2 W{width} H{height} F{RATE}:1 Ip C420mpeg2\n".encode())
    for count, frame in enumerate(islice(cycle(frames), SOAK_FRAMES), 1):
        pipe.write(b"FRAME\n" + frame)
        if count % (SOAK_FRAMES // SOAK_SAMPLES) == 0:
            yield count


def soak(data: Path, folder: Path) -> Table:
    with psutil.Popen(command("-", folder), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        rows = [
            [f"{count:,}", f"{child.memory_info().rss / 2**20:.0f}", child.num_threads()]
            for count in send(data, child.stdin)
        ]
        live = json.loads(child.communicate()[0])["stream"]
    counts = f"{live['frames']:,} frames, {live['dropped']} dropped, {live['refreshes']} refreshes"
    title = f"Soak at {SOAK_SIZE[0]}×{SOAK_SIZE[1]} from a pipe: {counts}"
    return Table(title, ["frames", "resident MB", "threads"], rows)


def tables(data: Path) -> Iterator[Table]:
    return in_scratch(data, real_time, soak)


if __name__ == "__main__":
    main(tables, __doc__)
