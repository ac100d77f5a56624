"""Finds several objects in one blob, by template matching.

Each object's template is its shape and colours when it was last alone. The templates are shifted,
one at a time, so that together they cover the blob with the right colours and stay inside it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.compute.sampling import thinned
from rpca_video.frames import Pixels
from rpca_video.objects.blobs import Blob, Blobs

ROUNDS = 2  # Over all templates. The second lets the first ones answer the others' moves.
SCORED_CELLS = 200  # Of a template: enough to place it to a cell.
COLOUR_SPREAD = 20.0  # Levels by which a part's colour may change before it counts half.
LEAST_LIKENESS = 0.3  # What covering a cell is worth in the wrong colour, from 0 to 1.
REACH, SEARCH_STEPS = 0.5, 6  # The search goes this many sizes each way, in at most so many steps.
INERTIA = 1.0  # The cost of a shift by one size from the prediction, in shares of the template.


class Template(NamedTuple):
    blob: Blob
    colours: Pixels  # Of its cells.


class Placement(NamedTuple):
    centre: complex  # Of the template.
    part: Blob | None  # With what is hidden of it. None if it is not in the blob at all.
    support: float  # The share of the template that the others could not stand in for.


def share_out(
    blob: Blob, blobs: Blobs, templates: Sequence[Template], predicted: Sequence[complex]
) -> list[Placement]:
    """Place each template near its predicted centre."""
    origin = blob.cells.min(axis=0)
    x, y = (blob.cells - origin).T
    inside = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    image = np.zeros((*inside.shape, templates[0].colours.shape[1]), np.float32)
    inside[y, x], image[y, x] = 1, blobs.colours.at(blob.cells)
    view = np.array([*-origin, *(blobs.shape[::-1] - origin)])

    def place(template: Template, centre: complex) -> Pixels:
        move = (centre - template.blob.centre) / blobs.side
        shift = np.array([round(move.real), round(move.imag)]) - origin
        return np.asarray(template.blob.cells + shift)

    def paint(template: Template, centre: complex) -> Pixels:
        return _paint(place(template, centre), template.colours, image, inside)

    centres, supports = list(predicted), [0.0] * len(templates)
    layers = np.array(list(map(paint, templates, centres)))
    for i in [*range(len(templates))] * ROUNDS:
        template, layers[i] = templates[i], 0
        some = thinned(len(template.colours), SCORED_CELLS)
        cells, colours = (
            np.ascontiguousarray(each[some])
            for each in (place(template, predicted[i]), template.colours)
        )
        size = len(template.colours) ** 0.5
        across, down, supports[i] = _search(
            cells, colours, image, inside, layers.max(axis=0), view, size
        )
        centres[i] = predicted[i] + blobs.side * complex(across, down)
        layers[i] = paint(template, centres[i])

    # A cell that no template covers goes to the nearest.
    distances = np.array(
        [cv2.distanceTransform((each == 0).view(np.uint8), cv2.DIST_L1, 3)[y, x] for each in layers]
    )
    owned = (distances == distances.min(axis=0)) & (layers.max(axis=(1, 2))[:, None] > 0)
    return [
        Placement(centre, blobs.of(blob.cells[own]) if own.any() else None, support)
        for centre, own, support in zip(centres, owned, supports, strict=True)
    ]


@kernel
def _likeness(colours: Pixels, i: int, image: Pixels, y: int, x: int) -> float:
    square = 0.0
    for channel in range(colours.shape[1]):
        square = max(square, ((colours[i, channel] - image[y, x, channel]) / COLOUR_SPREAD) ** 2)
    return LEAST_LIKENESS + (1 - LEAST_LIKENESS) / (1 + square)


@kernel
def _paint(cells: Pixels, colours: Pixels, image: Pixels, inside: Pixels) -> Pixels:
    """Return how well a placed template explains each cell of the blob; 0 where it is not."""
    layer = np.zeros(inside.shape, np.float32)
    for i in range(len(cells)):
        x, y = cells[i, 0], cells[i, 1]
        if 0 <= x < inside.shape[1] and 0 <= y < len(inside) and inside[y, x]:
            layer[y, x] = _likeness(colours, i, image, y, x)
    return layer


@kernel
def _search(
    cells: Pixels,
    colours: Pixels,
    image: Pixels,
    inside: Pixels,
    others: Pixels,
    view: Pixels,
    size: float,
) -> tuple[int, int, float]:
    """Return the best shift, coarse to fine, and the mean that it adds to the `others`' layer.

    A cell off the blob costs 1, unless it is beyond `view`: left, top, right and bottom.
    """
    best, across, down, support = -np.inf, 0, 0, 0.0
    reach = int(REACH * size) + 2
    while reach:
        stride, east, south = -(-reach // SEARCH_STEPS), across, down
        reach = reach // stride * stride
        for dy in range(south - reach, south + reach + 1, stride):
            for dx in range(east - reach, east + reach + 1, stride):
                gain, strays = 0.0, 0
                for i in range(len(cells)):
                    x, y = cells[i, 0] + dx, cells[i, 1] + dy
                    if 0 <= x < inside.shape[1] and 0 <= y < len(inside) and inside[y, x]:
                        gain += max(_likeness(colours, i, image, y, x) - others[y, x], 0.0)
                    elif view[0] <= x < view[2] and view[1] <= y < view[3]:
                        strays += 1
                score = (gain - strays) / len(cells) - INERTIA * (dx * dx + dy * dy) / size**2
                if score > best:
                    best, across, down, support = score, dx, dy, gain / len(cells)
        reach = stride - 1
    return across, down, support
