"""Parsing a stream's SOURCE, and naming it in messages and folders without its credentials."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from rpca_video.errors import OptionError

SCHEMES = ("rtsp", "rtsps", "http", "https")
CAMERA_PREFIX = "video="  # Before a camera's name, as FFmpeg writes it on Windows.
LONGEST_LABEL = 60  # Characters. It leaves room for a date in a folder's name.
# A URL's tag tells a host's cameras apart. It is so short that a great many secrets give each tag,
# and slow to compute, so that trying a list of likely passwords against it costs time.
TAG_BYTES, TAG_ROUNDS = 2, 100_000


@dataclass(frozen=True)
class Address:
    kind: Literal["camera", "network", "pipe", "file"]
    name: str  # For messages and reports.
    label: str  # For a folder's name.
    target: str = field(repr=False)  # What is opened. It alone may hold a password.

    @property
    def uses_tls(self) -> bool:
        return self.kind == "network" and self.target.startswith(("https:", "rtsps:"))


def parse_address(text: str) -> Address:
    if text == "-":
        return Address("pipe", "stdin", "stdin", "pipe:0")
    if re.fullmatch(r"[0-9]{1,4}", text):
        return Address("camera", f"camera {text}", f"camera{text}", text)
    if text.startswith(CAMERA_PREFIX):
        name = text.removeprefix(CAMERA_PREFIX)
        return Address("camera", f"camera {name}", _label(name), text)
    if "://" in text:
        return _parse_url(text)
    path = Path(text)
    if path.is_char_device() or text.startswith(("/dev/video", "/dev/v4l/")):
        return Address("camera", text, _label(path.name), text)
    if path.is_fifo():
        return Address("pipe", text, _label(path.stem), f"file:{path.absolute()}")
    if re.search(":.*@", text) and not path.exists():
        raise OptionError("SOURCE is no file and no URL; a URL begins with rtsp:// or http://")
    return Address("file", text, _label(path.resolve().stem), text)


def _parse_url(text: str) -> Address:
    """No message here repeats the URL: until it is understood, any part may be the password."""
    scheme, _, rest = text.partition("://")
    if scheme.lower() not in SCHEMES:
        raise OptionError(f"that kind of URL is not supported; give one of {', '.join(SCHEMES)}")
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or "@" in parts.path + parts.query + parts.fragment:
        raise OptionError(
            "cannot tell the URL's host; after the :// write user:password@host:554/path, "
            "with %2F, %3F, %23 and %40 for any other / ? # and @"
        )
    server = parts.netloc.rpartition("@")[2]
    # Any part of the path or query may be a token or a password, so a tag stands for them.
    tag = _tag(rest[len(parts.netloc) :].removeprefix("/"), host)
    name = f"{parts.scheme}://{server}" + (f"/[{tag}]" if tag else "")
    label = "-".join(filter(None, [_label(f"{host}-{port or ''}"), tag]))
    return Address("network", name, label, f"{parts.scheme}://{rest}")


def _tag(secret: str, host: str) -> str:
    if not secret:
        return ""
    text, salt = (each.encode(errors="backslashreplace") for each in (secret, host))
    return hashlib.pbkdf2_hmac("sha256", text, salt, TAG_ROUNDS, TAG_BYTES).hex()


def _label(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text)[:LONGEST_LABEL].strip("-.") or "stream"
