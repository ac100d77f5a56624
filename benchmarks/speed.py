"""Speed

The MOG2 script (`benchmarks/script.py`) decodes with PyAV and writes the same two videos with the
same encoder settings. "Codecs only" decodes the clip and encodes our own two results from memory,
with no start-up. The three take turns, and each keeps the better of two runs. The spider clip is
native 1080p, and the people clip is enlarged from 768×432. `update()` is timed over 500 frames of
the people clip with its refreshes, against MOG2's `apply` and `getBackgroundImage`. Starts are the
median of five runs, or of three with an empty kernel cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import cv2

import rpca_video as rv
from benchmarks.commands import mog2_script, run, separate
from benchmarks.harness import Table, in_scratch, load_frames, main, pictures, timed, write_resized
from benchmarks.script import Frames, Pair, transcode

PEOPLE, SPIDER = "clips/one-by-one-person-detection.mp4", "clips/spider_video.mp4"
SAMPLE = Path(__file__).parents[1] / "sample_clips/street.mp4"
FRAMES, HD = 600, (1920, 1080)
UPDATES, DISTINCT = 500, 125  # The distinct frames are played there and back, to save memory.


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
    for name, source in ("people", PEOPLE), ("spider", SPIDER):
        clip = write_resized(data / source, folder / f"{name}.mp4", HD, FRAMES)
        separate(clip, output=folder)  # Compiles, and gives the codecs their pictures.
        turns = [(separate(clip), mog2_script(clip), codecs(clip, folder)) for _ in range(2)]
        ours, script, bare = map(min, zip(*turns, strict=True))
        rows.append([
            name,
            ours,
            f"{script} (we are {script.seconds / ours.seconds:.2f}× as fast)",
            f"{bare:.1f} s (we take {ours.seconds / bare:.2f}× as long)",
        ])  # fmt: skip
    header = ["Clip", "`rpca-video separate`", "MOG2 script", "Codecs only"]
    return Table(f"The default command on {FRAMES} frames of 1080p", header, rows)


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
            subtractor = cv2.createBackgroundSubtractorMOG2()
            for frame in frames:
                subtractor.apply(frame)
                subtractor.getBackgroundImage()

        own, other = (1000 * timed(work, 2)[1] / len(frames) for work in (ours, peer))
        rows.append(
            ["grey" if gray else "colour", f"{own:.2f}", f"{other:.1f}", f"{other / own:.1f}×"]
        )
    return Table("Online, ms a frame at 1080p", ["Frames", "`update()`", "MOG2", "Ratio"], rows)


def starts(data: Path, folder: Path) -> Table:
    separate(SAMPLE)
    times = {
        "`--help`": [run("rpca_video", "--help")[1] for _ in range(5)],
        "the sample clip": [separate(SAMPLE).seconds for _ in range(5)],
        "the same, compiling first": [
            separate(SAMPLE, NUMBA_CACHE_DIR=folder / str(turn)).seconds for turn in range(3)
        ],
    }
    rows = [[name, f"{median(seconds):.2f}"] for name, seconds in times.items()]
    return Table("Starting", ["Command", "Seconds"], rows)


def tables(data: Path) -> Iterator[Table]:
    return in_scratch(data, starts, commands, updates)


if __name__ == "__main__":
    main(tables, __doc__)
