"""One connection to a camera, URL or pipe, and its frames for as long as it lasts."""

from __future__ import annotations

import os
import time
from collections.abc import Generator, Iterator, Mapping
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from rpca_video.compute.threads import thread_count
from rpca_video.errors import InputError
from rpca_video.live import cameras
from rpca_video.live.address import Address
from rpca_video.video.readers.container import (
    DECODER_OPTIONS,
    FASTEST_RATE,
    LENIENT,
    SELF_CONTAINED,
    as_fraction,
    demuxer_name,
    frame_rate_of,
    main_stream,
    stamp_of,
)
from rpca_video.video.readers.reader import NOMINAL_RATE

STALL_SECONDS = 5.0  # Of silence, after which a connection counts as lost.
PLAYLIST_STALL_SECONDS = 30.0  # HLS is silent between its segments.
PROBE_MICROSECONDS = 500_000  # Spent learning the frame rate. FFmpeg's own 5 s would be latency.
MOST_DECODER_THREADS = 4  # Each delays the picture by a frame.
POLL_SECONDS = 0.002  # AVFoundation says "try again" where other drivers wait for the frame.
UNSTAMPED = ("mpjpeg", "mjpeg", "jpeg_pipe")  # FFmpeg makes up 25 frames/s for these.

_LOGIN_ERRORS = av.HTTPUnauthorizedError, av.HTTPForbiddenError


class LoginError(InputError):
    """Trying again would not help, and makes many cameras lock the account."""


class Connection:
    """FFmpeg's errors hold the whole URL, so none of them leaves here, not even as a cause."""

    def __init__(self, address: Address, camera: Mapping[str, str]) -> None:
        self.failure: str | None = None  # Why the frames ended, unless the source ended them.
        self.met_damage = False
        self._container = _open(address, camera)
        try:
            self._stream = main_stream(address.name, self._container)
        except InputError:
            self._container.close()
            raise
        rate = frame_rate_of(self._stream)
        self.frame_rate = rate if rate < FASTEST_RATE else NOMINAL_RATE
        self.aspect = as_fraction(self._stream.sample_aspect_ratio) or Fraction(1)
        self.finite = self._stream.frames > 0  # Only a finished file knows its length.
        self._tick = as_fraction(self._stream.time_base) or 1 / self.frame_rate
        self._demuxer = demuxer_name(self._container)
        self._by_arrival = address.kind == "network" and self._demuxer in UNSTAMPED

    def frames(self) -> Generator[tuple[av.VideoFrame, Fraction | None]]:
        """Yield frames with the sender's time for each, and close the connection after them."""
        codec = self._stream.codec_context
        codec.thread_type = "AUTO"
        codec.thread_count = min(max(1, thread_count() // 2), MOST_DECODER_THREADS)
        with self._container:
            started = False
            for packet in self._packets():
                try:
                    frames = codec.decode(packet)
                except av.FFmpegError:
                    self.met_damage |= started  # Joining between two key frames is no damage.
                    continue
                for frame in frames:
                    started = True
                    yield frame, self._stamp(frame)

    def _stamp(self, frame: av.VideoFrame) -> Fraction | None:
        if self._by_arrival:
            return Fraction(time.monotonic())
        return stamp_of(frame, self._demuxer, self._tick)

    def _packets(self) -> Iterator[av.Packet[Any] | None]:
        """Yield the stream's packets, then the None that drains the decoder."""
        while True:
            try:
                yield from (each for each in self._container.demux(self._stream) if each.size)
            except av.error.BlockingIOError:
                time.sleep(POLL_SECONDS)
                continue
            except av.FFmpegError as error:
                self.failure = _reason(error)
            yield None
            return


def _open(address: Address, camera: Mapping[str, str]) -> InputContainer:
    target, demuxer, timeout = address.target, None, None
    options = {"format_whitelist": SELF_CONTAINED, "protocol_whitelist": "pipe,file"}
    if address.kind == "camera":
        target, demuxer, options = cameras.locate(address, camera)
    elif target.startswith("rtsp"):
        # Over UDP, lost packets smear the picture, and every smear would be foreground.
        options = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
        demuxer, timeout = "rtsp", STALL_SECONDS
    elif address.kind == "network":
        options["format_whitelist"] += ",hls"
        options["protocol_whitelist"] = "http,https,tcp,tls,crypto"
        timeout = PLAYLIST_STALL_SECONDS if address.name.endswith(".m3u8") else STALL_SECONDS
    elif target == "pipe:0" and os.isatty(0):
        raise InputError("stdin is a terminal; pipe a video into the command")
    options = {"analyzeduration": str(PROBE_MICROSECONDS), **options}
    try:
        container: InputContainer = av.open(
            target, "r", demuxer, DECODER_OPTIONS, options, timeout=timeout, **LENIENT
        )
    except av.FFmpegError as error:
        refusal = _refusal(address, error)
    else:
        return container
    raise refusal


def _refusal(address: Address, error: av.FFmpegError) -> InputError:
    if isinstance(error, _LOGIN_ERRORS):
        return LoginError(f"{address.name}: the login was refused; check the name and password")
    if address.kind == "camera":
        return InputError(f"{address.name}: {cameras.explain_refusal(error.errno, _reason(error))}")
    if address.kind == "pipe":
        return no_video(address)
    return InputError(f"{address.name}: {_reason(error)}; check the address, and that it is on")


def no_video(address: Address) -> InputError:
    remedy = "check that it plays"
    if address.kind == "pipe":
        remedy = "send MPEG-TS, Matroska, NUT or Y4M, as an ordinary MP4 cannot be piped"
    return InputError(f"{address.name}: sent no video that can be decoded; {remedy}")


def _reason(error: av.FFmpegError) -> str:
    timed_out = isinstance(error, av.ExitError | TimeoutError)
    return "it does not answer" if timed_out else str(error.strerror)
