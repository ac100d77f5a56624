"""Run the command on drawn cases, and print each mark beside what was reached.

The folder holds `expected.json`, and for each case a clip and its `groundtruth/`. Cases that ask
for more than a separation are run only if they are named. The exit code is 1 if a mark is missed.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from benchmarks.harness import Array, Table
from benchmarks.labelled import FOREGROUND
from rpca_video import cli

FALSE_FRAME_SHARE = 0.0005  # Of the view; with more falsely masked, a frame counts as false.
DESCRIPTIONS = {"input", "trigger", "right"}  # The keys of a case that are not marks.


def _read(path: Path) -> Array:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)


def _read_all(folder: Path) -> Array:
    return np.stack([_read(path) for path in sorted(folder.glob("*.png"))])


@dataclass
class Result:
    """A result folder, and the case that it is held against."""

    case: Path
    folder: Path

    @cached_property
    def report(self) -> dict[str, Any]:
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))

    @cached_property
    def masks(self) -> Array:
        return _read_all(self.folder / "mask") > 0

    @cached_property
    def labels(self) -> Array:
        return _read_all(self.case / "groundtruth")

    def false_shares(self) -> Array:
        return (self.masks & (self.labels == 0)).mean(axis=(1, 2))

    def frames_hit(self) -> int:
        return int((self.masks & (self.labels == FOREGROUND)).any(axis=(1, 2)).sum())

    def recall_near(self) -> float:
        return self.masks[(self.labels == FOREGROUND) & (_read(self.case / "near.png") > 0)].mean()

    def plate_detail(self) -> float:
        plates = (_read(folder / "plate.png") for folder in (self.folder, self.case))
        found, true = (cv2.Laplacian(plate, cv2.CV_32F).std() for plate in plates)
        return found / true


MARKS: dict[str, Callable[[Result], float]] = {
    "f_min": lambda result: result.report["truth"]["masks"]["f_measure"],
    "recall_min": lambda result: result.report["truth"]["masks"]["recall"],
    "recall_near_min": Result.recall_near,
    "false_share_max": lambda result: result.false_shares().max(),
    "frames_hit_min": Result.frames_hit,
    "frames_false_max": lambda result: (result.false_shares() > FALSE_FRAME_SHARE).sum(),
    "plate_detail_min": Result.plate_detail,
}


def check(root: Path, name: str, case: dict[str, Any], method: str) -> Iterator[list[str]]:
    """Yield a row for each of the case's marks."""
    options = " ".join(re.findall("with `(--[^`]+)`", case["right"])).split()
    with TemporaryDirectory() as scratch:
        arguments = "separate", root / case["input"], "-o", scratch, "--truth", root / name, "-q"
        outputs = "--write", "mask,plate", "--format", "png"
        code = cli.run([*map(str, arguments), *outputs, "--method", method, *options])
        result = Result(root / name, Path(scratch, Path(case["input"]).stem))
        for mark in filter(MARKS.__contains__, case):
            if code:
                yield [name, mark, f"{case[mark]:g}", f"exit code {code}", "MISSED"]
                continue
            reached = MARKS[mark](result)
            met = reached >= case[mark] if mark.endswith("_min") else reached <= case[mark]
            yield [name, mark, f"{case[mark]:g}", f"{reached:.4g}", "met" if met else "MISSED"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds expected.json")
    parser.add_argument("names", nargs="*", help="of cases; by default, all separation cases")
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    cases = json.loads((arguments.folder / "expected.json").read_text(encoding="utf-8"))["cases"]
    if unknown := set(arguments.names) - cases.keys():
        parser.error(f"no case {min(unknown)}; choose from {', '.join(cases)}")
    separations = [name for name in cases if cases[name].keys() - DESCRIPTIONS <= MARKS.keys()]
    rows = [
        row
        for name in arguments.names or separations
        for row in check(arguments.folder, name, cases[name], arguments.method)
    ]
    met = sum(row[-1] == "met" for row in rows)
    print(Table(f"{met} of {len(rows)} marks met", ["Case", "Mark", "Asked", "Reached", ""], rows))
    sys.exit(met < len(rows))


if __name__ == "__main__":
    main()
