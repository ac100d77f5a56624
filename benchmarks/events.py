"""Events and tracks

Both tools run at their defaults; DVR-Scan with `--scan-only`, so that it writes no video. A spliced
clip is a sequence's empty view with four random parts of 1 to 3 s cut into it. A reported event
that overlaps a true one finds it, and any other, or a second one for it, is a false alarm. The
quiet clip is the people clip's empty room and one visit of 14 s, enlarged to 1080p with noise of 2
levels, encoded as a camera would: 4 Mbit/s, no B-frames, and a key frame every 2 s. Tracks are
scored by py-motmetrics within 10 pixels, against each object's centroid with what others hide of
it. Each object is apart from the others when it is first seen.

This needs `dvr-scan` on the PATH. Install that in an environment of its own, as it brings another
OpenCV.
"""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import motmetrics
import numpy as np

import rpca_video as rv
from benchmarks.commands import run
from benchmarks.event_clips import PEOPLE, Crossings, crossings, mostly_quiet, spliced
from benchmarks.harness import RATE, Table, in_scratch, main, timed
from rpca_video.cli.notation import parse_seconds
from rpca_video.steps import Object

MATCH_PIXELS, SEEDS = 10, range(3)

Spans = list[tuple[float, float]]  # Starts and ends, in seconds.


def ours(clips: Sequence[Path], folder: Path) -> tuple[list[Spans], float]:
    lines, seconds = run("rpca_video", "events", *clips, "-o", folder, "--json", "--overwrite")
    reports = {Path(each["input"]["path"]): each for each in map(json.loads, lines.splitlines())}
    events = [reports[clip]["events"] for clip in clips]
    return [[(each["start"], each["end"]) for each in found] for found in events], seconds


def dvr_scan(clip: Path) -> tuple[Spans, float]:
    """When it is quiet, it prints only the events' starts and ends."""
    command = ["dvr-scan", "-i", clip, "--scan-only", "--quiet"]
    text, seconds = timed(lambda: subprocess.check_output(command, text=True))
    times = list(map(parse_seconds, re.findall(r"\d+:\d+:[\d.]+", text)))
    return list(zip(times[::2], times[1::2], strict=True)), seconds


def errors(found: Spans, true: Sequence[range]) -> tuple[int, int]:
    """Return the misses and the false alarms. One reported event finds one true one at most."""
    left = list(true)
    for start, end in found:
        hit = [each for each in left if start * RATE < each.stop and each.start < end * RATE]
        left = [each for each in left if each not in hit[:1]]
    return len(left), len(found) - (len(true) - len(left))


def found_events(data: Path, folder: Path) -> Table:
    clips, truths = zip(*spliced(data, folder), strict=True)
    *own, visits = ours([*clips, data / PEOPLE], folder / "results")[0]
    rows = [
        [clip.stem, len(true), *errors(found, true), *errors(dvr_scan(clip)[0], true)]
        for clip, true, found in zip(clips, truths, own, strict=True)
    ]
    rows.append(["**all**", *np.sum([row[1:] for row in rows], axis=0)])
    header = ["Clip", "Events", "Missed", "False", "DVR-Scan missed", "DVR-Scan false"]
    title = (
        f"Spliced clips. Of the six visits in the people clip we make {len(visits)} events,"
        f" and DVR-Scan {len(dvr_scan(data / PEOPLE)[0])}"
    )
    return Table(title, header, rows)


def speed(data: Path, folder: Path) -> Table:
    clip, visit = mostly_quiet(data, folder)
    ours([folder / "quiet.mp4"], folder / "results")  # Compiles.
    (own,), seconds = ours([clip], folder / "results")
    peer, peer_seconds = dvr_scan(clip)
    rows = [
        [
            "`rpca-video events`",
            f"{seconds:.1f}",
            f"{peer_seconds / seconds:.1f}×",
            *errors(own, [visit]),
        ],
        ["DVR-Scan", f"{peer_seconds:.1f}", "1×", *errors(peer, [visit])],
    ]
    header = ["Tool", "Seconds", "Speed", "Missed", "False"]
    return Table("Two minutes of mostly quiet 1080p", header, rows)


def score_tracks(scene: Crossings, objects: Sequence[Object]) -> tuple[float, int, float]:
    """Return IDF1, the switches of id, and the mean distance of the matched centroids."""
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for number, centres in enumerate(scene.centres, 1):
        there = np.flatnonzero(np.isfinite(centres[:, 0]))
        found = [each for each in objects if each.frame == number]
        places = np.reshape([(each.x, each.y) for each in found], (-1, 2))
        distances = np.linalg.norm(centres[there, None] - places, axis=2)
        distances[distances > MATCH_PIXELS] = np.nan
        accumulator.update(there, [each.id for each in found], distances)
    scores = motmetrics.metrics.create().compute(
        accumulator, metrics=["idf1", "num_switches", "motp"]
    )
    return scores["idf1"][0], scores["num_switches"][0], scores["motp"][0]


def tracks(data: Path, folder: Path) -> Table:
    rows = []
    for kind in ("walkers", "pillar", "animals"):
        for seed in SEEDS:
            scene = crossings(kind, seed)
            idf1, switches, error = score_tracks(scene, rv.separate(scene.frames, fps=RATE).objects)
            rows.append([f"{kind} {seed + 1}", f"{idf1:.3f}", switches, f"{error:.2f}"])
    return Table("Drawn crossings", ["Scene", "IDF1", "Switches", "Centroid error, px"], rows)


def tables(data: Path) -> Iterator[Table]:
    return in_scratch(data, found_events, tracks, speed)


if __name__ == "__main__":
    main(tables, __doc__)
