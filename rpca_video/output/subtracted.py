"""`subtracted`: the input minus its background, as numbers or at one gain for the whole clip."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from rpca_video.compute.sampling import take_sample
from rpca_video.compute.statistics import MEDIAN_PICTURES, median
from rpca_video.frames import (
    FLOAT32,
    OPENCV_DEPTHS,
    PEDESTAL,
    UINT8,
    UINT16,
    Clip,
    Layout,
    Pixels,
    Progress,
)
from rpca_video.options import SUBTRACTIONS, OutputOptions
from rpca_video.video.colour import NEUTRAL_CHROMA, unpacked

TWO_SIDED = "signed", "ratio"  # Their zero is mid-gray.
SURVEY_PIXELS = 600_000  # Of a frame, that the gain is chosen from.
CLIPPED_SHARE = 1e-5  # Of the places. A few hot pixels must not darken the clip.
# The least that white stands for: levels, or a ratio. A clip of noise alone stays calm.
LEAST_PEAK, LEAST_RATIO = 16.0, 0.1
# A background below this is zero, but for the model's own error: in counts, or else in levels.
ZERO_COUNTS, ZERO_LEVELS = 0.5, 0.05


@dataclass(frozen=True)
class Subtraction:
    """Draws `zero + gain * value`, where a value is a difference in the input's units or a ratio.

    For YUV planes, both the values and the pictures count as RGB from 0 to 255.
    """

    kind: str
    given: Layout
    layout: Layout  # Of the pictures.
    gain: float = 1.0
    zero: float = 0.0

    @classmethod
    def scaled(cls, kind: str, given: Layout, peak: float, bits: int) -> Subtraction:
        """The value `peak` becomes the white of this many bits."""
        white, zero = 2**bits - 1, 2 ** (bits - 1) * (kind in TWO_SIDED)
        layout = replace(given, dtype=UINT8 if bits == 8 else UINT16, black=0.0, white=white)
        exact = (white - zero) / peak
        unit = 10.0 ** (math.floor(math.log10(exact)) - 1)  # Two digits are easy to undo.
        gain = float(f"{math.floor(exact / unit) * unit:.2g}")
        return cls(kind, given, given if given.kind == "yuv420" else layout, gain, zero)

    def draw(self, frame: Pixels, background: Pixels) -> Pixels:
        given, layout = self.given, self.layout
        picture = np.empty(layout.shape, layout.dtype)
        planes = list(zip(*map(given.planes, (frame, background, picture)), strict=True))
        level, black = (given.level, given.black) if given.kind == "yuv420" else (1.0, 0.0)
        seen, behind, out = planes[0]
        gain = -self.gain if self.kind == "dark" else self.gain
        if self.kind == "ratio":
            behind = np.subtract(behind, black, dtype=np.float32)
            ratio = np.subtract(seen, black, dtype=np.float32) - behind
            known = np.abs(behind) >= self._least_background
            seen = behind = np.divide(ratio, behind, out=np.zeros_like(ratio), where=known)
            _mix(seen, gain * level, behind, 0, black + level * self.zero, out)
        else:
            _mix(seen, gain, behind, -gain, black + level * self.zero, out)
        if self.kind not in TWO_SIDED:
            np.maximum(out, layout.dtype.type(black), out=out)
        if layout.dtype == UINT16:
            np.minimum(out, np.uint16(layout.white), out=out)
        for seen, behind, out in planes[1:]:  # Only a plain difference is linear in Cb and Cr.
            chroma_gain = gain * (self.kind == "signed")
            _mix(seen, chroma_gain, behind, -chroma_gain, NEUTRAL_CHROMA, out)
        return picture

    @cached_property
    def _least_background(self) -> float:
        return ZERO_LEVELS * self.given.level if self.given.dtype.kind == "f" else ZERO_COUNTS


def _mix(a: Pixels, a_gain: float, b: Pixels, b_gain: float, offset: float, out: Pixels) -> None:
    cv2.addWeighted(a, a_gain, b, b_gain, offset, out, OPENCV_DEPTHS[out.dtype])


def choose_subtraction(
    clip: Clip, bit_depth: int, options: OutputOptions, progress: Progress
) -> Subtraction:
    """TIFF holds the values themselves. The other formats get as many bits as suit the input."""
    kind = options.subtraction or SUBTRACTIONS[0]
    if options.format == "tiff":
        return Subtraction(kind, clip.layout, replace(clip.layout, dtype=FLOAT32))
    bits = {"mp4": 8, "mkv": min(bit_depth, 16), "png": 16 if bit_depth > 8 else 8}[options.format]
    return Subtraction.scaled(kind, clip.layout, _find_peak(clip, kind, progress), bits)


def _find_peak(clip: Clip, kind: str, progress: Progress) -> float:
    """Return the greatest value to expect, from how far each place ever gets from its median.

    The gain is needed before the first frame is separated, so this reads the clip by itself.
    """
    layout, extremes = clip.layout, list[Pixels]()
    stride = math.ceil(math.sqrt(layout.width * layout.height / SURVEY_PIXELS))

    def survey() -> Iterator[Pixels]:
        for frame in clip.frames():
            picture = _thinned(frame.pixels, layout, stride)
            low, high = extremes or (picture, picture)
            extremes[:] = np.fmin(low, picture), np.fmax(high, picture)
            progress("choosing the gain", frame.index + 1, clip.expected_frames)
            yield picture

    sample = take_sample(survey(), 2 * MEDIAN_PICTURES, MEDIAN_PICTURES)
    usual: Pixels = median(sample).astype(np.float32)
    falls, rises = usual - extremes[0], extremes[1] - usual
    reach = {"bright": rises, "dark": falls}.get(kind, np.fmax(falls, rises))
    if layout.kind == "yuv420" and kind != "signed":
        reach, usual = reach[..., 0], usual[..., 0] - layout.black
    if kind == "ratio":
        reach = reach / np.maximum(np.abs(usual), PEDESTAL * layout.level)
    peak = float(np.quantile(np.nan_to_num(reach, posinf=0), 1 - CLIPPED_SHARE))
    if kind == "ratio":
        return max(peak, LEAST_RATIO)
    return max(peak / layout.level, LEAST_PEAK) * unpacked(layout).level


def _thinned(pixels: Pixels, layout: Layout, stride: int) -> Pixels:
    """Return every `stride`-th pixel each way, with its channels."""
    size = math.ceil(layout.width / stride), math.ceil(layout.height / stride)
    planes = layout.planes(pixels)
    return np.asarray(
        cv2.merge([cv2.resize(p, size, None, 0, 0, cv2.INTER_NEAREST) for p in planes])
    )
