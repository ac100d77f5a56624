import os
import shutil
from pathlib import Path

import pytest

from tests.application import contents, names, read_report, write_images, write_video

pytestmark = pytest.mark.usefixtures("hopping_video")
RESULT = Path("separated/clip")


def test_a_finished_result_is_skipped_even_after_a_move(command, here):
    command("separate", "clip.mp4")
    before = contents(RESULT)
    Path("moved").mkdir()
    for name in ("clip.mp4", "separated"):
        shutil.move(name, "moved")

    again = "moved/clip.mp4", "-o", "moved/separated", "--write", "plate,foreground,background"
    done = command("separate", *again, "--max-memory", "1G", "--json")

    assert (done.code, done.lines[0]["status"]) == (0, "skipped")
    assert contents("moved" / RESULT) == before


@pytest.mark.parametrize("change", ["options", "input", "output"])
def test_a_different_result_needs_overwrite(command, hopping, change):
    command("separate", "clip.mp4")
    options = ["--gray"] if change == "options" else []
    if change == "input":
        write_video("clip.mp4", hopping.frames[:10])
    if change == "output":
        (RESULT / "plate.png").write_text("retouched")
    before = contents(RESULT)

    refused = command("separate", "clip.mp4", *options)
    assert refused.code == 1
    assert "--overwrite" in refused.err
    assert contents(RESULT) == before

    assert command("separate", "clip.mp4", *options, "--overwrite").code == 0
    assert contents(RESULT) != before


def test_a_result_that_lost_a_file_is_made_again(command):
    command("separate", "clip.mp4", "--format", "png")
    (RESULT / "foreground/000007.png").unlink()

    done = command("separate", "clip.mp4", "--format", "png", "--json")

    assert done.lines[0]["status"] == "done"
    assert len(names(RESULT / "foreground")) == 20


def test_overwrite_replaces_only_what_the_tool_wrote(command):
    command("separate", "clip.mp4", "--format", "png")
    (RESULT / "notes.txt").write_text("mine")
    (RESULT / "background/best.png").write_text("mine too")

    command("separate", "clip.mp4", "--write", "mask", "--overwrite")

    assert names(RESULT) == ["background", "frames.csv", "mask.mp4", "notes.txt", "report.json"]
    assert contents(RESULT / "background") == {"best.png": b"mine too"}
    assert (RESULT / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_somebody_elses_file_is_never_replaced(command, options):
    RESULT.mkdir(parents=True)
    (RESULT / "report.json").write_text('{"mine": true}')

    assert command("separate", "clip.mp4", *options).code == 1
    assert contents("separated") == {"clip/report.json": b'{"mine": true}'}


def test_an_input_is_never_overwritten(command, hopping):
    write_images("frames", hopping.frames)
    command("separate", "clip.mp4")
    before = contents(".")

    for arguments in ("frames -o .", "clip.mp4 --background separated/clip/plate.png"):
        done = command("separate", *arguments.split(), "--overwrite")
        assert done.code == 1
        assert "the input" in done.err
    assert contents(".") == before


@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_a_linked_result_folder_stays_a_link(command, here):
    Path("elsewhere").mkdir()
    RESULT.parent.mkdir()
    RESULT.symlink_to(here / "elsewhere")

    command("separate", "clip.mp4")

    assert RESULT.is_symlink()
    assert read_report("elsewhere")["input"]["frames"] == 20
