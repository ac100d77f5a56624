import json
import os
import shutil
from pathlib import Path

import pytest

from rpca_video.options import Settings
from rpca_video.pipeline import produce
from rpca_video.pipeline.job import Job
from tests.application import contents, names, read_report, write_images, write_video

pytestmark = pytest.mark.usefixtures("hopping_video")
RESULT = Path("separated/clip")
MASKS = "separate", "clip.mp4", "--format", "png", "--write", "mask,plate", "--method", "pca"
needs_links = pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")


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
def test_a_foreign_file_is_never_replaced(command, options):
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


@needs_links
def test_a_linked_result_folder_stays_a_link(command, here):
    Path("elsewhere").mkdir()
    RESULT.parent.mkdir()
    RESULT.symlink_to(here / "elsewhere")

    command("separate", "clip.mp4")

    assert RESULT.is_symlink()
    assert read_report("elsewhere")["input"]["frames"] == 20


def change_one_byte(path):
    """The file keeps its size and its modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def rewrite_report(change):
    report = read_report(RESULT)
    change(report)
    (RESULT / "report.json").write_text(json.dumps(report))


def move_and_link(name, place="outside"):
    (RESULT / name).rename(place)
    (RESULT / name).symlink_to(Path("../..", place))


@pytest.mark.parametrize(
    "edit",
    [
        lambda: change_one_byte(RESULT / "mask/000002.png"),
        lambda: change_one_byte(RESULT / "plate.png"),
        lambda: (RESULT / "mask/000002.png").write_text("retouched"),
        lambda: rewrite_report(lambda report: report.update(note="mine")),
        pytest.param(lambda: move_and_link("mask"), marks=needs_links),
        pytest.param(lambda: move_and_link("plate.png"), marks=needs_links),
    ],
    ids=["mask", "plate", "size", "report", "linked folder", "linked file"],
)
def test_a_deleted_file_is_no_reason_to_replace_an_edit(command, edit):
    command(*MASKS)
    edit()
    (RESULT / "mask/000003.png").unlink()
    before = contents(".")

    done = command(*MASKS)

    assert done.code == 1
    assert "was changed; add --overwrite" in done.err
    assert contents(".") == before


def test_an_edit_that_keeps_the_size_is_named(command):
    command(*MASKS)
    change_one_byte(RESULT / "mask/000002.png")

    assert f"{Path('mask/000002.png')} was changed" in command(*MASKS).err


def test_an_edit_made_while_the_result_is_made_again_is_kept(command, monkeypatch):
    command(*MASKS)
    (RESULT / "mask/000003.png").unlink()
    list_files = produce.list_files

    def edit_then_list(folder):
        (RESULT / "plate.png").write_text("retouched")
        return list_files(folder)

    monkeypatch.setattr(produce, "list_files", edit_then_list)

    assert command(*MASKS).code == 1
    assert (RESULT / "plate.png").read_text() == "retouched"


def test_an_untouched_result_is_skipped_without_being_read(command, monkeypatch):
    command(*MASKS)
    command(*MASKS, "--overwrite")
    monkeypatch.delattr("rpca_video.output.record.file_checksum")

    assert "skipped" in command(*MASKS).out


def test_a_copy_with_new_dates_counts_as_unedited(command):
    command(*MASKS)
    shutil.copytree("separated", "copy", copy_function=shutil.copyfile)
    assert "skipped" in command(*MASKS, "-o", "copy").out

    Path("copy/clip/mask/000003.png").unlink()
    Path("copy/clip/mask/000021.png").write_text("mine")

    assert command(*MASKS, "-o", "copy").code == 0
    assert contents("copy/clip/mask") == contents(RESULT / "mask") | {"000021.png": b"mine"}


def test_an_input_has_the_fingerprint_that_version_0_1_gave_it():
    Path("clip.mp4").write_bytes(b"video")
    os.utime("clip.mp4", (10**9, 10**9))

    fingerprint = Job(Path("clip.mp4"), RESULT, Settings()).fingerprint()

    assert fingerprint == "27e1a28451d0ac2a3072781ba02ac176ec3bca6837b3dc916d3999952bc4e443"


def test_a_result_without_checksums_is_skipped_but_never_replaced_unasked(command):
    def as_first_released(report):
        del report["crc32"]
        for record in report["files"].values():
            del record["crc32"], record["stamp"]

    command(*MASKS)
    rewrite_report(as_first_released)
    assert "skipped" in command(*MASKS).out

    change_one_byte(RESULT / "mask/000002.png")
    (RESULT / "mask/000003.png").unlink()
    before = contents(RESULT)

    assert command(*MASKS).code == 1
    assert contents(RESULT) == before
    assert command(*MASKS, "--overwrite").code == 0
    assert len(names(RESULT / "mask")) == 20


@needs_links
@pytest.mark.parametrize("name", ["mask", "plate.png", "report.json"])
def test_overwrite_replaces_a_link_and_leaves_what_it_led_to(command, name):
    command(*MASKS)
    Path("outside").mkdir()
    move_and_link(name, f"outside/{name}")
    before = contents("outside")
    assert "skipped" in command(*MASKS).out

    assert command(*MASKS, "--duration", 1, "--overwrite").code == 0

    assert contents("outside") == before
    assert not (RESULT / name).is_symlink()
    assert len(names(RESULT / "mask")) == read_report(RESULT)["input"]["frames"] == 10


@needs_links
def test_overwrite_takes_nothing_from_a_folder_that_the_user_linked(command, here):
    command(*MASKS, "--write", "plate")
    Path("outside").mkdir()
    Path("outside/mine.png").touch()
    (RESULT / "mask").symlink_to(here / "outside")

    assert "mask was not written by rpca-video" in command(*MASKS, "--overwrite").err
    assert names("outside") == ["mine.png"]


def test_overwrite_keeps_a_folder_that_stands_where_a_file_was(command):
    command(*MASKS)
    (RESULT / "plate.png").unlink()
    (RESULT / "plate.png").mkdir()
    (RESULT / "plate.png/notes.txt").write_text("mine")

    assert command(*MASKS, "--write", "mask", "--overwrite").code == 0
    assert contents(RESULT / "plate.png") == {"notes.txt": b"mine"}
