"""What every reader takes and gives, and the limit on frame size."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from rpca_video.errors import InputError, OptionError
from rpca_video.frames import Layout, Pixels
from rpca_video.video.calibration import Calibration
from rpca_video.video.colour import Colour
from rpca_video.video.geometry import FieldOrder

if TYPE_CHECKING:
    from rpca_video.video.readers.sound import Soundtrack

T = TypeVar("T")

NOMINAL_RATE = Fraction(25)  # Frames per second of an input without a clock, as in FFmpeg.
MAX_SIDE = 16384  # The most that x264 encodes.
MAX_PIXELS = 8192 * 8192  # Twice an 8K frame.
SIZE_LIMIT = f"the limit is {MAX_SIDE} pixels a side and 8192×8192 in all"


def check_size(name: object, width: int, height: int) -> None:
    """Refuse a frame size before anything of that size is allocated."""
    if min(width, height) < 1:
        raise InputError(f"{name}: its frames are empty ({width}×{height}); give a real clip")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"{name}: frames of {width}×{height} are too large, {SIZE_LIMIT}; crop or shrink it"
        )


def choose_channel(name: object, channels: Mapping[int, T], channel: int | None) -> T:
    """Return what belongs to a channel. None stands for the only one."""
    if channel is None and len(channels) == 1:
        return next(iter(channels.values()))
    if channel is None or channel not in channels:
        has = f"{len(channels)} channels" if channel is None else f"no channel {channel}"
        numbers = " or ".join(map(str, channels))
        remedy = "leave channel out" if len(channels) == 1 else f"choose channel {numbers}"
        raise (InputError if channel is None else OptionError)(f"{name}: has {has}; {remedy}")
    return channels[channel]


def as_rate(frames_per_second: float) -> Fraction:
    """Return the ratio that a rounded rate stands for; 1001 is the denominator of NTSC."""
    rate = Fraction(float(frames_per_second))  # Fraction takes no NumPy float32.
    return rate.limit_denominator(1001) if rate >= 1 else 1 / (1 / rate).limit_denominator(1001)


@dataclass(frozen=True)
class Request:
    """How the caller wants its frames."""

    gray: bool = False
    scale: float = 1.0
    planar: bool = False

    def size(self, name: object, width: int, height: int) -> tuple[int, int]:
        """Return the size to deliver, given the size as displayed."""
        check_size(name, width, height)
        size = max(1, round(width * self.scale)), max(1, round(height * self.scale))
        check_size(name, *size)
        return size


class TimedFrame(NamedTuple):
    """A frame as a reader finds it. Times are seconds since the file's first frame."""

    time: Fraction
    duration: Fraction
    load: Callable[[], Pixels]
    load_rgb: Callable[[], Pixels] | None = None  # For a reader whose layout is "yuv420".


class Reader(ABC):
    """The whole of one input, on its own clock."""

    layout: Layout
    bit_depth: int
    stored_dtype: np.dtype[Any]
    frame_rate: Fraction
    time_base: Fraction  # Every time is a multiple of this.
    has_clock: bool
    expected_frames: int | None
    colour = Colour()
    calibration = Calibration()
    field_order: FieldOrder | None = None  # None is progressive.
    soundtrack: Soundtrack | None = None
    longest_pause = Fraction(0)  # Seconds that two frames may be apart, where a header tells.

    def __init__(self) -> None:
        self.damage: str | None = None  # What is wrong with the input, once that is known.
        self.notes: set[str] = set()

    @abstractmethod
    def pictures(self, start: Fraction) -> Generator[TimedFrame]:
        """Yield frames in display order, from `start` or from some time before it."""

    def count_before(self, time: Fraction) -> int:
        """Return how many frames precede the one at `time`, with which `pictures` began."""
        return round(time * self.frame_rate)
