"""Cameras on this computer, through the system's own driver."""

from __future__ import annotations

import errno
import sys
from collections.abc import Mapping
from contextlib import suppress

import av

from rpca_video.errors import InputError
from rpca_video.live.address import CAMERA_PREFIX, Address

DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")
# FFmpeg asks AVFoundation for 29.97 frames/s, which most cameras refuse.
DRIVER_OPTIONS = {"avfoundation": {"framerate": "30"}}


def list_cameras() -> dict[str, tuple[str, str]]:
    """Map what a user types for each camera to its description and its name for FFmpeg."""
    devices = []
    with suppress(av.FFmpegError):  # Some drivers fail when they have nothing to list.
        devices = av.enumerate_input_devices(DRIVER)
    # V4L2 has only video, and does not say so.
    cameras = [each for each in devices if "video" in (each.media_types or ["video"])]
    if DRIVER == "v4l2":
        return {c.name.removeprefix("/dev/video"): (c.description, c.name) for c in cameras}
    prefix = CAMERA_PREFIX if DRIVER == "dshow" else ""
    return {str(number): (c.description, prefix + c.name) for number, c in enumerate(cameras)}


def locate(address: Address, wishes: Mapping[str, str]) -> tuple[str, str, dict[str, str]]:
    """Return FFmpeg's name for the camera, its driver, and the options to open it with."""
    options = {**DRIVER_OPTIONS.get(DRIVER, {}), **wishes}
    if address.target.startswith("/"):
        return address.target, DRIVER, options
    if DRIVER == "v4l2" and address.target.isdigit():  # The list omits one that we may not open.
        return f"/dev/video{int(address.target)}", DRIVER, options
    for number, (description, device) in list_cameras().items():
        if address.target in (number, CAMERA_PREFIX + description):
            return device, DRIVER, options
    raise InputError(f"{address.name}: {_no_such_camera()}")


def explain_refusal(code: int | None, reason: str) -> str:
    """Say why a camera did not open, and what to do about it."""
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return _no_such_camera()
    if code == errno.EBUSY:
        return "is busy; close the other program that uses it"
    if code in (errno.EACCES, errno.EPERM):
        return "may not be used; allow camera access, on Linux by joining the group video"
    return f"cannot be opened ({reason}); check --camera, and that no other program uses it"


def _no_such_camera() -> str:
    found = ", ".join(f"{number} ({name})" for number, (name, _) in list_cameras().items())
    remedy = f"found {found}" if found else "none was found, so connect one or give a URL or file"
    return f"no such camera; {remedy}"
