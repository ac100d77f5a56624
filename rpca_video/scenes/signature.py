"""A frame as a short unit vector that ignores exposure and smooth light.

The product of two signatures, their similarity, is about the share of the view's detail that the
frames have in common: 1 for the same picture, and near 0 for unrelated ones.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from rpca_video.frames import PEDESTAL, Layout, Pixels, luma

Signature = Pixels  # float32 (LENGTH,), or a stack of them.

SIZE = 32, 24  # Cells across and down: coarse enough that shake stays within a cell.
STRIDE = 4  # Pixels between those that are read. A wider one makes thin lines flicker.
FEWEST_READ, MOST_READ = 4, 12  # Along a cell's side: for little noise, and for little work.
WINDOW = 5, 5  # Cells over which light is taken to be even.
FAINT = 0.03  # Relative contrast. Fainter detail is mostly noise, and counts for less.
# The share of the view that is taken to have detail. What a plain view lacks of it counts as
# agreeing with other plain views, so that a lone object on a wall does not decide its similarity.
MIN_DETAIL = 0.5
MONOCHROME, COLOURED = 0.001, 0.004  # The usual spread of chroma, as a share of the brightness.
COLOUR_ANGLE = math.acos(0.25)  # A view's similarity to itself without colour, as under infrared.
LENGTH = 2 * (math.prod(SIZE) + 1)
SHAKE = 2  # Cells by which a camera on a pole may jolt.

# Similarities. Above the first, two pictures show one view whatever happened between them; above
# the second they do unless a cut lies between; below the third they have nothing in common.
SAME, RELATED, UNRELATED = 0.8, 0.5, 0.3


def signature_of(pixels: Pixels, layout: Layout) -> Signature:
    """Return a frame's signature, from a part of its pixels."""
    first, *chroma = (_shrink(plane) for plane in layout.planes(pixels))
    brightness = first if chroma else luma(first, layout)
    if layout.kind == "rgb":
        chroma = [(first[..., channel] - brightness) / 2 for channel in (0, 2)]
    pedestal = PEDESTAL * layout.level
    brightness = np.maximum(brightness - layout.black, 0) + pedestal

    detail = np.log(brightness)
    detail -= cv2.blur(detail, WINDOW)
    detail /= np.sqrt(cv2.blur(detail * detail, WINDOW) + FAINT**2)
    lack = math.sqrt(max(MIN_DETAIL * detail.size - float(np.vdot(detail, detail)), 0))
    structure = np.append(detail, np.float32(lack))
    structure /= np.linalg.norm(structure)

    angle = COLOUR_ANGLE * _colourfulness(chroma, float(brightness.mean()))
    return np.concatenate([math.cos(angle) * structure, math.sin(angle) * structure])


def plainness(signatures: Signature) -> Pixels:
    """Return a view of the entries that stand for a lack of detail, (signatures, 2)."""
    return signatures[:, LENGTH // 2 - 1 :: LENGTH // 2]


def shift_tolerant_similarity(first: Signature, second: Signature) -> float:
    """Return the greatest similarity under a small shift."""
    a, b = first.reshape(2, -1), second.reshape(2, -1)
    one, other = (cv2.merge(list(each[:, :-1].reshape(2, *SIZE[::-1]))) for each in (a, b))
    padded = cv2.copyMakeBorder(one, SHAKE, SHAKE, SHAKE, SHAKE, cv2.BORDER_REPLICATE)
    return float(cv2.matchTemplate(padded, other, cv2.TM_CCORR).max() + a[:, -1] @ b[:, -1])


def _shrink(plane: Pixels) -> Pixels:
    read = min(max(plane.shape[1] // (STRIDE * SIZE[0]), FEWEST_READ), MOST_READ)
    picked = cv2.resize(plane, (read * SIZE[0], read * SIZE[1])).astype(np.float32)
    return np.asarray(cv2.resize(picked, SIZE, interpolation=cv2.INTER_AREA))


def _colourfulness(chroma: list[Pixels], brightness: float) -> float:
    """Return 0 to 1. Quantiles, so that neither an even tint nor one bright coat counts."""
    if not chroma:
        return 0.0
    values = np.reshape(chroma, (2, -1))
    middle = values.shape[1] // 2
    spread = np.abs(values - np.partition(values, middle)[:, middle, None]).sum(axis=0)
    quartile = 3 * len(spread) // 4  # The upper one: much of a coloured view may be grey road.
    share = float(np.partition(spread, quartile)[quartile]) / brightness
    return min(max((share - MONOCHROME) / (COLOURED - MONOCHROME), 0.0), 1.0)
