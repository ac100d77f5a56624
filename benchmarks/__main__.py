"""Regenerate docs/benchmarks.md, or only the named sections of it."""

from __future__ import annotations

import argparse
import os
import platform
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import DATA_HELP

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
SECTIONS = [
    "speed",
    "alm",
    "features",
    "assembly",
    "accuracy",
    "cost",
    "stages",
    "moving",
    "events",
    "outputs",
    "stream",
    "projection",
    "missing",
    "solvers",
    "scenes",
    "batch",
]
LIBRARIES = ["numpy", "numba", "opencv-python-headless", "av", "pyrpca", "pybgs"]


def machine() -> str:
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"Measured on {os.cpu_count()} cores of an {model[1] if model else platform.processor()},"
        f" {platform.system()}, Python {platform.python_version()}, {versions}."
    )


def fill(name: str, text: str) -> None:
    """Put the text between the page's two markers of that name."""
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition(f"<!-- end of {name} -->")
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n{end}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    fill("machine", machine())
    for name in arguments.sections or SECTIONS:
        module = import_module(f"benchmarks.{name}")
        title, _, method = module.__doc__.strip().partition("\n\n")
        text = "\n\n".join([f"## {title}", method, *map(str, module.tables(arguments.data))])
        print(text, end="\n\n", flush=True)
        fill(name, text)


if __name__ == "__main__":
    main()
