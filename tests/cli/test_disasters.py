"""Real processes that are killed, run out of disk, or run at the same time."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.application import COMMAND, contents, names, read_report, run_process

pytestmark = [
    pytest.mark.usefixtures("hopping_video"),
    pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits"),
]
RESULT = Path("separated/clip")


def signal_while_writing(number):
    """The plate is written when the videos have their frames but are still open."""
    return (
        "import os, sys\n"
        "sys.addaudithook(lambda event, details: event == 'open'"
        f" and str(details[0]).endswith('new/plate.png') and os.kill(os.getpid(), {int(number)}))"
    )


def test_kill_9_under_overwrite_keeps_the_earlier_result_and_the_next_run_clears_up(command):
    command("separate", "clip.mp4")
    before = contents(RESULT)

    arguments = "separate", "clip.mp4", "--gray", "--overwrite"
    killed = run_process(*arguments, prelude=signal_while_writing(signal.SIGKILL))

    assert killed.code == -signal.SIGKILL
    assert contents(RESULT) == before
    assert len(names("separated")) > 1
    assert command("separate", "clip.mp4", "--json").lines[0]["status"] == "skipped"
    assert names("separated") == ["clip"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_130_and_leaves_nothing(number):
    # A shell starts background jobs with SIGINT ignored, and Python would keep it so.
    as_on_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    prelude = as_on_a_terminal + signal_while_writing(number)
    done = run_process("separate", "clip.mp4", prelude=prelude)

    assert done.code == 130
    assert done.err.strip().startswith("error: interrupted")
    assert names(".") == ["clip.mp4"]


def test_a_write_that_fails_midway_keeps_the_earlier_result(command):
    command("separate", "clip.mp4", "--write", "arrays")
    before = contents("separated")

    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))"
    done = run_process("separate", "clip.mp4", "--write", "arrays", "--overwrite", prelude=limit)

    assert done.code == 1
    assert len(done.err.splitlines()) == 1
    assert "separated/clip/" in done.err
    assert contents("separated") == before


def test_a_full_disk_keeps_the_earlier_result(command):
    command("separate", "clip.mp4", "-o", "earlier")
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount"]
    mount = "mount -t tmpfs -o size=100k tmpfs disk"
    if subprocess.run(f"{shlex.join(private)} {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("cannot mount a small file system here")

    separate = f"{shlex.join(COMMAND)} separate clip.mp4 -o disk --format mkv --write compare"
    script = f"{mount}; cp -r earlier/clip disk; {separate} --overwrite; echo $?; cp -r disk after"
    done = subprocess.run([*private, "sh", "-c", script], capture_output=True, text=True)

    assert done.stdout == "1\n"
    assert len(done.stderr.splitlines()) == 1
    assert "No space left" in done.stderr
    assert names("after") == ["clip"]
    assert contents("after") == contents("earlier")


def test_two_runs_on_one_folder_make_the_result_once():
    arguments = [*COMMAND, "separate", "clip.mp4", "--json"]
    runs = [subprocess.Popen(arguments, stdout=subprocess.PIPE) for _ in range(2)]
    lines = [json.loads(run.communicate()[0]) for run in runs]

    assert sorted(line["status"] for line in lines) == ["done", "skipped"]
    assert lines[0]["timing"] == lines[1]["timing"] == read_report(RESULT)["timing"]
    assert names("separated") == ["clip"]
