import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from rpca_video.output.staging import sweep, workspace
from tests.application import contents, names

# Publishes a result whose files hold argv[1], and is killed before its argv[2]-th change.
PUBLISHER = """
import itertools, json, os, signal, sys
from pathlib import Path
from rpca_video.output.record import list_files
from rpca_video.output.staging import publish, workspace

text, last, changes = sys.argv[1], int(sys.argv[2]), itertools.count(1)
def strike(event, details):
    if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == last:
        os.kill(os.getpid(), signal.SIGKILL)

with workspace(Path("out/clip")) as staged:
    (staged / "mask").mkdir()
    for name in ("plate.png", "mask/000001.png"):
        (staged / name).write_text(text)
    report = {"format_version": 1, "fingerprint": text, "files": list_files(staged)}
    (staged / "report.json").write_text(json.dumps(report))
    sys.addaudithook(strike)
    publish(staged, Path("out/clip"))
"""


def publish_until(text, change):
    return subprocess.run([sys.executable, "-c", PUBLISHER, text, str(change)]).returncode


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_at_any_step_of_a_replacement_leaves_one_whole_result(here):
    assert publish_until("first", 0) == 0
    Path("out/clip/notes.txt").write_text("mine")
    survivors = []
    for change in count(1):
        earlier = Path("out/clip/plate.png").read_bytes()
        code = publish_until(str(change), change)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        visible = contents("out/clip")
        assert visible.get("plate.png") == visible.get("mask/000001.png")

        sweep(Path("out"))

        files = contents("out/clip")
        assert names("out") == ["clip"]
        assert sorted(files) == ["mask/000001.png", "notes.txt", "plate.png", "report.json"]
        assert files["plate.png"] == files["mask/000001.png"] in (earlier, str(change).encode())
        assert b'"%b"' % files["plate.png"] in files["report.json"]
        survivors.append(files["plate.png"] == earlier)
    assert set(survivors) == {True, False}


def test_a_sweep_leaves_a_living_run_alone(here):
    with workspace(Path("out/clip")) as staged:
        (staged / "plate.png").touch()
        sweep(Path("out"))
        assert names(staged) == ["plate.png"]
    assert names("out") == []
