"""Clips whose events or tracks are known: spliced from labelled footage, or drawn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from benchmarks.harness import RATE, Array, load_frames, pictures

# Frames, from 1, whose labels are all background, and those in which something passes. The office
# is empty before its labels begin.
SPLICED = {
    "sequences/office": ((440, 581), (582, 2041)),
    "sequences/canoe": ((1087, 1189), (870, 1050)),
    "sequences/traffic": ((900, 951), (960, 1005), (1140, 1185), (1370, 1392), (1475, 1555)),
    "hard/fall": ((50, 282), (287, 322)),
}
# These are never empty, so their true plate stands in, with noise.
PLATED = "Board", "CAVIAR2", "CaVignal", "HallAndMonitor", "HighwayI", "HumanBody2"
VISITS, VISIT_SECONDS, QUIET_SECONDS = 4, (1, 3), (4, 7)
NOISE = 2.0  # Levels.

PEOPLE = "clips/one-by-one-person-detection.mp4"
EMPTY_FRAMES, VISIT_FRAMES = range(50), range(738, 878)  # Of that clip, from 0.
HD, GROUP, QUIET_GROUPS = (1920, 1080), 60, 53  # With the visit, that makes two minutes.

ARENA, SCENE_FRAMES = (480, 270), 300


def encode(path: Path, frames: Iterable[Array], kind: str = "rgb24", **options: str) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", **options})
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, kind)
            if number == 0:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _noisy(picture: Array, rng: np.random.Generator) -> Array:
    grain = NOISE * rng.standard_normal(picture.shape[:2], np.float32)
    return cv2.convertScaleAbs(np.maximum(picture + np.atleast_3d(grain), 0))


def spliced(data: Path, folder: Path, seed: int = 0) -> Iterator[tuple[Path, list[range]]]:
    """Yield clips of a sequence's empty view and random parts of it, with those parts' frames."""
    rng = np.random.default_rng(seed)
    for name in (*SPLICED, *(f"sequences/{name}" for name in PLATED)):
        frames = load_frames(data / name)
        if name in SPLICED:
            empty, *busy = (frames[first - 1 : last] for first, last in SPLICED[name])
        else:
            plate = cv2.imread(str(data / name / "background.png"))[..., ::-1]
            empty, busy = np.array([_noisy(plate, rng) for _ in range(RATE)]), [frames[20:]]
        there_and_back, clip, events = [*empty, *empty[-2:0:-1]], [], []
        for visit in range(VISITS + 1):
            quiet = range(len(clip), len(clip) + int(RATE * rng.uniform(*QUIET_SECONDS)))
            clip += [there_and_back[i % len(there_and_back)] for i in quiet]
            if visit < VISITS:
                part = busy[visit % len(busy)]
                length = min(int(RATE * rng.uniform(*VISIT_SECONDS)), len(part))
                start = rng.integers(len(part) - length + 1)
                events.append(range(len(clip), len(clip) + length))
                clip.extend(part[start : start + length])
        yield encode(folder / f"{Path(name).name}.mp4", clip), events


def mostly_quiet(data: Path, folder: Path, **options: str) -> tuple[Path, range]:
    """Return two minutes of 1080p with a sensor's noise, and the frames of its one visit."""
    rng = np.random.default_rng(0)
    grain = rng.normal(128, NOISE, (2 * HD[1], HD[0])).round().astype(np.uint8)

    def filmed(name: str, numbers: range, repeats: int, count: int) -> Path:
        def frames() -> Iterator[Array]:
            for frame in islice(pictures(data / PEOPLE, *HD), numbers.start, numbers.stop):
                for _ in range(repeats):
                    planes, noise = frame.to_ndarray().copy(), grain[rng.integers(HD[1]) :][: HD[1]]
                    planes[: HD[1]] = cv2.addWeighted(planes[: HD[1]], 1, noise, 1, -128)
                    yield planes

        settings = {"g": str(GROUP), "sc_threshold": "0", "bf": "0", "b": "4M"} | options
        return encode(folder / name, islice(frames(), count), "yuv420p", **settings)

    quiet = filmed("quiet.mp4", EMPTY_FRAMES, 3, GROUP)
    visit = filmed("visit.mp4", VISIT_FRAMES, 3, 3 * len(VISIT_FRAMES))
    parts = [quiet] * QUIET_GROUPS
    parts.insert(QUIET_GROUPS // 2, visit)
    with av.open(path := folder / "mostly_quiet.mp4", "w") as joined, av.open(quiet) as first:
        stream, offset = joined.add_stream_from_template(first.streams.video[0]), 0
        for part in parts:
            with av.open(part) as container:
                for packet in filter(lambda each: each.size, container.demux()):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    joined.mux(packet)
                offset += container.streams.video[0].duration
    start = QUIET_GROUPS // 2 * GROUP
    return path, range(start, start + 3 * len(VISIT_FRAMES))


class Crossings(NamedTuple):
    frames: Array
    centres: Array  # (frames, objects, 2). NaN while less than half of an object is in view.


def crossings(kind: str, seed: int) -> Crossings:
    """Draw "walkers" who cross and rest, the same with a "pillar", or "animals" that look alike.

    Each is apart from the others when it is first seen.
    """
    rng, (width, height) = np.random.default_rng(seed), ARENA
    floor = cv2.resize(rng.uniform(110, 170, (5, 8, 3)), ARENA, interpolation=cv2.INTER_CUBIC)
    floor += cv2.GaussianBlur(rng.normal(0, 25, (height, width)), (0, 0), 1.2)[..., None]
    time, pillar = np.arange(SCENE_FRAMES), np.zeros((height, width), bool)
    paths, shapes = [], []
    pillar[:, 150:190] = kind == "pillar"
    for number in range(5 if kind == "animals" else 6):
        if kind != "animals":
            speed = np.full(SCENE_FRAMES, rng.uniform(1.8, 3.5))
            speed[rng.integers(110, 180) :][: 45 * (number % 3 == 0)] = 0
            x = np.cumsum(speed) - 15 - speed[0] * (30 * (number // 2) + rng.uniform(0, 8))
            y = rng.uniform(90, 180) + rng.uniform(-0.2, 0.2) * time
            paths.append(np.column_stack([x if number % 2 else width - x, y]))
            colour = rng.permutation([rng.uniform(10, 60), rng.uniform(20, 230), 220])
            shapes.append((rng.uniform(9, 13), rng.uniform(20, 28), colour))
        else:
            start = np.arcsin(number / 2.1 - 0.95), rng.uniform(0, 2 * np.pi)
            phases = start + rng.choice([-1, 1], 2) * rng.uniform(0.012, 0.035, 2) * time[:, None]
            paths.append(np.multiply(ARENA, 0.5 + (0.3, 0.35) * np.sin(phases)))
            shapes.append((16, 8, np.full(3, 35.0)))
    floor[pillar] *= 0.8

    frames, centres = [], np.full((SCENE_FRAMES, len(paths), 2), np.nan)
    for t in time:
        view = floor.astype(np.float32)
        for number, (path, (a, b, colour)) in enumerate(zip(paths, shapes, strict=True)):
            dx, dy = path[max(t, 1)] - path[max(t, 1) - 1]
            angle = np.degrees(np.arctan2(dy, dx)) * (kind == "animals")
            shape = np.zeros((height, width), np.uint8)
            cv2.ellipse(shape, (path[t].tolist(), (2 * a, 2 * b), angle), 1, -1)
            rows, columns = np.nonzero(shape & ~pillar)
            view[rows, columns] = colour
            if len(rows) > np.pi * a * b / 2:
                centres[t, number] = columns.mean(), rows.mean()
        frames.append(_noisy(view, rng))
    return Crossings(np.array(frames), centres)
