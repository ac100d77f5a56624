import os
import shutil
from pathlib import Path

import pytest

from rpca_video.output.staging import replacing, workspace

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
RESULT = Path("separated/clip")
SEPARATE = "separate", "clip.mp4", "--method", "pca", "--format", "png", "--overwrite"


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return Path(path).stat().st_mode & 0o7777


def test_a_replaced_result_is_as_private_as_it_was(command, hopping_video):
    command(*SEPARATE)
    assert (mode(RESULT), mode(RESULT / "plate.png")) == (0o755, 0o644)
    modes = {".": 0o700, "background": 0o750, "plate.png": 0o600, "foreground/000002.png": 0o640}
    for name, value in modes.items():
        (RESULT / name).chmod(value)

    assert command(*SEPARATE, "--write", "background,foreground,plate,mask").code == 0

    assert {name: mode(RESULT / name) for name in modes} == modes
    assert (mode(RESULT / "frames.csv"), mode(RESULT / "mask")) == (0o644, 0o700)


def test_a_replacement_is_private_while_it_is_built(here):
    RESULT.mkdir(0o700, parents=True)
    with workspace(RESULT) as staged:
        assert mode(staged.parent) == 0o700


@pytest.mark.parametrize("allowed", [True, False])
def test_a_groups_rights_do_not_pass_to_another_group(here, monkeypatch, allowed):
    def refuse(*arguments):
        raise PermissionError

    path = Path("table.csv")
    path.touch(0o640)
    group = path.stat().st_gid + 1
    try:
        os.chown(path, -1, group)
    except OSError:
        pytest.skip("cannot give a file to another group here")
    if not allowed:
        monkeypatch.setattr(os, "chown", refuse)

    with replacing(path) as draft:
        draft.write_text("new")

    assert (path.stat().st_gid == group, mode(path)) == (allowed, 0o640 if allowed else 0o600)


def test_the_summary_and_the_index_stay_private(command, hopping_video):
    shutil.copy(hopping_video, "other.mp4")
    command(*SEPARATE, "other.mp4", "--write", "html")
    index, summary = Path("separated/index.html"), Path("separated/summary.csv")
    again = "separate", "clip.mp4", "other.mp4", "--method", "pca", "--format", "png"

    RESULT.chmod(0o700)
    command(*again, "--write", "html")
    assert index.read_text().count("data:image") == 1
    assert 'src="clip/thumbnail.jpg"' in index.read_text()

    summary.write_text(summary.read_text() + "my note\n")
    index.chmod(0o600)
    summary.chmod(0o640)
    command(*again, "--write", "html")
    assert list(map(mode, (index, summary, "separated/summary-edited-1.csv"))) == [
        0o600,
        0o640,
        0o640,
    ]
