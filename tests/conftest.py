import pytest

from rpca_video.cli import run
from tests.application import Finished, make_scene, write_video


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(here, capfd):
    """Runs the command in this process."""

    def call(*arguments):
        capfd.readouterr()
        code = run([str(argument) for argument in arguments])
        return Finished(code, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def hopping():
    return make_scene()


@pytest.fixture
def hopping_video(here, hopping):
    return write_video("clip.mp4", hopping.frames)
