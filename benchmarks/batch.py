"""What a batch costs beyond its clips, as ratios within one run.

python benchmarks/batch.py [--clips 200] [--many 2000]
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rpca_video.synth import write_scene

SHORT_CLIP = {"width": 160, "height": 120, "frames": 50}  # Two seconds from a small camera.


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
    command = [sys.executable, "-m", "rpca_video", "separate", folder, "-o", output, "--json"]
    began = time.perf_counter()
    done = subprocess.run([*command, "--jobs", str(jobs)], stdout=subprocess.PIPE, check=True)
    wall = time.perf_counter() - began
    reports = map(json.loads, done.stdout.splitlines())
    return Timing(wall, sum(report["timing"]["total"] for report in reports))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=200)
    parser.add_argument("--many", type=int, default=2000)
    arguments = parser.parse_args()
    clips, many = arguments.clips, arguments.many

    with TemporaryDirectory() as name:
        root = Path(name)
        clip = write_scene(root, **SHORT_CLIP)[0]
        separate(clip, root / "warm-up")  # Compiles the kernels.
        small, large = copies(clip, clips), copies(clip, many)
        one = separate(small, root / "one")
        two = separate(small, root / "two", jobs=2)
        long = separate(large, root / "long")
        again = separate(large, root / "long")

    print("| Run | Seconds | Ratio | To |\n|---|---|---|---|")
    for run, timing, base, against in [
        (f"{clips} clips", one, one.processing, "their summed processing time"),
        (f"{clips} clips, `--jobs 2`", two, one.wall, "`--jobs 1`"),
        (f"{many} clips", long, one.wall, f"{clips} clips"),
        (f"{many} finished clips", again, long.wall, "their first run"),
    ]:
        print(f"| {run} | {timing.wall:.1f} | {timing.wall / base:.3f} | {against} |")


if __name__ == "__main__":
    main()
