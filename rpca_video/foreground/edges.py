"""Finds the true edge near a mask's outline, its width, and the colours on its two sides.

A profile of the frame is taken along each of the outline's normals. The edge is the ramp in it
that stands out best, with its width found by scale selection (Lindeberg 1998).
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Pixels

REACH = 32  # Pixels that a profile extends each way. Blur of up to about this width is followed.
SPACING = 3  # Pixels of outline from one profile to the next.
OUTLINE_BLUR = 4  # Pixels of outline each way over which its steps are smoothed.
NEIGHBOURS = 4  # Profiles each way that share in a profile's edge.
HALF_WIDTHS = 1, 2, 4, 6, 8, 12  # Pixels, of the ramps that are tried.
# A ramp counts by its height over its width to this power. At 1 the narrowest would always win,
# and at 0 the shading of an object would pass for its edge.
WIDTH_POWER = 0.7
# For the difference from the background at a ramp's foot, and more for each pixel of half width.
# Edges within the object lose by it, and so does a shadow that deepens towards the object.
OUTSIDE_PENALTY, WIDE_PENALTY = 0.25, 0.1
WIDEST_RAMP = 3.0  # In the mean widths on its outline. Blur is shared, and shading is not.
SHADOW_COSINE = 0.9  # A change that points at black this closely may be a shadow.
FAINTEST_EDGE = 6.0  # Levels. Without a better ramp, the outline itself is the edge.
# An edge goes on beyond its ramp while it has this share of the ramp's slope, and these pixels.
TAIL_SLOPE, TAIL_PIXELS = 0.1, 1.5
COLOUR_DEPTH = 2  # Pixels beyond each end of an edge that give the colour of that side.


class Edges(NamedTuple):
    """Points on a mask's outline. Depths are pixels along the inward normal."""

    points: Pixels  # (count, 2): x and y.
    normals: Pixels  # (count, 2)
    ramps: Pixels  # (count, 2): the depths at which the straight ramp starts and ends.
    bands: Pixels  # (count, 2): the depths between which pixels may be mixed.
    colours: Pixels  # (count, channels): the object's own, next to the edge.
    shading: Pixels  # (count, channels): the frame minus the background, just outside.


def find_edges(
    frame: Pixels, background: Pixels, mask: Pixels, black: Pixels, level: float, slack: float
) -> Edges:
    """`frame` and `background` are (channels, height, width), and `mask` is uint8.

    `black` has a value for each channel, and `level` is a 255th of their range. `slack` is
    how far the outline may be off, in pixels.
    """
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    ends = np.cumsum([len(contour) for contour in contours])
    points, normals, around, owners = _trace(np.concatenate(contours)[:, 0], ends, *mask.shape)
    seen, differences, masked = _sample(frame, background, mask, points, normals)
    profiles = _average(differences, around)
    change, lit = profiles[..., REACH], seen[..., REACH] - differences[..., REACH] - black
    lengths = np.linalg.norm(change, axis=1) * np.linalg.norm(lit, axis=1)
    shaded = np.vecdot(change, lit) <= -SHADOW_COSINE * lengths
    widest, scales = np.full(len(points), np.inf), np.array([level, slack], np.float32)
    ramps = _fit_ramps(profiles, shaded, widest, *scales)
    halves = (ramps[:, 1] - ramps[:, 0]) / 2
    widest = WIDEST_RAMP * np.bincount(owners, halves)[owners] / np.bincount(owners)[owners]
    odd = halves > widest
    ramps[odd] = _fit_ramps(profiles[odd], shaded[odd], widest[odd], *scales)
    ramps = np.median(ramps[around], axis=1)[around[:, NEIGHBOURS - 1 : NEIGHBOURS + 2]].mean(1)
    ramps, bands = ramps[:, :2].copy(), ramps[:, 2:] + np.array([-TAIL_PIXELS, TAIL_PIXELS], "f")
    colours, shading = _sides(seen, differences, masked, bands)
    return Edges(
        points, normals, ramps, bands, _average(colours, around), _average(shading, around)
    )


