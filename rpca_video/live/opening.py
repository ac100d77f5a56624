"""Opening a camera, URL or pipe with FFmpeg, and explaining its failures.

FFmpeg's errors hold the whole URL, so none is raised from here, not even as a `__cause__`.
"""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from rpca_video.errors import InputError
from rpca_video.live import cameras, transport
from rpca_video.live.address import Address
from rpca_video.live.transport import Fetcher
from rpca_video.options import StreamOptions
from rpca_video.video.readers.container import DECODER_OPTIONS, LENIENT, SELF_CONTAINED

PROBE_MICROSECONDS = 500_000  # Spent learning the frame rate. FFmpeg's own 5 s would be latency.
PLAYLIST_STALL_SECONDS = 30.0  # HLS is silent between its segments.
RTSPS_PORT = 322
SILENT = "it does not answer"

# Our options cover whatever a URL may turn out to be, and from 19.2 PyAV warns of those left over.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


class LoginError(InputError):
    """A refused login. It is not retried, since many cameras would lock the account."""


class Opener:
    def __init__(
        self, address: Address, options: StreamOptions, stall: float, *, sound: bool = False
    ) -> None:
        self._media = "video+audio" if sound else "video"
        self._address, self._options, self._stall = address, options, stall
        self._fetcher = Fetcher(stall, insecure=options.insecure)

    def open(self) -> InputContainer:
        try:
            if self._address.kind == "camera":
                return self._open_camera()
            return self._open_pipe() if self._address.kind == "pipe" else self._open_url()
        except av.FFmpegError as error:
            refusal = self._refusal(error)
        raise refusal

    @property
    def missed_segments(self) -> bool:
        return self._fetcher.missed

    def no_video(self) -> InputError:
        if self._fetcher.certificate_failure:
            return transport.CertificateError(self._address, self._fetcher.certificate_failure)
        remedy = "check that it plays"
        if self._address.kind == "pipe":
            remedy = "send MPEG-TS, Matroska, NUT or Y4M, as an ordinary MP4 cannot be piped"
        return InputError(f"{self._address.name}: sent no video that can be decoded; {remedy}")

    def _open_camera(self) -> InputContainer:
        requested = dict(self._options.camera)
        device, driver, settings = cameras.locate(self._address, requested)
        *attempts, last = cameras.attempts(settings)
        for attempt in attempts:
            try:
                return _open(device, driver, attempt)
            except av.FFmpegError as error:
                if error.errno not in cameras.UNSUPPORTED_CODES:
                    raise
        return _open(device, driver, last)

    def _open_pipe(self) -> InputContainer:
        if self._address.target == "pipe:0" and os.isatty(0):
            raise InputError("stdin is a terminal; pipe a video into the command")
        limits = {"format_whitelist": SELF_CONTAINED, "protocol_whitelist": "pipe,file"}
        return _open(self._address.target, None, limits)

    def _open_url(self) -> InputContainer:
        url = self._address.target
        # Any URL may redirect to TLS.
        tls = transport.ffmpeg_options(insecure=self._options.insecure)
        if url.startswith("rtsp"):
            # Over UDP, lost packets smear the picture, and every smear would be foreground.
            over_tcp = {"rtsp_transport": "tcp", "allowed_media_types": self._media}
            return _open(url, "rtsp", over_tcp | tls, timeout=self._stall)
        limits = {"format_whitelist": SELF_CONTAINED, "protocol_whitelist": "http,https,tcp,tls"}
        try:
            return _open(url, None, limits | tls, timeout=self._stall)
        except av.error.ArgumentError:  # Its format is not on the list, so it may be a playlist.
            limits["format_whitelist"] += ",hls"
            limits["http_persistent"] = "0"  # FFmpeg can reuse only its own connections.
            return _open(url, "hls", limits, timeout=PLAYLIST_STALL_SECONDS, io_open=self._fetcher)

    def _refusal(self, error: av.FFmpegError) -> InputError:
        address = self._address
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            return LoginError(f"{address.name}: the login was refused; check the name and password")
        if address.kind == "camera":
            why = cameras.explain_refusal(error.errno, reason(error), dict(self._options.camera))
            return InputError(f"{address.name}: {why}")
        if address.kind == "network" and error.errno == errno.EIO:  # As is any failure of TLS.
            self._check_certificates()
        if address.kind == "pipe" or self._fetcher.certificate_failure:
            return self.no_video()
        return InputError(f"{address.name}: {reason(error)}; check the address, and that it is on")

    def _check_certificates(self) -> None:
        parts = urlsplit(self._address.target)
        if parts.scheme == "rtsps":  # Its handshake is the same as that of HTTPS.
            server = parts.netloc.rpartition("@")[2] + ("" if parts.port else f":{RTSPS_PORT}")
            self._fetcher.check_certificates(f"https://{server}")
        elif parts.scheme != "rtsp":
            self._fetcher.check_certificates(self._address.target)


def reason(error: av.FFmpegError) -> str:
    timed_out = isinstance(error, av.ExitError | TimeoutError)
    return SILENT if timed_out else str(error.strerror)


def _open(
    target: str, demuxer: str | None, settings: Mapping[str, str], **more: Any
) -> InputContainer:
    settings = {"analyzeduration": str(PROBE_MICROSECONDS), **settings}
    container: InputContainer = av.open(
        target, "r", demuxer, DECODER_OPTIONS, settings, **more, **LENIENT
    )
    return container
