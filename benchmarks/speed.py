"""Speed

The MOG2 script (`benchmarks/script.py`) decodes with PyAV and writes the same two videos with the
same encoder settings. MOG2 runs at the clip's size, which is its default, and at a width of 320
with its mask and background enlarged, which is faster and blurs that background. Each keeps the
better of two runs, taken in turn; a ratio above 1 is in our favour. The spider clip is native
1080p, and the others are resized. With `--drop`, the script gets whole frames and fills nothing.
`update()` is timed over 500 frames of the people clip with its refreshes. Starts are the median of
five runs, or of three with an empty kernel cache.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import cv2

import rpca_video as rv
from benchmarks.commands import mog2_script, run, separate
from benchmarks.harness import Table, in_scratch, load_frames, main, timed, write_resized
from benchmarks.script import FULL_WIDTH, SMALL_WIDTH, subtract

PEOPLE, SPIDER = "clips/one-by-one-person-detection.mp4", "clips/spider_video.mp4"
SAMPLE = Path(__file__).parents[1] / "sample_clips/street.mp4"
FRAMES, HD = 600, (1920, 1080)
BOTTLES = "clips/bottle-detection.mp4"
CLIPS = [
    ("people", PEOPLE, HD, FRAMES),
    ("spider", SPIDER, HD, FRAMES),
    ("bottles", BOTTLES, (640, 360), 1500),
    ("bottles", BOTTLES, (160, 120), 2000),
    ("bottles, `--drop 0.3`", BOTTLES, (640, 360), 300, "--drop", 0.3),
]
WIDTHS = FULL_WIDTH, SMALL_WIDTH
UPDATES, DISTINCT = 500, 125  # The distinct frames are played there and back, to save memory.


def commands(data: Path, folder: Path) -> Table:
    rows = []
    for name, source, size, count, *options in CLIPS:
        clip = write_resized(data / source, folder / "clip.mp4", size, count)
        separate(clip, *options, "--duration", 2)  # Compiles.
        turns = [
            (separate(clip, *options), *(mog2_script(clip, width) for width in WIDTHS))
            for _ in range(2)
        ]
        ours, *scripts = map(min, zip(*turns, strict=True))
        cells = (f"{each} ({each.seconds / ours.seconds:.2f}×)" for each in scripts)
        rows.append([name, f"{size[0]}×{size[1]} × {count:,}", ours, *cells])
    header = ["Clip", "Frames", "`rpca-video separate`", "MOG2 script", "The same at 320 wide"]
    return Table("The default command", header, rows)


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

        def peer(width: int, frames: list = frames) -> None:
            subtractor = cv2.createBackgroundSubtractorMOG2()
            for frame in frames:
                subtract(subtractor, frame, width)

        works = ours, *(partial(peer, width) for width in WIDTHS)
        own, *others = (1000 * timed(work, 2)[1] / len(frames) for work in works)
        cells = (f"{other:.1f} ({other / own:.2f}×)" for other in others)
        rows.append(["grey" if gray else "colour", f"{own:.1f}", *cells])
    header = ["Frames", "`update()`", "MOG2", "MOG2 at 320×180"]
    return Table("Online, ms a frame at 1080p", header, rows)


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
