"""Video files, with each frame at its exact time."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.codec.context import Flags

from rpca_video.compute.threads import codec_threads, thread_count
from rpca_video.errors import OutputError
from rpca_video.frames import UINT8, UINT16, Layout, Pixels
from rpca_video.video.colour import (
    LIMITED_CHROMA_SPAN,
    LIMITED_LEVELS,
    NEUTRAL_CHROMA,
    RGB_MATRIX,
    Colour,
    convert,
    range_tag,
    reformat,
)
from rpca_video.video.geometry import FieldMarker, FieldOrder
from rpca_video.video.readers.container import file_url
from rpca_video.video.readers.reader import MAX_SIDE
from rpca_video.video.readers.sound import Soundtrack
from rpca_video.video.source import Source
from rpca_video.video.writers.sound import SoundWriter
from rpca_video.video.writers.writer import FileSink

# Ticks per second. Fewer could not keep close frames apart; with more, MP4's 32-bit frame
# durations would end before a pause of half an hour does.
_FEWEST_TICKS, _MOST_TICKS = 1000, 1_200_000
_LONGEST_QUICKTIME_FRAME = 2**31 - 2  # Ticks.
# A live file is a chain of one-second fragments, each written out as soon as it is whole,
# so it plays without an ending. An MP4's closing index would only grow in memory.
_LIVE_QUICKTIME = {
    "movflags": "+empty_moov+frag_keyframe+default_base_moof+skip_trailer",
    "frag_duration": "1000000",
    "flush_packets": "1",
}
_LIVE_MATROSKA = {"cluster_time_limit": "1000", "flush_packets": "1"}
# Microseconds. Where the sound ends early, the muxer would hold ten seconds of frames for it.
_INTERLEAVING = {"max_interleave_delta": "1000000"}

# No B-frames: on a still view they cost a quarter of the time and save next to nothing, and at
# uneven frame times they make an MP4 state a wrong duration.
_H264_OPTIONS = {"preset": "veryfast", "crf": "20", "bf": "0"}
# Where little moves, a finer motion search buys next to nothing, but looking ahead still does: the
# picture is as good, for a third less time and a seventh more bytes.
_STILL_H264_OPTIONS = _H264_OPTIONS | {"preset": "superfast", "mbtree": "1", "rc-lookahead": "10"}
# The only preset at which two cores encode two 1080p videos at 30 frames/s and still separate
# them. It holds no frames back, and a key frame every 60 makes a recording quick to seek in.
LIVE_H264_OPTIONS = _H264_OPTIONS | {"preset": "ultrafast", "tune": "zerolatency", "g": "60"}


@dataclass(frozen=True)
class Encoding:
    codec: str
    pixel_format: str
    width: int
    height: int
    colour: Colour
    full_range: bool
    options: dict[str, str] = field(default_factory=dict)
    field_order: FieldOrder | None = None
    light: bool = False  # It keeps up on half of the cores, and fewer threads waste less.


class MovieSink(FileSink):
    def __init__(
        self,
        path: Path,
        encoding: Encoding,
        source: Source,
        prepare: Callable[[Pixels], av.VideoFrame],
    ) -> None:
        crf = encoding.options.get("crf")
        super().__init__(path, encoding.codec, encoding.options.get("preset"), _optional_int(crf))
        self._source = source
        self._prepare = prepare
        self._encoding = encoding
        self._ticks = _ticks_per_second(source, quicktime=path.suffix != ".mkv")
        self._longest = math.inf if path.suffix == ".mkv" else _LONGEST_QUICKTIME_FRAME
        self._left_out = 0  # Ticks, of pauses that the file cannot hold.
        self._flag_fields = (
            None if encoding.field_order is None else FieldMarker(encoding.field_order)
        )
        self._held: av.VideoFrame | None = None  # Its duration ends with the next frame.
        self._held_at = -1
        self._durations: dict[int | None, int] = {}
        self._playable_bytes = 0  # Of a live file: up to the end of its last whole fragment.
        self._torn = False
        self._start: Fraction | None = None  # The time of the first frame, which is the file's 0.
        self._sound: SoundWriter | None = None

        scales = dict.fromkeys(("movie_timescale", "video_track_timescale"), str(self._ticks))
        quicktime = {"movflags": "+faststart", **scales}
        options = _INTERLEAVING | ({} if path.suffix == ".mkv" else quicktime)
        if source.live:
            options |= _LIVE_MATROSKA if path.suffix == ".mkv" else _LIVE_QUICKTIME
        self._container = av.open(file_url(path), "w", container_options=options)
        stream = self._container.add_stream(encoding.codec, source.frame_rate, encoding.options)
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        context = stream.codec_context
        context.width, context.height = encoding.width, encoding.height
        context.pix_fmt = encoding.pixel_format
        context.time_base = stream.time_base = Fraction(1, self._ticks)
        context.thread_type = "AUTO"
        # Live, an encoder that takes every core for a moment makes the next frame late.
        most = thread_count() // (2 if source.live or encoding.light else 1)
        context.thread_count = max(1, min(codec_threads(encoding.width, encoding.height), most))
        self._tag(context)
        if encoding.field_order is not None:
            context.field_order = encoding.field_order
            context.flags |= Flags.interlaced_dct

    def add_sound(self, soundtrack: Soundtrack) -> None:
        self._sound = SoundWriter(soundtrack, self._container)
        self.warnings += self._sound.warnings

    def put(self, pixels: Pixels, time: Fraction) -> None:
        if self._start is None:
            self._start = time
        frame = self._prepare(pixels)
        frame = self._flag_fields(frame) if self._flag_fields else frame
        self._tag(frame)
        step = max(round((time - self._start) * self._ticks) - self._left_out - self._held_at, 1)
        tick = self._held_at + self._fitted(step)
        frame.pts, frame.time_base = tick, Fraction(1, self._ticks)
        self._encode_held(tick - self._held_at)
        self._held, self._held_at = frame, tick
        self._write_sound(tick)

    def close(self, *, complete: bool) -> None:
        if complete:
            duration = self._fitted(max(1, round(self._source.last_frame_duration * self._ticks)))
            self._encode_held(duration)
            self._encode(None)
            self._write_sound(self._held_at + duration, last=True)
        if self._sound:
            self._sound.close()
        with self._whole_fragments():
            self._container.close()

    def _write_sound(self, tick: int, *, last: bool = False) -> None:
        if self._sound and self._start is not None:
            self._sound.write(self._start, self._start + Fraction(tick, self._ticks), last=last)

    def _fitted(self, duration: int) -> int:
        """Return as much of a frame's duration as the file can hold."""
        fitted = int(min(duration, self._longest))
        if fitted < duration and not self._left_out:
            hours = fitted / self._ticks / 3600
            self.warnings.append(
                f"{self.path.name} cannot hold a pause of over {hours:.1f} hours, so such pauses "
                "are shortened; frames.csv has the true times"
            )
        self._left_out += duration - fitted
        return fitted

    def _tag(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        colour = self._encoding.colour
        target.colorspace = colour.matrix
        target.color_primaries = colour.primaries
        target.color_trc = colour.transfer
        target.color_range = range_tag(self._encoding.full_range)

    def _encode_held(self, duration: int) -> None:
        if self._held is not None:
            self._durations[self._held_at] = duration
            self._encode(self._held)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)  # Encoders drop it.
            with self._whole_fragments():
                self._container.mux(packet)

    @contextmanager
    def _whole_fragments(self) -> Iterator[None]:
        """Cut a live file back if a write fails: players fail on half a fragment."""
        try:
            yield
        except OSError:
            self._torn = True
            raise
        finally:
            with suppress(FileNotFoundError):  # It is made with its first packet.
                if self._source.live and self._torn:
                    os.truncate(self.path, self._playable_bytes)
                elif self._source.live:
                    self._playable_bytes = self.path.stat().st_size


