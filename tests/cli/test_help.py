import os
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate_cli import PAGE, render
from rpca_video import __version__
from tests.application import run_process

SLOWEST = {"numba", "scipy", "matplotlib", "jinja2", "tifffile", "distributed"}
HEAVY = SLOWEST | {"numpy", "cv2", "av", "tqdm", "psutil"}
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


@pytest.mark.parametrize("name", ["", "separate", "events", "stream", "scenes", "score", "synth"])
def test_help_shows_examples_and_loads_nothing_heavy(name):
    done = run_process(*name.split(), "--help", prelude=LIST_MODULES)

    assert done.code == 0
    assert f"rpca-video {name}" in done.out.split("Examples:")[1]
    assert "click" in done.err.split()
    assert not HEAVY & set(done.err.split())


def test_a_batch_loads_the_slowest_libraries_only_in_its_workers(hopping_video):
    done = run_process("separate", ".", "--method", "pca", "--write", "plate", prelude=LIST_MODULES)
    assert "1 done" in done.out
    assert "rpca_video.batch.workers" in done.err.split()
    assert not SLOWEST & set(done.err.split())


def test_the_version_is_the_packages(command):
    assert command("--version").out == f"rpca-video, version {__version__}\n"


def test_the_reference_page_is_current():
    assert Path(PAGE).read_text() == render(), "run: python docs/generate_cli.py"


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_gets_a_progress_bar_unless_quiet(quiet):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    program = (
        "import sys; from rpca_video.cli import progress; progress.DELAY = 0\n"
        f"progress.Bars(1, quiet={quiet}).advance('separating', 1, 20); print('.', file=sys.stderr)"
    )
    subprocess.run([sys.executable, "-c", program], stderr=terminal, check=True)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)

    assert (b"separating" in shown) != quiet
