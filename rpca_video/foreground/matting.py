"""A matte for a known background: the opacity and the object's own colour at each pixel.

An edge pixel is I = alpha F + (1 - alpha) B. With B known and F taken from just inside the edge,
alpha is the place of I on the line between them (Wang and Cohen 2007). Then F is solved for.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpca_video.background.grid import square
from rpca_video.compute.jit import kernel
from rpca_video.foreground.edges import REACH, Edges, find_edges
from rpca_video.frames import Layout, Mask, Pixels
from rpca_video.video.colour import NEUTRAL_CHROMA

# Pixels by which an outline may be off: at least the first, and this share of the frame's side.
LEAST_SLACK, SLACK_SHARE = 2.5, 0.003
SPECK_WIDTH = 4.0  # In those. A smaller hole is taken for a flaw of the mask.
# A shadow is told from an object by its hue, so only on a background with this many levels of
# colour. It keeps this share of the light, and misses the hue by at most this share of the colour.
LEAST_COLOUR, DEEPEST_SHADOW, HUE_TOLERANCE = 25.0, 0.4, 0.25
# Levels. Where F and B differ by less, the edge's shape says more about alpha than colour does.
COLOUR_UNCERTAINTY = 10.0
DEAD_ZONE = 0.03  # Alpha this near to 0 or 1 is drawn to it, or noise would leave haze and holes.
# At a low alpha a pixel says little of F, which then keeps to the colour from inside the edge.
COLOUR_PRIOR = 0.3
CHROMA_BLUR = 2.0  # Pixels within an edge at which subsampled chroma is still the background's.
_INDEX_BITS = 20  # Of the number that holds a squared distance above an edge point's index.
_UNCLAIMED = np.iinfo(np.int32).max


def matte(frame: Pixels, background: Pixels, mask: Mask, layout: Layout) -> Pixels:
    """Return (channels + 1, height, width) in the layout's type: the colour, then alpha.

    The colour is gray, RGB, or Y, Cb and Cr at full size. It is not multiplied by alpha, and is
    black where that is 0. Alpha runs up to the type's greatest value, or to 1 for floats.
    """
    channels = 1 if layout.kind == "gray" else 3
    blank = [layout.black, *[NEUTRAL_CHROMA if layout.kind == "yuv420" else layout.black] * 2]
    out = np.empty((channels + 1, layout.height, layout.width), layout.dtype)
    for plane, value in zip(out, [*blank[:channels], 0], strict=True):
        plane.fill(value)
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return out
    # Even, for the chroma planes.
    rows = slice(max(y - REACH, 0) // 2 * 2, (y + height + REACH) // 2 * 2)
    columns = slice(max(x - REACH, 0) // 2 * 2, (x + width + REACH) // 2 * 2)
    seen, behind = (_full_planes(pixels, layout, rows, columns) for pixels in (frame, background))
    slack = max(LEAST_SLACK, SLACK_SHARE * math.sqrt(layout.width * layout.height))
    inside = mask[rows, columns].astype(np.uint8)
    gray = [1, 0, 0] if layout.kind == "yuv420" else [channels**-0.5] * channels
    origin, gray_axis = np.array([blank[:channels], gray], np.float32)
    inside -= _shadows(seen, behind, inside, origin, gray_axis, np.float32(layout.level))
    if not inside.any():
        return out
    _fill_specks(inside, SPECK_WIDTH * slack)
    edges = find_edges(seen, behind, inside, origin, layout.level, slack)
    whole = layout.dtype.kind != "f"
    opaque = np.iinfo(layout.dtype).max if whole else 1
    alpha = inside * layout.dtype.type(opaque)
    _unmix(
        seen,
        behind,
        inside,
        _nearest_points(edges.points[: 2**_INDEX_BITS], *inside.shape),
        edges,
        np.float32((COLOUR_UNCERTAINTY * layout.level) ** 2),
        np.float32(CHROMA_BLUR if layout.kind == "yuv420" else 0),
        np.array([0, opaque, 0.5] if whole else [-np.inf, np.inf, 0], np.float32),
        np.float32(opaque),
        alpha,
    )
    shown = (alpha > 0).view(np.uint8)
    for plane, target in zip([*seen, alpha], out, strict=True):
        cv2.copyTo(plane, shown, target[rows, columns])
    return out


def _fill_specks(mask: Pixels, width: float) -> None:
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:  # Only a hole's area counts as positive.
        if 0 < cv2.contourArea(contour, oriented=True) < width**2:
            cv2.fillPoly(mask, [contour], 1)


def _shadows(
    seen: Pixels, behind: Pixels, mask: Pixels, black: Pixels, gray: Pixels, level: np.float32
) -> Pixels:
    """Return the masked places that show a colourful background, and join the rest of it."""
    matching = cv2.morphologyEx(
        _match_hues(seen, behind, mask, black, gray, level), cv2.MORPH_OPEN, square(3)
    )
    if not matching.any():
        return np.asarray(matching)
    _, parts = cv2.connectedComponents(matching, connectivity=4)
    joined = np.zeros(parts.max() + 1, np.uint8)
    joined[parts[matching > cv2.erode(mask, square(3))]] = 1
    return np.asarray(joined[parts])


@kernel
def _match_hues(
    seen: Pixels, behind: Pixels, mask: Pixels, black: Pixels, gray: Pixels, level: np.float32
) -> Pixels:
    """Mark where the frame is the background in less light (Horprasert et al. 1999)."""
    matching = np.zeros(mask.shape, np.uint8)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if not mask[y, x]:
                continue
            along = lit = own = brightness = np.float32(0)
            for channel in range(len(seen)):
                a, b = seen[channel, y, x] - black[channel], behind[channel, y, x] - black[channel]
                along, lit, own = along + a * b, lit + b * b, own + a * a
                brightness += b * gray[channel]
            colour = lit - brightness**2
            if colour > (LEAST_COLOUR * level) ** 2 and DEEPEST_SHADOW < along / lit < 1.1:
                matching[y, x] = own - along**2 / lit < colour * (HUE_TOLERANCE * along / lit) ** 2
    return matching


def _full_planes(pixels: Pixels, layout: Layout, rows: slice, columns: slice) -> Pixels:
    """Return a copy of a part of a frame, as (channels, height, width)."""
    first, *chroma = layout.planes(pixels)
    part = first[rows, columns]
    planes = np.empty((1 if layout.kind == "gray" else 3, *part.shape[:2]), pixels.dtype)
    cv2.split(part, list(planes[: 3 if layout.kind == "rgb" else 1]))
    for plane, target in zip(chroma, planes[1:], strict=False):
        half = plane[rows.start // 2 : rows.stop // 2, columns.start // 2 : columns.stop // 2]
        cv2.resize(half, part.shape[::-1], target)
    return planes


@kernel
def _nearest_points(points: Pixels, height: int, width: int) -> Pixels:
    """Return, for the pixels near the outline, the squared distance and the index of a point."""
    nearest = np.full((height, width), _UNCLAIMED, np.int32)
    squares = (np.arange(-REACH + 1, REACH) ** 2 << _INDEX_BITS).astype(np.int32)
    for i in range(len(points)):
        left, top = int(points[i, 0] + 0.5) - REACH + 1, int(points[i, 1] + 0.5) - REACH + 1
        first, last = max(left, 0), min(left + len(squares), width)
        across = squares[first - left : last - left]
        for y in range(max(top, 0), min(top + len(squares), height)):
            line, rest = nearest[y, first:last], np.int32(squares[y - top] + i)
            for x in range(len(line)):
                line[x] = min(line[x], np.int32(across[x] + rest))
    return nearest


@kernel
def _unmix(
    seen: Pixels,
    behind: Pixels,
    mask: Pixels,
    nearest: Pixels,
    edges: Edges,
    uncertainty: np.float32,
    chroma_blur: np.float32,
    storage: Pixels,
    opaque: np.float32,
    alpha: Pixels,
) -> None:
    """Near the outline, overwrite `alpha`, and `seen` with the object's own colour."""
    points, normals, ramps, bands, colours, shading = edges
    channels, height, width = seen.shape
    least, most, rounding = storage[0], storage[1], storage[2]
    for y in range(height):
        for x in range(width):
            if nearest[y, x] >> _INDEX_BITS >= REACH**2:
                continue
            i = nearest[y, x] & (2**_INDEX_BITS - 1)
            across, down = x - points[i, 0], y - points[i, 1]
            depth = across * normals[i, 0] + down * normals[i, 1]
            if across**2 + down**2 > 9:  # So far off, a normal may point past the pixel.
                depth = np.sqrt(across**2 + down**2) * (1 if mask[y, x] else -1)
            if not bands[i, 0] < depth < bands[i, 1]:
                alpha[y, x] = opaque if depth >= bands[i, 1] else 0
                continue

            along = contrast = difference = np.float32(0)
            for channel in range(channels):
                back = np.float32(behind[channel, y, x]) + shading[i, channel]
                line, mixed = colours[i, channel] - back, np.float32(seen[channel, y, x]) - back
                along, contrast = along + line * mixed, contrast + line * line
                difference += mixed * mixed
            # A pixel that lies off the line shows that F is not what it was taken to be.
            doubt = uncertainty + abs(difference - along * along / (contrast + uncertainty))
            prior = min(max((depth - ramps[i, 0]) / (ramps[i, 1] - ramps[i, 0]), 0), 1)
            opacity = float((along + doubt * prior) / (contrast + doubt))
            opacity = min(opacity, 2 * opacity - DEAD_ZONE)
            opacity = min(max(opacity, 2 * opacity - 1 + DEAD_ZONE, 0), 1)
            alpha[y, x] = opacity * opaque + rounding

            trust = opacity / (opacity**2 + COLOUR_PRIOR * (1 - opacity))
            for channel in range(channels):
                back, own = behind[channel, y, x] + shading[i, channel], colours[i, channel]
                error = seen[channel, y, x] - opacity * own - (1 - opacity) * back
                if channel and chroma_blur:
                    error *= min(max(1 - (bands[i, 1] - depth) / chroma_blur, 0), 1)
                seen[channel, y, x] = min(max(own + trust * error + rounding, least), most)
