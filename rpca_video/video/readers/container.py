"""Opening a container and its video stream, and turning its timestamps into a timeline."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
from av.container import InputContainer
from av.stream import Disposition

from rpca_video.errors import InputError
from rpca_video.video.readers.reader import MAX_PIXELS, NOMINAL_RATE

# Formats that hold their own frames. Playlists and file lists, which make FFmpeg open other
# files and URLs whatever the file is called, are not among them.
SELF_CONTAINED = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,live_flv,ogg,mxf,nut,rm,wtv,dv,dhav,ifv,cine,ser,ivf,"
    "yuv4mpegpipe,gif,apng,h264,hevc,vvc,av1,obu,m4v,mpegvideo,h263,vc1,mjpeg,jpeg_pipe,mpjpeg"
)
# Decoders count the padding of their rows too, so they get room above the stated limit.
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS * 17 // 16)}
# PyAV 18 fails on a title that is not UTF-8 unless told otherwise; 19 dropped the argument.
LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__[:3] == "18." else {}

_SIGNATURE_BYTES = 1024
# How MP4 and QuickTime, Matroska and AVI begin, by offset; and space that was only reserved.
_SIGNATURES = {
    0: (b"\x1a\x45\xdf\xa3", bytes(_SIGNATURE_BYTES)),
    4: (b"ftyp", b"moov", b"mdat", b"wide", b"free"),
    8: (b"AVI ",),
}

IMPLAUSIBLE_RATE = 1000  # Per second. A guess this high is the container's tick.
JOINABLE = "mpegts", "mpeg"  # Recordings in these are joined by putting their bytes end to end.
INDEXED = "mov", "matroska"  # Where a seek lands on a key frame and keeps the timestamps.
SMALLEST_STEP = Fraction(1, 1000)  # Seconds. Matroska cannot tell closer frames apart.
_RESTART = Fraction(1)  # Seconds. A clock that goes back further was restarted.
_OVERLAP = 4  # Frames. In a joinable file, going back further is a restart even within a second.
_LEAP = 10  # Seconds. Where FFmpeg, too, takes a jump in an MPEG stream for another clock.
_LEAP_STEPS = 10  # Times the step before it, so that the steps of a time-lapse are no leaps.


def file_url(path: Path) -> str:
    """Name a file so that FFmpeg takes no colon in it for a protocol."""
    return f"file:{path.absolute()}"


def open_container(path: Path) -> InputContainer:
    limits = {"format_whitelist": SELF_CONTAINED, "protocol_whitelist": "file"}
    try:
        container: InputContainer = av.open(
            file_url(path), "r", options=DECODER_OPTIONS, container_options=limits, **LENIENT
        )
    except av.FFmpegError as error:
        if _begins_like_a_video(path):
            raise InputError(
                f"{path}: a recording that was never finished, or a damaged copy; "
                "check that it plays, and copy or export it again"
            ) from error
        raise InputError(
            f"{path}: not a video, or one in an unsupported format; "
            "export it as MP4, AVI, a TIFF stack or a folder of images"
        ) from error
    return container


def _begins_like_a_video(path: Path) -> bool:
    """Tell an unfinished file from one of another format: FFmpeg has one error for both."""
    with path.open("rb") as file:
        head = file.read(_SIGNATURE_BYTES)
    return any(head.startswith(signatures, offset) for offset, signatures in _SIGNATURES.items())


def demuxer_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def main_stream(path: Path | str, container: InputContainer) -> av.VideoStream:
    """Return the video that a player would show, ready to decode: the default, the largest."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise InputError(f"{path}: has no video in it; give a video file")
    streams = [stream for stream in streams if stream.codec_context]
    if not streams:
        raise InputError(f"{path}: its codec is not supported; convert it to H.264")
    stream = max(streams, key=_prominence)
    stream.codec_context.options = dict(DECODER_OPTIONS)
    return stream


def _prominence(stream: av.VideoStream) -> tuple[int, int]:
    codec = stream.codec_context
    return stream.disposition & Disposition.default, codec.width * codec.height


class Ratio(Protocol):
    """PyAV 18 gives a Fraction, and 19 a type of its own that is false if the value is unknown."""

    @property
    def numerator(self) -> int: ...
    @property
    def denominator(self) -> int: ...


def as_fraction(ratio: Ratio | None) -> Fraction | None:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def frame_rate_of(stream: av.VideoStream) -> Fraction:
    guessed, average = as_fraction(stream.guessed_rate), as_fraction(stream.average_rate)
    return guessed if guessed and guessed < IMPLAUSIBLE_RATE else average or guessed or NOMINAL_RATE


def stamp_of(frame: av.VideoFrame, demuxer: str, tick: Fraction) -> Fraction | None:
    """Return a frame's time in seconds, on the clock of its file or its sender."""
    # AVI stores no display times, and FFmpeg's guesses at them come out of order.
    stamp = frame.dts if demuxer == "avi" else frame.best_effort_timestamp
    return None if stamp is None else stamp * tick


def is_leap(step: Fraction | float, step_before: Fraction | float) -> bool:
    """Tell whether a step in time, in seconds, is a discontinuity rather than a pause."""
    return step > max(_LEAP, _LEAP_STEPS * step_before)


class Timeline:
    """Turns timestamps that may be absent, repeat or restart into strictly increasing times."""

    def __init__(self, origin: Fraction, period: Fraction, *, joinable: bool = False) -> None:
        """A `joinable` file may be several put end to end, so a leap in it is no pause."""
        self._origin = origin
        self._period = period
        self._joinable = joinable
        self._restart = min(_RESTART, _OVERLAP * period) if joinable else _RESTART
        self._last: Fraction | None = None
        self._step: Fraction | None = None  # The latest step forward, as stamped.

    def place(self, stamp: Fraction | None) -> Fraction:
        """Return the time of the next frame, given the file's stamp for it."""
        following = Fraction(0) if self._last is None else self._last + self._period
        time = following if stamp is None else stamp - self._origin
        if stamp is not None and self._last is not None and time <= self._last:
            if self._last - time > self._restart or time <= 0 < self._last - self._period:
                self._origin, time = stamp - following, following
            else:  # A small step leaves room for the frames whose stamps are right.
                time = self._last + min(SMALLEST_STEP, self._period)
        elif self._joinable and self._last is not None:
            before, self._step = self._step, time - self._last
            if before is not None and is_leap(self._step, before):
                self._origin += self._step - before
                time = self._last + before
        self._last = time
        return time
