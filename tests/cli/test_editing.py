"""`--write clean` and `--write cutout`, from a file to the files."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.composites import EMPTY, shoot
from tests.application import read_video, write_video
from tests.video.test_sound import CLICKS, codecs, listen, write_clip

RESULT = Path("separated/clip")


def test_the_figure_leaves_the_one_and_is_all_of_the_other(command):
    shot = shoot(1, softness=1.5, shadow=0.3, noise=3, frames=32)
    frames = read_video(write_video("clip.mp4", shot.frames))
    assert command("separate", "clip.mp4", "--write", "clean,cutout").code == 0
    clean, cutout = read_video(RESULT / "clean.mp4"), read_video(RESULT / "cutout.mov", "rgba")

    error = (clean - shot.plates).mean(axis=3)
    assert abs(error[shot.alpha > 0.5].mean() - error[:EMPTY].mean()) < 1
    assert abs(error[shot.shadows > 20].mean() - error[:EMPTY].mean()) < 1
    assert np.abs(clean[:EMPTY] - frames[:EMPTY].astype(int)).mean() < 4
    edge = (shot.alpha > 0.02) & (shot.alpha < 0.98)
    assert np.abs(cutout[..., 3] / 255 - shot.alpha)[edge].mean() < 0.1
    assert np.abs(cutout[..., :3] - shot.colours)[edge & (shot.alpha > 0.3)].mean() < 10


def test_clean_has_the_sound_and_the_separated_parts_do_not(command):
    write_clip("clip.mp4")
    options = "--write", "clean,background,foreground", "--start", "1", "--duration", "2"
    command("separate", "clip.mp4", *options)
    assert listen(RESULT / "clean.mp4")[0] == pytest.approx(CLICKS[1:4] - 1, abs=0.004)
    assert codecs(RESULT / "background.mp4") == codecs(RESULT / "foreground.mp4") == []

    command("separate", "clip.mp4", *options, "--mute", "--overwrite")
    assert codecs(RESULT / "clean.mp4") == []
