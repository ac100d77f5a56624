"""Batches

The real command on copies of one synthetic clip of 25 frames at 160×120.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.commands import run
from benchmarks.harness import Table, main
from rpca_video.synth import write_scene

SHORT_CLIP = {"width": 160, "height": 120, "frames": 25}  # A second from a small camera.


class Timing(NamedTuple):
    wall: float
    processing: float  # The sum of the reports' own totals.


def copies(clip: Path, count: int) -> Path:
    folder = clip.with_name(f"copies-{count}")
    folder.mkdir(exist_ok=True)
    for number in range(count):
        shutil.copy(clip, folder / f"{number}.mp4")
    return folder


def separate(folder: Path, output: Path, jobs: int = 1) -> Timing:
    lines, wall = run("rpca_video", "separate", folder, "-o", output, "--json", "--jobs", jobs)
    reports = map(json.loads, lines.splitlines())
    return Timing(wall, sum(report["timing"]["total"] for report in reports))


def tables(data: Path, clips: int = 200, many: int = 2000) -> Iterator[Table]:
    with TemporaryDirectory() as name:
        root = Path(name)
        clip = write_scene(root, **SHORT_CLIP)[0]
        separate(clip, root / "warm-up")  # Compiles the kernels.
        small, large = copies(clip, clips), copies(clip, many)
        one = separate(small, root / "one")
        two = separate(small, root / "two", jobs=2)
        long = separate(large, root / "long")
        again = separate(large, root / "long")

    runs = [
        (f"{clips} clips", one, one.processing, "their summed processing time"),
        (f"{clips} clips, `--jobs 2`", two, one.wall, "`--jobs 1`"),
        (f"{many} clips", long, one.wall, f"{clips} clips"),
        (f"{many} finished clips", again, long.wall, "their first run"),
    ]
    rows = [
        [name, f"{took.wall:.1f}", f"{took.wall / base:.3f}", to] for name, took, base, to in runs
    ]
    yield Table("What a batch costs", ["Run", "Seconds", "Ratio", "To"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