@kernel
def _trace(outline: Pixels, ends: Pixels, height: int, width: int) -> tuple[Pixels, ...]:
    """Return points on the smoothed contours, their normals, neighbours and contours."""
    points = np.empty((len(outline), 2), np.float32)
    normals = np.empty((len(outline), 2), np.float32)
    around = np.empty((len(outline), 2 * NEIGHBOURS + 1), np.int64)
    owners = np.empty(len(outline), np.int64)
    count = start = 0
    for contour, end in enumerate(ends):
        length, first = end - start, count
        blur = max(1, min(OUTLINE_BLUR, length // 8))  # More would shrink a small object.
        for i in range(0, length, min(SPACING, blur)):
            column, row = outline[start + i, 0], outline[start + i, 1]
            x = y = across = down = 0.0
            for k in range(-blur, blur + 1):
                other, weight = start + (i + k) % length, (blur + 1 - abs(k)) / (blur + 1) ** 2
                x, y = x + weight * outline[other, 0], y + weight * outline[other, 1]
                across, down = across + k * outline[other, 1], down - k * outline[other, 0]
            size = np.hypot(across, down)
            # Where the frame cuts an object off, it has no edge.
            if size > 0 and 0 < column < width - 1 and 0 < row < height - 1:
                normals[count, 0], normals[count, 1] = across / size, down / size
                # A contour runs through the middles of the outermost pixels.
                points[count, 0], points[count, 1] = x - across / size / 2, y - down / size / 2
                count += 1
        for i in range(count - first):
            for k in range(2 * NEIGHBOURS + 1):
                around[first + i, k] = first + (i + k - NEIGHBOURS) % (count - first)
        owners[first:count], start = contour, end
    return points[:count], normals[:count], around[:count], owners[:count]


@kernel
def _sample(
    frame: Pixels, background: Pixels, mask: Pixels, points: Pixels, normals: Pixels
) -> tuple[Pixels, Pixels, Pixels]:
    """Return profiles of the frame, of its difference from the background, and of the mask."""
    channels, height, width = frame.shape
    seen = np.empty((len(points), channels, 2 * REACH + 1), np.float32)
    differences = np.empty((len(points), channels, 2 * REACH + 1), np.float32)
    masked = np.empty((len(points), 2 * REACH + 1), np.uint8)
    for i in range(len(points)):
        for t in range(2 * REACH + 1):
            x = min(max(int(points[i, 0] + (t - REACH) * normals[i, 0] + 0.5), 0), width - 1)
            y = min(max(int(points[i, 1] + (t - REACH) * normals[i, 1] + 0.5), 0), height - 1)
            masked[i, t] = mask[y, x]
            for channel in range(channels):
                seen[i, channel, t] = frame[channel, y, x]
                differences[i, channel, t] = seen[i, channel, t] - background[channel, y, x]
    return seen, differences, masked


def _average(profiles: Pixels, around: Pixels) -> Pixels:
    """Averaging along the outline takes out much of the texture on both sides."""
    before, after = around[:, NEIGHBOURS - 1], around[:, NEIGHBOURS + 1]
    return np.asarray((profiles[before] + profiles + profiles[after]) / np.float32(3))


@kernel
def _fit_ramps(
    differences: Pixels, shaded: Pixels, widest: Pixels, level: np.float32, slack: np.float32
) -> Pixels:
    """Return the depths of the foot and the top of each profile's best ramp, and of its tails."""
    ramps = np.empty((len(differences), 4), np.float32)
    for i in range(len(differences)):
        profile = differences[i]
        best, centre, half = FAINTEST_EDGE * level, 0, 1
        for h in HALF_WIDTHS:
            if h > widest[i]:
                break
            # A mask holds most of a blurred edge, so a dark ramp outside it is a shadow.
            outermost, off, scale = h // 2 if shaded[i] else -h, int(3 * slack), h**-WIDTH_POWER
            for c in range(max(outermost - off, h - REACH), min(h + off, REACH - h) + 1):
                foot, top = REACH + c - h, REACH + c + h
                height = outside = np.float32(0)
                for channel in range(len(profile)):
                    height += (profile[channel, top] - profile[channel, foot]) ** 2
                    outside += profile[channel, foot] ** 2
                weight = scale / (1 + (max(outermost - c, c - h, 0) / slack) ** 2)
                if height * weight**2 <= best**2:
                    continue
                # Two edges in a row, as of a shadow and its object, are no wide ramp.
                evenness = np.float32(1)
                for quarter in range(4 if h > 1 else 0):
                    low, rise = foot + quarter * h // 2, np.float32(0)
                    for channel in range(len(profile)):
                        step = profile[channel, low + h // 2] - profile[channel, low]
                        rise += step * (profile[channel, top] - profile[channel, foot])
                    evenness = min(evenness, 4 * rise / height)
                penalty = (OUTSIDE_PENALTY + WIDE_PENALTY * min(h, 6)) * np.sqrt(outside)
                score = np.sqrt(height) * (1 + evenness) / 2 - penalty
                if score * weight > best:
                    best, centre, half = score * weight, c, h
        foot, top = REACH + centre - half, REACH + centre + half
        stride = max(half // 2, 1)
        for side in range(2):
            end, way = (foot, top)[side], 2 * side - 1
            ramps[i, side] = end - REACH
            for _ in range(half):
                ahead = min(max(end + way * stride, 0), 2 * REACH)
                rise = height = np.float32(0)
                for channel in range(len(profile)):
                    change = profile[channel, top] - profile[channel, foot]
                    rise += way * (profile[channel, ahead] - profile[channel, end]) * change
                    height += change**2
                if rise / stride <= TAIL_SLOPE * height / (2 * half):
                    break
                end += way
            ramps[i, 2 + side] = end - REACH
    return ramps


@kernel
def _sides(
    seen: Pixels, differences: Pixels, masked: Pixels, bands: Pixels
) -> tuple[Pixels, Pixels]:
    count, channels, length = seen.shape
    colours = np.zeros((count, channels), np.float32)
    shading = np.zeros((count, channels), np.float32)
    for i in range(count):
        # Weights by contrast leave out what lies beyond a thin object.
        total, top = 0.0, min(int(REACH + bands[i, 1] - TAIL_PIXELS + 0.5), length - 1)
        for t in range(top, min(int(REACH + bands[i, 1]) + COLOUR_DEPTH + 1, length)):
            weight = 1e-12
            for channel in range(channels):
                weight += differences[i, channel, t] ** 2
            total += weight
            for channel in range(channels):
                colours[i, channel] += (seen[i, channel, t] - colours[i, channel]) * weight / total
        total, foot = 0.0, max(int(REACH + bands[i, 0] + 0.5), 0)
        for t in range(max(foot - COLOUR_DEPTH, 0), foot + 1):
            if not masked[i, t] or masked[i, t : REACH + 1].all():  # Else it is another object.
                total += 1
                for channel in range(channels):
                    shading[i, channel] += (
                        differences[i, channel, t] - shading[i, channel]
                    ) / total
    return colours, shading
