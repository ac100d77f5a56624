"""Every size, method and output

Each is run once, after a short run that compiles its kernels, on bottle-detection.mp4 resized and
looped. The last column is the command's time over that of the MOG2 script on the same video, which
writes two MP4s whatever we write. Python is `rv.separate` on the path, in a process that has
already imported it; it writes nothing, and is left out where its result would pass 3 GB.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

import rpca_video as rv
from benchmarks.commands import Cost, mog2_script, separate
from benchmarks.harness import Table, in_scratch, load_frames, main, timed, write_resized
from benchmarks.speed import BOTTLES

LENGTHS = {
    (160, 120): (50, 2000, 20_000),
    (640, 360): (50, 300, 3000),
    (1920, 1080): (50, 500),
    (3840, 2160): (50, 200),
}
SIZE, FRAMES = (640, 360), 200  # Of the clip that the options are tried on.
BYTES_PER_PIXEL, MOST_BYTES = 25, 3 * 2**30  # Of a result in Python.
WARM_UP = "--duration", 1
# The command's options, and the keywords that mean the same.
OPTIONS: dict[str, dict[str, Any] | None] = {
    "--gray": {"gray": True},
    "--scale 0.5": {"scale": 0.5},
    **{f"--method {name}": {"method": name} for name in ("online", "alm", "pca")},
    "--absorb 2": {"absorb": 2},
    "--drop 0.3": {"drop": 0.3},
    "--drop 0.3 --method online": {"drop": 0.3, "method": "online"},
    "--drop 0.3 --method rirpca --gray": {"drop": 0.3, "method": "rirpca", "gray": True},
    **{f"--format {name}": None for name in ("mkv", "png", "tiff")},
    **{
        f"--write {name}": None
        for name in (
            "plate",
            "mask",
            "residual",
            "subtracted",
            "clean",
            "cutout",
            "compare",
            "panorama",
            "events",
            "objects",
            "overlay",
            "clips",
            "arrays",
            "html",
        )
    },
}
HEADER = ["Command", "Python", "MOG2 script", "Time ÷ the script's"]


def cells(clip: Path, options: str, keywords: dict[str, Any] | None, peer: Cost) -> list[object]:
    separate(clip, *shlex.split(options), *WARM_UP)
    ours, python = separate(clip, *shlex.split(options)), ""
    if keywords is not None:
        rv.separate(clip, duration=WARM_UP[1], **keywords)
        python = f"{timed(lambda: rv.separate(clip, **keywords).report)[1]:.1f} s"
    return [ours, python, peer, f"{ours.seconds / peer.seconds:.2f}"]


def sizes(data: Path, folder: Path) -> Table:
    rows = []
    for (width, height), counts in LENGTHS.items():
        for count in counts:
            clip = write_resized(data / BOTTLES, folder / "clip.mp4", (width, height), count)
            fits = width * height * count * BYTES_PER_PIXEL < MOST_BYTES
            costs = cells(clip, "", {} if fits else None, mog2_script(clip))
            rows.append([f"{width}×{height}", f"{count:,}", *costs])
    return Table("The defaults, by size and length", ["Size", "Frames", *HEADER], rows)


def options(data: Path, folder: Path) -> Table:
    clip = write_resized(data / BOTTLES, folder / "clip.mp4", SIZE, FRAMES)
    stack, peer = folder / "stack.tif", mog2_script(clip)
    tifffile.imwrite(stack, load_frames(clip, gray=True) * np.uint16(16))
    rows = [
        ["the defaults", *cells(clip, "", {}, peer)],
        ["a 16-bit grey TIFF, `--format tiff`", *cells(stack, "--format tiff", {}, peer)],
        *([f"`{text}`", *cells(clip, text, keywords, peer)] for text, keywords in OPTIONS.items()),
    ]
    title = f"{FRAMES} frames of {SIZE[0]}×{SIZE[1]}, on which the script takes {peer}"
    header, *rows = (row[:3] + row[4:] for row in [["With", *HEADER], *rows])
    return Table(title, header, rows)


def tables(data: Path) -> Iterator[Table]:
    return in_scratch(data, sizes, options)


if __name__ == "__main__":
    main(tables, __doc__)
