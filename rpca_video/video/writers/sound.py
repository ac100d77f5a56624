"""The input's sound in an output video: copied where the container can hold it, else converted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from functools import cache
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from rpca_video.frames import Pixels
from rpca_video.video.readers.sound import SoundReader, Soundtrack, TimedPacket, count_tracks

# What players accept in each container. FFmpeg would put more into an MP4, such as PCM.
_COPIED_TO_MP4 = "aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"
_COPIED_TO_MATROSKA = (*_COPIED_TO_MP4, "mp2", "vorbis", "dts", "truehd")
_PRE_ROLL = Fraction(2, 25)  # Seconds that a decoder needs to settle; Opus needs the most.
_JITTER = Fraction(1, 50)  # Seconds. A timestamp further from the count of samples is a gap.
_AAC_RATE = 48000  # Samples per second, for sound at a rate that AAC does not have.
_AAC_BITS = 96000  # Per second and channel: no audible loss.
_MOST_CHANNELS = 8  # Of AAC and FLAC.


class SoundWriter:
    """Adds every sound track to a container, and keeps them level with its frames."""

    def __init__(self, soundtrack: Soundtrack, container: OutputContainer) -> None:
        self.warnings: list[str] = []
        self._tracks: list[_Track] = []
        copied = _COPIED_TO_MATROSKA if _is_matroska(container) else _COPIED_TO_MP4
        with ExitStack() as readers:
            for number in range(count_tracks(soundtrack)):
                reader = readers.enter_context(closing(SoundReader(soundtrack, number)))
                codec = reader.stream.codec_context
                if not (codec and codec.sample_rate and 0 < codec.channels <= _MOST_CHANNELS):
                    self.warnings.append(f"sound track {number + 1} is unsupported, and left out")
                    continue
                kind = _CopiedTrack if codec.codec.canonical_name in copied else _ConvertedTrack
                self._tracks.append(kind(reader, container))
            self.close = readers.pop_all().close

    def write(self, start: Fraction, stop: Fraction, *, last: bool = False) -> None:
        """Write the sound up to the clip's time `stop`, in a file that begins at `start`."""
        for track in self._tracks:
            track.write(start, stop, last=last)


class _Track(ABC):
    def __init__(self, reader: SoundReader, container: OutputContainer, stream: Any) -> None:
        self._reader, self._container, self._stream = reader, container, stream
        self._packets: Iterator[TimedPacket] | None = None
        self._next: TimedPacket | None = None
        if language := reader.stream.language:
            stream.metadata["language"] = language

    def write(self, start: Fraction, stop: Fraction, *, last: bool) -> None:
        if self._packets is None:
            self._packets = self._reader.packets(start)
            self._next = next(self._packets, None)
        # A packet that straddles `stop` waits, since it is cut short if the file ends there.
        while (timed := self._next) and timed.time + (0 if last else timed.duration) < stop:
            if timed.time + timed.duration > start - _PRE_ROLL:
                self._put(timed._replace(time=timed.time - start), stop - start)
            self._next = next(self._packets, None)
        if last:
            self._finish()

    @abstractmethod
    def _put(self, timed: TimedPacket, stop: Fraction) -> None:
        """Write a packet, up to `stop`. Both are on the output's clock."""

    @abstractmethod
    def _finish(self) -> None: ...


class _CopiedTrack(_Track):
    def __init__(self, reader: SoundReader, container: OutputContainer) -> None:
        super().__init__(reader, container, container.add_stream_from_template(reader.stream))
        self._rate = reader.stream.codec_context.sample_rate
        self._stream.time_base = Fraction(1, self._rate)

    def _put(self, timed: TimedPacket, stop: Fraction) -> None:
        time, duration, packet = timed
        # An MP4's edit list hides what precedes the first frame. Matroska would delay the frames.
        if time < 0 and _is_matroska(self._container):
            return
        packet.stream, packet.time_base = self._stream, Fraction(1, self._rate)
        packet.pts = packet.dts = round(time * self._rate)
        packet.duration = max(1, round(min(duration, stop - time) * self._rate))
        self._container.mux(packet)

    def _finish(self) -> None:
        """Nothing is held back."""


class _ConvertedTrack(_Track):
    """FLAC in Matroska, which is the lossless format, and AAC in MP4."""

    def __init__(self, reader: SoundReader, container: OutputContainer) -> None:
        given = reader.stream.codec_context
        self._rate, self._channels = given.sample_rate, given.channels
        self._layout = av.AudioLayout(f"{self._channels}c").name  # The usual one for that count.
        if _is_matroska(container):
            stream = container.add_stream("flac", self._rate, layout=self._layout, format="s32")
        else:
            if self._rate not in (av.Codec("aac", "w").audio_rates or ()):
                self._rate = _AAC_RATE
            stream = container.add_stream("aac", self._rate, layout=self._layout)
            stream.codec_context.bit_rate = _AAC_BITS * self._channels
        super().__init__(reader, container, stream)
        self._written = 0  # Samples.
        # One for each format that the track has: a broadcast's changes between programmes.
        self._resampler = cache(lambda *_: av.AudioResampler("s32", self._layout, self._rate))

    def _put(self, timed: TimedPacket, stop: Fraction) -> None:
        samples = self._decode(timed.packet)
        gap = round(timed.time * self._rate) - self._written
        if not self._written or abs(gap) > _JITTER * self._rate:
            samples = samples[max(0, -gap) :]
            for left in range(gap, 0, -self._rate):
                self._encode(np.zeros((min(left, self._rate), self._channels), np.int32))
        self._encode(samples[: max(0, round(stop * self._rate) - self._written)])

    def _finish(self) -> None:
        self._container.mux(self._stream.encode(None))

    def _decode(self, packet: av.Packet[Any]) -> Pixels:
        """Return (samples, channels). A damaged packet has none, and becomes silence."""
        parts = [np.empty((0, self._channels), np.int32)]
        with suppress(av.FFmpegError):
            for frame in self._reader.stream.decode(packet):
                resampler = self._resampler(frame.format.name, frame.layout.name, frame.rate)
                for each in resampler.resample(frame):
                    parts.append(np.reshape(each.to_ndarray(), (-1, self._channels)))
        return np.concatenate(parts)

    def _encode(self, samples: Pixels) -> None:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "s32", self._layout)
            frame.rate, frame.time_base = self._rate, Fraction(1, self._rate)
            frame.pts = self._written
            self._written += len(samples)
            self._container.mux(self._stream.encode(frame))


def _is_matroska(container: OutputContainer) -> bool:
    return container.format.name == "matroska"
