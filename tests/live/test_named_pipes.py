"""What a pipe may bring that a camera rarely does: deep gray, and joined recordings."""

import os
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from tests.application import read_video
from tests.footage import f_measure
from tests.live.rig import recording, rows
from tests.video.clips import RATE, piece, write_deep

HOUR = 3600

pytestmark = [
    pytest.mark.usefixtures("patient"),
    pytest.mark.skipif(os.name != "posix", reason="needs a named pipe"),
]


def piped(data):
    os.mkfifo("pipe")
    Thread(target=Path("pipe").write_bytes, args=[data], daemon=True).start()
    return "pipe"


@pytest.mark.parametrize(("gain", "offset"), [(4, 0), (1, 30000)])
def test_gain_and_offset_leave_masks_and_videos_clear(command, hopping, gain, offset):
    scene = np.concatenate([hopping.background[None], hopping.frames])[..., 0].astype(int)
    data = write_deep(Path("a.mkv"), scene * gain + offset).read_bytes()
    assert command("stream", piped(data), "--write", "background,mask").code == 0

    masks = read_video(recording() / "mask.mp4", "gray")[1:] > 127
    assert f_measure(masks, hopping.masks) > 0.95
    assert np.ptp(read_video(recording() / "background.mp4", "gray")[-1]) > 40


def test_joined_recordings_follow_each_other(command):
    data = b"".join(piece(Path("a.ts"), tick, 10) for tick in (0, HOUR * RATE))
    command("stream", piped(data), "--duration", HOUR / 2)

    assert len(rows()) == 20
