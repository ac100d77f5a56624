"""The pictures that are made from a separated frame, in the frame's own layout."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Frame, Layout, Pixels, to_layout_type
from rpca_video.steps import Step
from rpca_video.video.colour import NEUTRAL_CHROMA

# A difference of a quarter of the range is white, so that faint objects and noise both show.
# One gain for all frames and clips keeps residuals comparable.
RESIDUAL_GAIN = 4


def mask_layout(layout: Layout) -> Layout:
    return Layout("gray", layout.width, layout.height, np.dtype(np.uint8))


def residual_layout(layout: Layout) -> Layout:
    white = layout.white - layout.black if layout.kind != "yuv420" else 255.0
    return Layout("gray", layout.width, layout.height, layout.dtype, 0.0, white)


def compare_layout(layout: Layout) -> Layout:
    return replace(layout, width=3 * layout.width)


def panorama_layout(panorama: Pixels, layout: Layout) -> Layout:
    rows, width = panorama.shape[:2]
    return replace(layout, width=width, height=rows * layout.height // layout.shape[0])


def background(step: Step, layout: Layout) -> Pixels:
    """The background in the clip's data type."""
    pixels = step.background
    return pixels if pixels.dtype == layout.dtype else to_layout_type(pixels, layout)


def foreground(step: Step, layout: Layout) -> Pixels:
    """The input where the mask is on, and black elsewhere."""
    mask, pixels, black = step.mask.view(np.uint8), step.frame.pixels, _black_frame(layout)
    if layout.kind != "yuv420":
        return np.asarray(cv2.copyTo(pixels, mask, black.copy())) if step.mask.any() else black
    picture = np.empty_like(black)
    _mask_planes(mask, layout.planes(pixels), black[0, 0], layout.planes(picture))
    return picture


@kernel
def _mask_planes(
    mask: Pixels, planes: tuple[Pixels, ...], black: np.uint8, out: tuple[Pixels, ...]
) -> None:
    """A chroma sample spans four pixels; it is kept if two of them are on."""
    (luma, blue, red), grey = planes, np.uint8(NEUTRAL_CHROMA)
    for row in range(len(blue)):
        found = np.uint8(0)
        for y in range(2 * row, 2 * row + 2):
            for x in range(mask.shape[1]):
                found |= mask[y, x]
            for x in range(mask.shape[1] if found else 0):
                out[0][y, x] = black + (luma[y, x] - black) * mask[y, x]
            for x in range(0 if found else mask.shape[1]):
                out[0][y, x] = black
        for plane, own in ((blue, out[1]), (red, out[2])):
            for x in range(blue.shape[1] if found else 0):
                upper = mask[2 * row, 2 * x] + mask[2 * row, 2 * x + 1]
                kept = np.uint8(upper + mask[2 * row + 1, 2 * x] + mask[2 * row + 1, 2 * x + 1]) > 1
                own[row, x] = grey + (plane[row, x] - grey) * np.uint8(kept)
            for x in range(0 if found else blue.shape[1]):
                own[row, x] = grey


def restored(step: Step, layout: Layout) -> Pixels:
    """The input. Where it had gaps, the pipeline has already filled them."""
    return step.frame.pixels


def mask(step: Step, layout: Layout) -> Pixels:
    return step.mask.view(np.uint8) * np.uint8(255)


def residual(step: Step, layout: Layout) -> Pixels:
    """The largest difference from the background among a pixel's channels, amplified."""
    difference: Pixels = cv2.absdiff(step.frame.pixels, background(step, layout))
    if layout.kind == "yuv420":
        luma, blue, red = layout.planes(difference)
        size = layout.width, layout.height
        chroma = cv2.resize(cv2.max(blue, red), size, interpolation=cv2.INTER_NEAREST)
        difference = cv2.max(luma, chroma)
    elif layout.kind == "rgb":
        red, green, blue = cv2.split(difference)
        difference = cv2.max(cv2.max(red, green), blue)
    white = residual_layout(layout).white
    gain = RESIDUAL_GAIN * white / (layout.white - layout.black)
    amplified = cv2.addWeighted(difference, gain, difference, 0, 0)  # Saturates, never wraps.
    return np.asarray(cv2.threshold(amplified, white, white, cv2.THRESH_TRUNC)[1])


def compare(step: Step, layout: Layout) -> Pixels:
    """Input, background and foreground side by side."""
    wide = compare_layout(layout)
    picture = np.empty(wide.shape, wide.dtype)
    panels = step.frame.pixels, background(step, layout), foreground(step, layout)
    for destination, *planes in zip(wide.planes(picture), *map(layout.planes, panels), strict=True):
        np.concatenate(planes, axis=1, out=destination)
    return picture


def shrunk(step: Step, layout: Layout, side: int) -> tuple[Step, Layout]:
    """Return the step with no side much longer than this, and its layout."""
    scale, multiple = side / max(layout.width, layout.height), 1 + (layout.kind == "yuv420")
    if scale >= 1:
        return step, layout
    size = [multiple * max(1, round(n * scale / multiple)) for n in (layout.width, layout.height)]
    small = replace(layout, width=size[0], height=size[1])

    def shrink(pixels: Pixels) -> Pixels:
        out = np.empty(small.shape, pixels.dtype)
        for plane, target in zip(layout.planes(pixels), small.planes(out), strict=True):
            # Averaging areas is slow but for whole factors, so it takes only the last halving.
            double = cv2.resize(plane, (2 * target.shape[1], 2 * target.shape[0]))
            cv2.resize(double, target.shape[1::-1], target, interpolation=cv2.INTER_AREA)
        return out

    frame = Frame(step.frame.index, step.frame.time, partial(shrink, step.frame.pixels))
    mask = cv2.resize(step.mask.view(np.uint8), size).view(np.bool_)
    return replace(step, frame=frame, background=shrink(step.background), mask=mask), small


def signed_foreground(step: Step, out: Pixels | None = None) -> Pixels:
    """Input minus background, as float32."""
    difference: Pixels = np.subtract(step.picture, step.background, out=out, dtype=np.float32)
    return difference


@lru_cache(maxsize=2)  # The clip's layout, and a preview's.
def _black_frame(layout: Layout) -> Pixels:
    frame = np.full(layout.shape, layout.black, layout.dtype)
    for chroma in layout.planes(frame)[1:]:
        chroma[:] = NEUTRAL_CHROMA
    return frame
