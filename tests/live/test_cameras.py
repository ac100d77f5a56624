"""No camera is opened here: FFmpeg's test pattern and made-up device lists stand in."""

import errno

import av
import numpy as np
import pytest

from rpca_video.errors import InputError
from rpca_video.live import cameras
from rpca_video.live.address import parse_address
from tests.application import read_image, read_report
from tests.live.rig import played, recording

DEVICES = {
    "v4l2": [("/dev/video0", "Lid", []), ("/dev/video2", "Desk", [])],
    "avfoundation": [("0", "Lid", ["video"]), ("1", "Desk", ["video"]), ("0", "Mic", ["audio"])],
    "dshow": [("@m", "Mic", ["audio"]), ("@l", "Lid", ["video"]), ("@d", "Desk", ["video"])],
}


@pytest.fixture(autouse=True)
def devices(monkeypatch):
    def listed(driver):
        return [av.DeviceInfo(name, text, False, kinds) for name, text, kinds in DEVICES[driver]]

    monkeypatch.setattr(av, "enumerate_input_devices", listed)
    monkeypatch.setattr(cameras, "DRIVER", "v4l2")


@pytest.mark.parametrize(
    ("driver", "typed", "device"),
    [
        ("v4l2", "2", "/dev/video2"),
        ("v4l2", "/dev/v4l/by-id/desk", "/dev/v4l/by-id/desk"),
        ("v4l2", "video=Desk", "/dev/video2"),
        ("avfoundation", "1", "1"),
        ("avfoundation", "video=Lid", "0"),
        ("dshow", "1", "video=@d"),
        ("dshow", "video=Lid", "video=@l"),
    ],
)
def test_each_system_gets_its_own_name_for_a_camera(monkeypatch, driver, typed, device):
    monkeypatch.setattr(cameras, "DRIVER", driver)

    found = cameras.locate(parse_address(typed), {"framerate": "15"})
    assert found == (device, driver, {"framerate": "15"})


def test_an_unknown_name_lists_the_cameras(monkeypatch):
    monkeypatch.setattr(cameras, "DRIVER", "dshow")
    with pytest.raises(InputError, match=r"no such camera; found 0 \(Lid\), 1 \(Desk\)$"):
        cameras.locate(parse_address("video=Mic"), {})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (errno.ENOENT, "camera 0: no such camera; found 0 (Lid), 2 (Desk)"),
        (errno.EBUSY, "camera 0: is busy"),
        (errno.EACCES, "camera 0: may not be used"),
    ],
)
def test_a_camera_that_does_not_open_is_one_line(command, monkeypatch, code, words):
    monkeypatch.setattr(av, "open", lambda *_, **__: av.error.err_check(-code))
    done = command("stream")

    assert (done.code, done.err.count("\n")) == (1, 1)
    assert words in done.err


def test_an_unplugged_camera_is_an_error_and_its_recording_plays(command, monkeypatch):
    pattern = "color=0xC03020:size=64x48:rate=30:duration=0.2,format=yuyv422"
    monkeypatch.setattr(cameras, "locate", lambda *_: (pattern, "lavfi", {}))
    done = command("stream", "-q")

    assert (done.code, done.err) == (1, "error: camera 0: stopped sending; check its cable\n")
    assert read_report(recording())["input"]["frames"] == 6
    assert played(recording() / "background.mp4")[-1] == pytest.approx(5 / 30, abs=0.001)
    np.testing.assert_allclose(read_image(recording() / "plate.png")[9, 9], (192, 48, 32), atol=4)
