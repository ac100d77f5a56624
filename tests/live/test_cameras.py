"""No camera is opened here: FFmpeg's test pattern and made-up device lists stand in."""

import errno
from fractions import Fraction

import av
import numpy as np
import pytest

from rpca_video.errors import InputError
from rpca_video.live import cameras, connection
from rpca_video.live.address import parse_address
from rpca_video.options import StreamOptions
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


def test_a_mac_without_a_camera_does_not_record_its_screen(command, monkeypatch):
    monkeypatch.setattr(cameras, "DRIVER", "avfoundation")
    monkeypatch.setitem(DEVICES, "avfoundation", [("0", "Capture screen 0", ["video"])])
    done = command("stream")

    assert done.code == 1
    assert "camera 0: no such camera; none was found" in done.err


@pytest.fixture
def camera(tmp_path, monkeypatch):
    """A 64x48 YUYV camera of one rate. AVFoundation refuses any other, and V4L2 ignores it."""
    real_open, frames = av.open, tmp_path / "frames.avi"

    def connect(rate):
        with av.open(frames, "w") as container:
            stream = container.add_stream("rawvideo", Fraction(rate))
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = 64, 48, "yuyv422"
            container.mux(stream.encode(av.VideoFrame(64, 48, "yuyv422")))

        def fake_open(device, mode, driver, decoding, settings, **_):
            asked = settings.get("framerate", "29.97")
            if driver == "avfoundation" and abs(Fraction(asked) - Fraction(rate)) >= 0.01:
                av.error.err_check(-errno.EIO)
            return real_open(frames)

        monkeypatch.setattr(av, "open", fake_open)

    return connect


@pytest.mark.parametrize("rate", ["30", "30000/1001", "25", "60"])
def test_a_mac_s_camera_opens_at_its_own_rate(camera, monkeypatch, rate):
    monkeypatch.setattr(cameras, "DRIVER", "avfoundation")
    camera(rate)

    assert connection.Connection(parse_address("0"), StreamOptions()).frame_rate == Fraction(rate)


@pytest.mark.parametrize(
    ("driver", "setting", "code", "words"),
    [
        ("v4l2", "videosize=64x48", 2, "unknown camera setting videosize; choose from video_size"),
        ("dshow", "input_format=mjpeg", 2, "unknown camera setting input_format"),
        ("v4l2", "video_size=hd720", 1, "does not take video_size=hd720, and offers 64x48"),
        ("v4l2", "framerate=60", 1, "does not take framerate=60, and offers 25"),
        ("v4l2", "input_format=mjpeg", 1, "does not take input_format=mjpeg, and offers yuyv422"),
        ("avfoundation", "pixel_format=nv12", 1, "does not take pixel_format=nv12"),
        ("avfoundation", "framerate=60", 1, "cannot be opened with framerate=60"),
    ],
)
def test_a_setting_that_is_not_taken_is_named(
    command, camera, monkeypatch, driver, setting, code, words
):
    monkeypatch.setattr(cameras, "DRIVER", driver)
    camera("25")
    done = command("stream", "--camera", setting, "--duration", 0.1)

    assert (done.code, done.err.count("\n")) == (code, 1)
    assert words in done.err


def test_settings_that_are_taken_pass(camera):
    camera("30000/1001")
    settings = ("video_size", "64x48"), ("framerate", "30"), ("input_format", "yuyv422")
    frames = connection.Connection(parse_address("0"), StreamOptions(camera=settings)).frames()

    assert next(frames)[0].width == 64
