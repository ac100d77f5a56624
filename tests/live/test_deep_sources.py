"""A 16-bit gray source holds measurements in unknown units."""

import os
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from tests.application import read_video
from tests.live.rig import recording
from tests.video.test_deep_gray import f_measure, write_deep


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
@pytest.mark.parametrize(("gain", "offset"), [(4, 0), (1, 30000)])
def test_gain_and_offset_leave_masks_and_videos_clear(command, hopping, patient, gain, offset):
    scene = np.concatenate([hopping.background[None], hopping.frames])[..., 0].astype(int)
    data = write_deep(Path("a.mkv"), scene * gain + offset).read_bytes()
    os.mkfifo("pipe")
    Thread(target=Path("pipe").write_bytes, args=[data], daemon=True).start()
    assert command("stream", "pipe", "--write", "background,mask").code == 0

    masks = read_video(recording() / "mask.mp4", "gray")[1:] > 127
    assert f_measure(masks, hopping.masks) > 0.95
    assert np.ptp(read_video(recording() / "background.mp4", "gray")[-1]) > 40
