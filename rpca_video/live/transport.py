"""TLS verification for network streams, and an HTTP client for HLS.

FFmpeg does not apply its TLS options to a playlist's segments, so `Fetcher` downloads them.
"""

from __future__ import annotations

import io
import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib import request
from urllib.parse import quote, unquote, urljoin, urlsplit

import av

from rpca_video.errors import InputError
from rpca_video.live.address import Address
from rpca_video.video.readers.container import file_url

# Debian's and Red Hat's names, for a Python that knows only the folder of the system's bundle.
BUNDLE_NAMES = ("ca-certificates.crt", "ca-bundle.crt")

ENCRYPTED_PREFIX = "crypto+"  # FFmpeg puts it before the URL of an AES-128 segment.
LARGEST_RESPONSE = 2**28  # Bytes: ten seconds at 200 Mbit/s. Anything larger is no segment.
PLAYLIST_HEADER = b"#EXTM3U"
PLAYLIST_ENTRY = re.compile(r'(?<=URI=")[^"]+|^[^#\s][^\r\n]*', re.MULTILINE)
URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="

_FAILURES = OSError, HTTPException, ValueError, av.FFmpegError


class CertificateError(InputError):
    def __init__(self, address: Address, cause: str) -> None:
        remedy = "set SSL_CERT_FILE to a file with the certificate or its issuer"
        if address.uses_tls:
            remedy += ", or add --insecure"
        super().__init__(f"{address.name}: the certificate cannot be verified ({cause}); {remedy}")


def ffmpeg_options(*, insecure: bool) -> dict[str, str]:
    """PyAV 18 verifies nothing unless asked, and the wheels do not find Debian's bundle."""
    if insecure:
        return {"tls_verify": "0"}
    bundle = _bundle()
    return {"tls_verify": "1"} | ({"ca_file": bundle} if bundle else {})


def client_context(*, insecure: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if bundle := _bundle():
        with suppress(OSError):  # As for FFmpeg, an unreadable file verifies no certificate.
            context.load_verify_locations(bundle)
    else:
        context.load_default_certs()
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _bundle() -> str | None:
    """None on Windows and some Macs, whose trusted certificates are in no file."""
    paths = ssl.get_default_verify_paths()
    bundles = (Path(paths.openssl_capath, name) for name in BUNDLE_NAMES)
    found = next((str(each) for each in bundles if each.is_file()), None)
    return os.environ.get(paths.openssl_cafile_env) or paths.cafile or found


class Fetcher:
    """PyAV's `io_open`. What cannot be fetched is empty, so FFmpeg skips it like a lost segment."""

    def __init__(self, timeout: float, *, insecure: bool) -> None:
        self.certificate_failure: str | None = None  # Why a certificate was refused, if one was.
        self.missed = False  # Whether anything could not be fetched.
        self._timeout, self._insecure = timeout, insecure
        self._has_playlist = False

    def __call__(self, url: str, flags: int, options: Mapping[str, str]) -> io.BytesIO:
        try:
            content = self._fetch(url.removeprefix(ENCRYPTED_PREFIX), options)
            if url.startswith(ENCRYPTED_PREFIX):
                content = _decrypt(content, options["key"], options["iv"])
        except _FAILURES as error:
            self._note(error)
            self.missed, content = True, b""
        return io.BytesIO(content)

    def check_certificates(self, url: str) -> None:
        """Connect and follow redirects, to learn the `certificate_failure` that FFmpeg hides."""
        try:
            self._opener.open(quote(url, URL_PUNCTUATION), timeout=self._timeout).close()
        except _FAILURES as error:
            self._note(error)

    def _fetch(self, url: str, options: Mapping[str, str]) -> bytes:
        asked, span = request.Request(quote(url, URL_PUNCTUATION)), slice(None)
        if "end_offset" in options:
            span = slice(int(options["offset"]), int(options["end_offset"]))
            asked.add_header("Range", f"bytes={span.start}-{span.stop - 1}")
        with self._opener.open(asked, timeout=self._timeout) as response:
            content: bytes = response.read(len(PLAYLIST_HEADER))
            self._has_playlist |= content == PLAYLIST_HEADER
            if self._has_playlist:  # Otherwise the address itself is none, and may never end.
                content += response.read(LARGEST_RESPONSE)
        if content.startswith(PLAYLIST_HEADER):  # FFmpeg cannot know where a redirect has led us.
            text = content.decode(errors="replace")
            return PLAYLIST_ENTRY.sub(lambda entry: urljoin(response.url, entry[0]), text).encode()
        return content if response.status == HTTPStatus.PARTIAL_CONTENT else content[span]

    @cached_property
    def _opener(self) -> request.OpenerDirector:
        """Unlike urllib's own, it opens no file: and no ftp: URL that a playlist may hold."""
        opener, logins = request.OpenerDirector(), request.HTTPPasswordMgrWithDefaultRealm()
        for handler in (
            _UrlLoginHandler(logins),
            request.ProxyHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(context=client_context(insecure=self._insecure)),
            request.UnknownHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPDigestAuthHandler(logins),
            request.HTTPCookieProcessor(),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
        ):
            opener.add_handler(handler)
        return opener

    def _note(self, error: Exception) -> None:
        if isinstance(cause := getattr(error, "reason", None), ssl.SSLCertVerificationError):
            self.certificate_failure = cause.verify_message.rstrip(".")


class _UrlLoginHandler(request.BaseHandler):
    """Keeps a URL's login for its own server, which gets it only on asking.

    urllib would take the login for part of the host's name, in a redirect too.
    """

    handler_order = 0  # Before the handlers that read the host.

    def __init__(self, logins: request.HTTPPasswordMgrWithDefaultRealm) -> None:
        self._logins = logins

    def http_request(self, asked: request.Request) -> request.Request:
        parts = urlsplit(asked.full_url)
        if parts.username is not None:
            server = parts.netloc.rpartition("@")[2]
            login = unquote(parts.username), unquote(parts.password or "")
            self._logins.add_password(None, f"{parts.scheme}://{server}/", *login)
            asked.full_url = parts._replace(netloc=server).geturl()
        return asked

    https_request = http_request


def _decrypt(content: bytes, key: str, iv: str) -> bytes:
    """Python has no AES, and FFmpeg's reads only from a URL."""
    with TemporaryDirectory() as folder:
        segment = Path(folder, "segment")
        segment.write_bytes(content)
        url, secrets = f"crypto:{file_url(segment)}", {"key": key, "iv": iv}
        with av.open(url, "r", "data", container_options=secrets) as container:
            return b"".join(bytes(packet) for packet in container.demux())
