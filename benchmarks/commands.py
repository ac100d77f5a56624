"""Runs our command and the peer's script, each in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness import timed
from benchmarks.script import FULL_WIDTH


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def run(*arguments: object, **environment: object) -> tuple[bytes, float]:
    """Run a module, and return what it printed and its seconds."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    command = [sys.executable, "-m", *map(str, arguments)]
    return timed(lambda: subprocess.check_output(command, env=variables))


def separate(
    clip: Path, *options: object, output: Path | None = None, **environment: object
) -> Cost:
    """Time the command. Its result is kept only if `output` is given."""
    with TemporaryDirectory() as scratch:
        arguments = "separate", clip, "-o", output or scratch, "--json", "-q", *options
        report, seconds = run("rpca_video", *arguments, **environment)
    return Cost(seconds, json.loads(report)["peak_memory_mb"])


def mog2_script(clip: Path, width: int = FULL_WIDTH) -> Cost:
    with TemporaryDirectory() as scratch:
        megabytes, seconds = run("benchmarks.script", clip, scratch, width)
    return Cost(seconds, float(megabytes))
