"""Windows refuses to rename or delete what a virus scanner or a spreadsheet has open."""

from itertools import count
from pathlib import Path

import pytest

from rpca_video.output import staging
from rpca_video.pipeline import produce
from tests.application import contents, names, read_report

pytestmark = pytest.mark.usefixtures("hopping_video")
RESULT = Path("separated/clip")
SEPARATE = "separate", "clip.mp4", "--method", "pca", "--write", "plate", "--overwrite"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(staging, "RETRY_PAUSES", (0,) * len(staging.RETRY_PAUSES))


def refuse(patch, method, when):
    original = getattr(Path, method)

    def guarded(path, *arguments, **keywords):
        if when(path):
            raise PermissionError(13, "Access is denied")
        return original(path, *arguments, **keywords)

    patch.setattr(Path, method, guarded)


@pytest.mark.parametrize("method", ["rename", "unlink"])
def test_a_transient_refusal_is_waited_out(command, monkeypatch, method):
    command(*SEPARATE)
    (RESULT / "notes.txt").write_text("mine")
    tries = count()
    watched = "new", "clip", "plate.png", "notes.txt"
    refuse(monkeypatch, method, lambda path: path.name in watched and next(tries) % 3 < 2)

    assert command(*SEPARATE, "--duration", 1).code == 0

    assert read_report(RESULT)["input"]["frames"] == 10
    assert names("separated") == ["clip"]
    assert names(RESULT) == ["frames.csv", "notes.txt", "plate.png", "report.json"]


@pytest.mark.parametrize("name", ["new", "clip"])
def test_a_persistent_refusal_keeps_both_results_for_the_next_run(command, monkeypatch, name):
    command(*SEPARATE)
    before = contents(RESULT)
    with monkeypatch.context() as patch:
        refuse(patch, "rename", lambda path: path.name == name)
        refused = command(*SEPARATE, "--duration", 1)
    assert (refused.code, len(refused.err.splitlines())) == (1, 1)
    assert "it is kept in" in refused.err
    assert contents(RESULT) == before

    monkeypatch.delattr(produce, "Run")  # Nothing is computed again.

    assert command(*SEPARATE, "--duration", 1).code == 0
    assert read_report(RESULT)["input"]["frames"] == 10
    assert names("separated") == ["clip"]


def test_a_kept_result_does_not_pass_for_one_of_other_options(command, monkeypatch):
    with monkeypatch.context() as patch:
        refuse(patch, "rename", lambda path: path.name == "new")
        assert command(*SEPARATE, "--duration", 1).code == 1

    assert command(*SEPARATE).code == 0
    assert read_report(RESULT)["input"]["frames"] == 20
    assert names("separated") == ["clip"]


def test_a_summary_that_is_open_elsewhere_fails_no_batch(command, monkeypatch):
    command(*SEPARATE)
    refuse(monkeypatch, "replace", lambda path: path.name == "summary.csv")

    done = command("separate", ".", *SEPARATE[2:-1])

    assert done.code == 0
    assert "summary.csv: Access is denied; close any program" in done.err
