"""Speed and memory on large frames

Whole commands are timed from a warm kernel cache. The MOG2 script
(`benchmarks/script.py`) decodes with PyAV and writes the same two videos with the same encoder
settings; "codecs only" decodes the clip and encodes our own two results from memory, with no
start-up. The spider clip is native 1080p, and
the people clip is enlarged from 768×432. `update()` is timed over 500 frames of the people clip
with its refreshes, against MOG2's `apply` and `getBackgroundImage`.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

import rpca_video as rv
from benchmarks.harness import Table, load_frames, main, pictures, timed, write_resized
from benchmarks.peers import SUBTRACTORS
from benchmarks.script import Frames, Pair, transcode

PEOPLE, SPIDER = "clips/one-by-one-person-detection.mp4", "clips/spider_video.mp4"
SAMPLE = Path(__file__).parents[1] / "sample_clips/street.mp4"
FRAMES, HD = 600, (1920, 1080)
UPDATES, DISTINCT = 500, 125  # The distinct frames are played there and back, to save memory.


def run(*arguments: object, repeats: int = 2, **environment: str) -> tuple[bytes, float]:
    command = [sys.executable, "-m", *map(str, arguments)]
    return timed(lambda: subprocess.check_output(command, env=os.environ | environment), repeats)


def separate(clip: Path, folder: Path, repeats: int = 2, **environment: str) -> tuple[float, float]:
    """Return the default command's seconds and peak megabytes."""
    options = "-o", folder, "--json", "-q"
    seconds = []
    for _ in range(repeats):
        for report in folder.glob("*/report.json"):
            shutil.rmtree(report.parent)  # Or the finished result would be skipped.
        output, took = run("rpca_video", "separate", clip, *options, repeats=1, **environment)
        seconds.append(took)
    return min(seconds), json.loads(output)["peak_memory_mb"]


def codecs(clip: Path, folder: Path) -> float:
    videos = [
        list(pictures(folder / clip.stem / f"{name}.mp4", *HD))
        for name in ("background", "foreground")
    ]

    def replay(frames: Frames) -> Iterator[Pair]:
        return (pair for _, *pair in zip(frames, *videos, strict=True))

    return timed(lambda: transcode(clip, folder, replay))[1]


def commands(data: Path, folder: Path) -> Table:
    rows = []
    separate(write_resized(data / PEOPLE, folder / "warm.mp4", HD, 60), folder, 1)  # Compiles.
    for name, source in ("people", PEOPLE), ("spider", SPIDER):
        clip = write_resized(data / source, folder / f"{name}.mp4", HD, FRAMES)
        ours, memory = separate(clip, folder, repeats=1)
        peers = run("benchmarks.script", clip, folder, repeats=1)[1], codecs(clip, folder)
        rows.append([
            name,
            f"{ours:.1f} s, {memory:.0f} MB",
            f"{peers[0]:.1f} s (we are {peers[0] / ours:.2f}× as fast)",
            f"{peers[1]:.1f} s (we take {ours / peers[1]:.2f}× as long)",
        ])  # fmt: skip
    header = ["Clip", "`rpca-video separate`", "MOG2 script", "Codecs only"]
    return Table(f"The default command on {FRAMES} frames of 1080p", header, rows)


def scaling(data: Path, folder: Path) -> Table:
    rows = []
    for size, count in [
        ((160, 120), 2000),
        ((160, 120), 20_000),
        ((640, 360), 300),
        ((640, 360), 3000),
        ((1920, 1080), 60),
        ((3840, 2160), 60),
    ]:
        clip = write_resized(data / PEOPLE, folder / "scaled.mp4", size, count)
        seconds, memory = separate(clip, folder, repeats=1)
        rows.append(["×".join(map(str, size)), count, f"{seconds:.1f}", f"{memory:.0f}"])
    return Table("By size and length", ["Size", "Frames", "Seconds", "Peak MB"], rows)


def updates(data: Path, folder: Path) -> Table:
    rows = []
    for gray in (True, False):
        small = load_frames(data / PEOPLE, DISTINCT, gray=gray)
        frames = [cv2.resize(frame, HD) for frame in small]
        frames = (frames + frames[::-1]) * (UPDATES // DISTINCT // 2)

        def ours(frames: list = frames) -> None:
            with rv.OnlineSeparator() as separator:
                for frame in frames:
                    separator.update(frame)

        def peer(frames: list = frames) -> None:
            apply = SUBTRACTORS["MOG2"]()
            for frame in frames:
                apply(frame)

        own, other = (1000 * timed(work, n)[1] / len(frames) for work, n in [(ours, 2), (peer, 1)])
        rows.append(
            ["grey" if gray else "colour", f"{own:.2f}", f"{other:.1f}", f"{other / own:.1f}×"]
        )
    return Table("Online, ms a frame at 1080p", ["Frames", "`update()`", "MOG2", "Ratio"], rows)


def starts(data: Path, folder: Path) -> Table:
    times = {
        "`--help`": run("rpca_video", "--help", repeats=5)[1],
        "the sample clip": separate(SAMPLE, folder)[0],
        "the same, compiling first": separate(SAMPLE, folder, 1, NUMBA_CACHE_DIR=str(folder))[0],
    }
    return Table("Starting", ["Command", "Seconds"], [[k, f"{v:.2f}"] for k, v in times.items()])


def tables(data: Path) -> Iterator[Table]:
    for measure in (starts, commands, updates, scaling):
        with TemporaryDirectory() as folder:
            yield measure(data, Path(folder))


if __name__ == "__main__":
    main(tables, __doc__)
