"""The command as a process: repeated interrupts, and a terminal that lacks a name's letters."""

import os
from pathlib import Path

import pytest

from tests.application import names, read_report, run_process

# Ctrl-C when the plate is written, and again at each step of clearing up.
IMPATIENT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
pressed = []
def press(event, details):
    first = event == "open" and str(details[0]).endswith("plate.png")
    if first or (pressed and event in ("os.remove", "os.rmdir", "shutil.rmtree")):
        pressed.append(event)
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(press)
"""
# A Ctrl-C that lands in a finaliser, where Python drops the exception.
DROPPED = """
class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
once = [Finalised()]
sys.addaudithook(lambda event, _: event == "os.mkdir" and once.clear())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("prelude", [IMPATIENT, IMPATIENT + DROPPED], ids=["again", "dropped"])
def test_repeated_interrupts_give_one_line_and_leave_nothing(hopping_video, prelude):
    done = run_process("separate", "clip.mp4", "--method", "pca", prelude=prelude)

    assert done.code == 130
    assert done.err.strip() == "error: interrupted; run the same command again to resume"
    assert names(".") == ["clip.mp4"]


def test_a_name_that_the_terminal_cannot_encode_is_escaped(hopping_video, monkeypatch):
    hopping_video.rename("видео.mp4")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    arguments = "separate", "видео.mp4", "--method", "pca"
    done, again = run_process(*arguments), run_process(*arguments, "--json")

    assert (done.code, again.code) == (0, 0)
    assert ascii("видео.mp4").strip("'") in done.out
    assert again.lines[0]["input"]["path"] == "видео.mp4"
    assert read_report(Path("separated/видео"))["input"]["path"] == "видео.mp4"
