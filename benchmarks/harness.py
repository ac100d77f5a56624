"""What the benchmarks share: the data folder, timing, and Markdown tables."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import av
import numpy as np
from numpy.typing import NDArray

from rpca_video.video import open_source
from rpca_video.video.paths import frames_path

T = TypeVar("T")
Array = NDArray[Any]
DATA_HELP = "holds bootstrap200.npy, clips/, sequences/, hard/ and moving/"
RATE = 30  # Frames a second of the clips that are made here.


@dataclass(frozen=True)
class Table:
    """Prints as Markdown. Cells are shown as they are, so numbers come formatted."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join([f"{self.title}\n", *(f"| {' | '.join(map(str, r))} |" for r in rows)])


def main(tables: Callable[[Path], Iterable[Table]], description: str | None) -> None:
    """Print a benchmark's tables for the data folder named on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    for table in tables(parser.parse_args().data):
        print(table, end="\n\n", flush=True)


def in_scratch(data: Path, *measures: Callable[[Path, Path], Table]) -> Iterator[Table]:
    """Call each measure with the data folder and an empty folder of its own."""
    for measure in measures:
        with TemporaryDirectory() as folder:
            yield measure(data, Path(folder))


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """Return the result and the best time in seconds. Repeats hide compiling and cold caches."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return result, min(seconds)


def sequences(data: Path, group: str = "sequences") -> list[Path]:
    """Return the folders of the sequences that have true masks."""
    return sorted(path.parent for path in data.glob(f"{group}/*/groundtruth"))


def load_frames(
    path: Path,
    count: int | None = None,
    *,
    first: int = 0,
    width: int | None = None,
    gray: bool = False,
) -> Array:
    """Return `count` frames of a clip, an array or a sequence, shrunk to `width` pixels."""
    path = frames_path(path)
    scale = 1.0 if width is None else width / open_source(path).layout.width
    with closing(open_source(path, gray=gray, scale=scale).frames()) as frames:
        chosen = islice(frames, first, None if count is None else first + count)
        return np.stack([frame.pixels for frame in chosen])


def pictures(path: Path, width: int, height: int) -> Iterator[av.VideoFrame]:
    """Yield a video's frames at another size, with no times."""
    with av.open(path) as container:
        for frame in container.decode(video=0):
            planes = frame.reformat(width, height, "yuv420p").to_ndarray()
            yield av.VideoFrame.from_ndarray(planes, "yuv420p")


def write_resized(
    source: Path, path: Path, size: tuple[int, int], count: int, pan: float = 0
) -> Path:
    """Write `count` frames of a video, looped if need be, as H.264 of that size.

    With `pan`, the view is that share narrower than the video, and goes across it and back.
    """
    width, height = size
    whole = [2 * round(side / (1 - pan) / 2) for side in size]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = size
        looped = (frame for _ in repeat(None) for frame in pictures(source, *whole))
        for number, frame in enumerate(islice(looped, count)):
            if pan:
                left = round((whole[0] - width) * (1 - abs(2 * number / count - 1)))
                view = frame.to_ndarray(format="rgb24")[-height:, left : left + width]
                frame = av.VideoFrame.from_ndarray(view, "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def small_clips(data: Path) -> dict[str, Array]:
    """Return three real grey clips of 200 frames and about 160×120 pixels, Bootstrap first."""
    return {
        "Bootstrap": load_frames(data / "bootstrap200.npy"),
        "highway": load_frames(data / "sequences/highway", 200, first=700, width=160, gray=True),
        "HallAndMonitor": load_frames(data / "sequences/HallAndMonitor", 200, width=176, gray=True),
    }


def as_matrix(frames: Array) -> Array:
    """Return frames as the columns of a matrix."""
    return frames.reshape(len(frames), -1).T
