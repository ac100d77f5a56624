"""Cameras on this computer, through the system's own driver."""

from __future__ import annotations

import errno
import sys
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import av

from rpca_video.errors import InputError, OptionError
from rpca_video.live.address import CAMERA_PREFIX, Address
from rpca_video.video.readers.container import as_fraction

DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
SCREEN_PREFIX = "Capture screen "  # AVFoundation lists each screen as a video device.
# AVFoundation takes only a rate within 0.01 of one of the camera's own, and FFmpeg lists those
# only in its log. These are the rates that cameras have, the most wanted first.
USUAL_RATES = ("30", "29.97", "25", "24", "23.976", "60", "59.94", "50", "20", "15", "10", "5")
UNSUPPORTED_CODES = (errno.EINVAL, errno.EIO, errno.ERANGE)  # What drivers say of a bad value.
RATE_TOLERANCE = 0.01  # Relative. 29.97 frames/s satisfies a request for 30.

# FFmpeg ignores a name that it does not know, and PyAV 18 tells neither that nor the known ones.
COMMON_SETTINGS = ("video_size", "framerate", "pixel_format")
DRIVER_SETTINGS = {
    "v4l2": ("input_format", "standard", "channel", "timestamps", "ts", "use_libv4l2"),
    "avfoundation": ("drop_late_frames", "capture_raw_data"),
    "dshow": (
        "rtbufsize",
        "video_pin_name",
        "video_device_number",
        "video_device_load",
        "video_device_save",
        "crossbar_video_input_pin_number",
        "show_video_device_dialog",
        "show_video_crossbar_connection_dialog",
        "show_analog_tv_tuner_dialog",
        "use_video_device_timestamps",
    ),
}


def list_cameras() -> dict[str, tuple[str, str]]:
    """Map what a user types for each camera to its description and its name for FFmpeg."""
    devices = []
    with suppress(av.FFmpegError):  # Some drivers fail when they have nothing to list.
        devices = av.enumerate_input_devices(DRIVER)
    # V4L2 has only video, and does not say so.
    cameras = [each for each in devices if "video" in (each.media_types or ["video"])]
    if DRIVER == "v4l2":
        return {c.name.removeprefix("/dev/video"): (c.description, c.name) for c in cameras}
    cameras = [each for each in cameras if not each.description.startswith(SCREEN_PREFIX)]
    prefix = CAMERA_PREFIX if DRIVER == "dshow" else ""
    return {str(number): (c.description, prefix + c.name) for number, c in enumerate(cameras)}


def locate(address: Address, requested: Mapping[str, str]) -> tuple[str, str, dict[str, str]]:
    """Return FFmpeg's name for the camera, its driver, and the options to open it with."""
    options, known = dict(requested), COMMON_SETTINGS + DRIVER_SETTINGS[DRIVER]
    if unknown := [name for name in requested if name not in known]:
        raise OptionError(
            f"unknown camera setting {', '.join(unknown)}; choose from {', '.join(known)}"
        )
    if address.target.startswith("/"):
        return address.target, DRIVER, options
    if DRIVER == "v4l2" and address.target.isdigit():  # The list omits one that we may not open.
        return f"/dev/video{int(address.target)}", DRIVER, options
    for number, (description, device) in list_cameras().items():
        if address.target in (number, CAMERA_PREFIX + description):
            return device, DRIVER, options
    raise InputError(f"{address.name}: {_no_such_camera()}")


def attempts(options: Mapping[str, str]) -> list[Mapping[str, str]]:
    """Return the options to try in turn, until the camera takes them."""
    if DRIVER == "avfoundation" and "framerate" not in options:
        return [{**options, "framerate": rate} for rate in USUAL_RATES]
    return [options]


def check_granted(address: Address, requested: Mapping[str, str], stream: av.VideoStream) -> None:
    """V4L2 and AVFoundation replace a value that the camera lacks, and only log that."""
    for name, value in requested.items():
        if substitute := _substitute(name, value, stream):
            raise InputError(
                f"{address.name}: does not take {name}={value}, and offers {substitute} instead; "
                "change --camera"
            )


def _substitute(name: str, value: str, stream: av.VideoStream) -> str | None:
    """Return what the camera gives in place of a setting's value, if that is another."""
    codec = stream.codec_context
    if name == "video_size":
        # FFmpeg's own reading of sizes and rates knows names such as hd720 and ntsc.
        wanted = _blank_video("size", value)
        if wanted and wanted[:2] != (codec.width, codec.height):
            return f"{codec.width}x{codec.height}"
    elif name == "framerate" and DRIVER == "v4l2":  # The others refuse, and only guess their rate.
        wanted, rate = _blank_video("rate", value), as_fraction(stream.average_rate)
        if wanted and rate and abs(rate / wanted[2] - 1) > RATE_TOLERANCE:
            return f"{float(rate):g}"
    elif name in ("pixel_format", "input_format"):
        given = codec.format.name if codec.name == "rawvideo" and codec.format else codec.name
        if value not in (given, codec.name):
            return given
    return None


def _blank_video(name: str, value: str) -> tuple[int, int, Fraction] | None:
    """Return the width, height and rate of a made-up video with that setting, if it is valid."""
    graph = av.filter.Graph()
    with suppress(av.FFmpegError):
        graph.add("nullsrc", **{name: value}).link_to(graph.add("buffersink"))
        graph.configure()
        frame = graph.vpull()
        return frame.width, frame.height, 1 / (as_fraction(frame.time_base) or Fraction(1))
    return None


def explain_refusal(code: int | None, reason: str, requested: Mapping[str, str]) -> str:
    """Say why a camera did not open, and what to do about it."""
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return _no_such_camera()
    if code == errno.EBUSY:
        return "is busy; close the other program that uses it"
    if code in (errno.EACCES, errno.EPERM):
        return "may not be used; allow camera access, on Linux by joining the group video"
    if requested:
        settings = ", ".join(f"{name}={value}" for name, value in requested.items())
        return f"cannot be opened with {settings} ({reason}); change --camera"
    return f"cannot be opened ({reason}); check --camera, and that no other program uses it"


def _no_such_camera() -> str:
    found = ", ".join(f"{number} ({name})" for number, (name, _) in list_cameras().items())
    remedy = f"found {found}" if found else "none was found, so connect one or give a URL or file"
    return f"no such camera; {remedy}"
