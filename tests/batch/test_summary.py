"""summary.csv and index.html follow the results on disk."""

import csv
import shutil
from pathlib import Path

import pytest

from rpca_video.batch import run
from rpca_video.batch.outcome import attempt
from rpca_video.output.html.index import update_index
from tests.application import names, write_video

SUMMARY, INDEX = Path("separated/summary.csv"), Path("separated/index.html")
SEPARATE = "separate", "--method", "pca", "--write", "plate", "--recursive"
FIRST = [
    ("./a", "done", "20"),
    ("", "failed", ""),
    ("./night/b", "done", "20"),
]


@pytest.fixture(autouse=True)
def first_batch(command, hopping, monkeypatch):
    # Workers take a second to start, and have no part in the summary.
    monkeypatch.setattr(run, "run_on_processes", lambda jobs, *_: map(attempt, jobs))
    write_video("in/a.mp4", hopping.frames)
    write_video("in/night/b.mp4", hopping.frames)
    Path("in/bad.mp4").write_text("not a video")
    command(*SEPARATE, "in")
    update_index(SUMMARY.parent, [])
    assert listed() == FIRST


def rows(path=SUMMARY):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def listed(path=SUMMARY):
    return [(row["result"], row["status"], row["frames"]) for row in rows(path)]


def save(table, *, encoding="utf-8", title="", **dialect):
    with SUMMARY.open("w", newline="", encoding=encoding) as file:
        file.write(title)
        writer = csv.DictWriter(file, table[0], **dialect)
        writer.writeheader()
        writer.writerows(table)


def test_a_refused_batch_leaves_the_good_rows(command):
    assert command(*SEPARATE, "in", "--gray").code == 1

    assert listed() == FIRST
    assert INDEX.read_text().count("quiet failed") == 1
    assert names("separated") == ["a", "index.html", "night", "summary.csv"]


@pytest.mark.parametrize("options", [[], ["--gray"]])
def test_an_input_is_listed_once_whatever_path_names_it(command, here, monkeypatch, options):
    command(*SEPARATE, here / "in", *options)
    assert len(rows()) == 3

    command(*SEPARATE, "in", *options)
    monkeypatch.chdir("in")
    command(*SEPARATE, ".", "-o", "../separated", *options)
    assert len(rows(here / SUMMARY)) == 3


@pytest.mark.parametrize(
    ("clip", "folder", "row"), [("a", "separated", 0), ("night/b", "separated/night", 2)]
)
def test_a_clip_redone_alone_renews_both(command, clip, folder, row):
    done = command(*SEPARATE, f"in/{clip}.mp4", "-o", folder, "--duration", 1.3, "--overwrite")

    assert (done.code, done.err) == (0, "")
    assert listed() == [*FIRST[:row], (f"./{clip}", "done", "13"), *FIRST[row + 1 :]]
    assert ">13</td>" in INDEX.read_text()


def test_a_mended_input_loses_its_failure_and_a_deleted_result_its_row(command):
    shutil.copy("in/a.mp4", "in/bad.mp4")
    shutil.rmtree("separated/a")

    command(*SEPARATE, "in/bad.mp4")

    assert listed() == [("./bad", "done", "20"), FIRST[2]]


def test_a_deleted_summary_comes_back_with_every_result(command):
    SUMMARY.unlink()

    command(*SEPARATE, "in/a.mp4", "in/bad.mp4")

    assert listed() == [("./a", "skipped", "20"), *FIRST[1:]]


@pytest.mark.parametrize(
    "manner",
    [
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252", "delimiter": ";"},
        {"delimiter": "\t", "quoting": csv.QUOTE_ALL},
        {"title": "sep=;\r\nMy clips\r\n", "delimiter": ";"},
    ],
)
def test_a_summary_that_a_spreadsheet_saved_is_kept_and_its_columns_carried_on(command, manner):
    table = [
        {"mine": f"note, {number}"} | row | {"seconds": row["seconds"].replace(".", ",")}
        for number, row in enumerate(rows())
    ]
    save([*table, {"mine": "geprüft"}], **manner)
    saved = SUMMARY.read_bytes()

    done = command(*SEPARATE, "in", "--duration", 1, "--overwrite")
    again = command(*SEPARATE, "in", "--duration", 1)

    assert "2 done" in done.out
    assert "summary-edited-1.csv" in done.err
    assert "summary" not in again.err
    assert Path("separated/summary-edited-1.csv").read_bytes() == saved
    assert [(row["mine"], row["frames"]) for row in rows()] == [
        ("note, 0", "10"),
        ("note, 1", ""),
        ("note, 2", "10"),
    ]


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
@pytest.mark.parametrize("column", ["message", "status", "rank"])
def test_a_changed_cell_is_not_lost(command, column, options):
    first, *others = rows()
    save([first | {column: "a fox"}, *others])

    assert "summary-edited-1.csv" in command(*SEPARATE, "in", *options).err
    assert rows(Path("separated/summary-edited-1.csv"))[0][column] == "a fox"


def test_one_clip_leaves_a_foreign_summary_alone(command):
    SUMMARY.write_text("my,own\n")

    done = command(*SEPARATE, "in/a.mp4", "--overwrite")

    assert (done.code, done.err, SUMMARY.read_text()) == (0, "", "my,own\n")