def _ticks_per_second(source: Source, *, quicktime: bool) -> int:
    """Return the source's own clock, or a coarser one if its pauses would not fit otherwise."""
    ticks = min(source.time_base.denominator, _MOST_TICKS)
    ticks *= math.ceil(_FEWEST_TICKS / ticks)
    while quicktime and ticks > 1 and ticks * source.longest_pause > _LONGEST_QUICKTIME_FRAME:
        ticks = max(1, ticks // 10)
    return ticks


def _optional_int(text: str | None) -> int | None:
    return None if text is None else int(text)


def h264_sink(path: Path, source: Source, layout: Layout, *, still: bool = False) -> MovieSink:
    extra_columns, extra_rows = layout.width % 2, layout.height % 2
    width, height = layout.width + extra_columns, layout.height + extra_rows
    if max(width, height) > MAX_SIDE:
        raise OutputError(f"{path}: {width}×{height} is too large for H.264; use format mkv")
    even = replace(layout, width=width, height=height)
    packed = Layout("yuv420", width, height, UINT8, *LIMITED_LEVELS)
    target = layout if layout.kind == "yuv420" else packed
    colour = _colour(source, layout)

    def prepare(pixels: Pixels) -> av.VideoFrame:
        if even != layout:
            padding = [(0, extra_rows), (0, extra_columns), (0, 0)]
            pixels = np.pad(pixels, padding[: pixels.ndim], mode="edge")
        return _wrap(convert(pixels, even, target, colour), "yuv420p")

    options = LIVE_H264_OPTIONS if source.live else _STILL_H264_OPTIONS if still else _H264_OPTIONS
    # Each field needs whole rows of chroma.
    fields = source.field_order if height % 4 == 0 else None
    if fields is FieldOrder.BOTTOM_FIRST:  # Or the stream's header would contradict its frames.
        options = options | {"x264-params": "bff=1"}
    full_range = target.black == 0
    encoding = Encoding(
        "libx264", "yuv420p", width, height, colour, full_range, options, fields, still
    )
    sink = MovieSink(path, encoding, source, prepare)
    if even != layout:
        sink.warnings.append(
            f"H.264 needs even sizes: {layout.width}×{layout.height} is padded to {width}×{height}"
        )
    if fields != source.field_order:
        sink.warnings.append(
            f"H.264 cannot flag {height} rows as interlaced; `--format mkv` keeps the field order"
        )
    return sink


def ffv1_sink(path: Path, source: Source, layout: Layout, target: Layout) -> MovieSink:
    """`target` is the integer layout to store."""
    colour = _colour(source, layout)
    bits = min(source.bit_depth, 16) if layout.dtype == UINT16 else 16
    if target.dtype == UINT16:
        given = stored = f"{'gray' if target.kind == 'gray' else 'gbrp'}{bits}le"
    else:
        given = {"gray": "gray", "rgb": "rgb24", "yuv420": "yuv420p"}[target.kind]
        stored = "bgr0" if target.kind == "rgb" else given

    def prepare(pixels: Pixels) -> av.VideoFrame:
        pixels = convert(pixels, layout, target, colour)
        if target.dtype == UINT16:  # The encoder would wrap a larger value around.
            pixels = np.minimum(pixels, 2**bits - 1)
        frame = _wrap(pixels, given)
        return frame if given == stored else frame.reformat(format=stored, threads=1)

    tags = replace(colour, matrix=RGB_MATRIX) if target.kind == "rgb" else colour
    size, full_range = (layout.width, layout.height), target.black == 0
    encoding = Encoding("ffv1", stored, *size, tags, full_range, field_order=source.field_order)
    return MovieSink(path, encoding, source, prepare)


def prores_sink(path: Path, source: Source, to_rgba: Callable[[Pixels], Pixels]) -> MovieSink:
    """ProRes 4444 from a matte's planes. Those of a "yuv420" source need no detour through RGB."""
    stored = "yuva444p10le"

    def prepare(planes: Pixels) -> av.VideoFrame:
        if source.layout.kind == "yuv420":
            return _widened(planes, source.layout, stored)
        rgba = to_rgba(planes)
        frame = _wrap(rgba, "rgba" if rgba.dtype == UINT8 else "rgba64le")
        return reformat(frame, stored, source.colour, full_range=False)

    width, height = source.layout.width, source.layout.height
    options = {"profile": "4"}  # 4444, the first with alpha.
    codec = "prores_ks" if width % 2 else "prores_aw"  # The faster one refuses odd widths.
    encoding = Encoding(
        codec, stored, width, height, source.colour, False, options, source.field_order
    )
    return MovieSink(path, encoding, source, prepare)


def _widened(planes: Pixels, layout: Layout, pixel_format: str) -> av.VideoFrame:
    """Return 8-bit Y, Cb, Cr and alpha as 10 bits of limited range."""
    frame = av.VideoFrame(layout.width, layout.height, pixel_format)
    black, white = LIMITED_LEVELS
    luma = 4 * (white - black) / (layout.white - layout.black)
    chroma = 4 * (1 if layout.black else LIMITED_CHROMA_SPAN / 255)
    colours = 2 * [(chroma, NEUTRAL_CHROMA * (4 - chroma))]
    scales = (luma, 4 * black - luma * layout.black), *colours, (1023 / 255, 0)
    for plane, target, (gain, offset) in zip(planes, frame.planes, scales, strict=True):
        rows = np.frombuffer(memoryview(target), "<u2").reshape(layout.height, -1)
        cv2.addWeighted(plane, gain, plane, 0, offset, rows[:, : layout.width], cv2.CV_16U)
    return frame


def _colour(source: Source, layout: Layout) -> Colour:
    """A mask is no picture of the scene: with HDR tags its white would be blinding."""
    is_mask = layout.kind == "gray" and layout.dtype == UINT8 and layout != source.layout
    return Colour() if is_mask else source.colour


def _wrap(pixels: Pixels, pixel_format: str) -> av.VideoFrame:
    return av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), pixel_format)
