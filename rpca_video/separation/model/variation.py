"""Finds the few ways in which a background varies, by principal component pursuit."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import parallel_map
from rpca_video.options import SolverOptions
from rpca_video.separation.model.grid import PEDESTAL, Image
from rpca_video.solvers import Decomposition, solve

THUMBNAIL_PIXELS = 600  # Light changes over large areas, so the solver needs no more.
LAMBDA_FACTOR = 2.5  # Few outliers are left by now, and a lamp in one corner must not be one.
MAX_RANK = 6  # Of the components: a few lamps and the sky. Each costs a pass over every frame.
MIN_COMPONENT = 0.5  # Levels, root mean square; a weaker component would change no pixel.
SAMPLES_PER_COMPONENT = 4  # With fewer, components would learn the objects by heart.
TOLERANCE = 1e-4  # Of the solver: far below a grey level.
FILL_CELLS = 2.0  # Of a thumbnail, over which the light on a hidden place is averaged.


@dataclass(frozen=True)
class Variation:
    """Each sample is about the mean plus its row of `states` times the `components`."""

    components: Image  # (components, 3, height, width)
    states: Pixels  # (samples, components), with orthonormal columns.
    parts: Decomposition


def find_variation(
    images: Image, mean: Image, hidden: Pixels, solver: SolverOptions, gains: list[float] | None
) -> Variation:
    """Learn from what `hidden` leaves. The images become their differences from the mean.

    With `gains`, the first component follows them, however little of the view it changes.
    """
    count = len(images)
    thumbnails = np.array(parallel_map(lambda i: _fill(images[i], mean, hidden[i]), range(count)))
    matrix = thumbnails.reshape(count, -1).T
    lam = solver.lam or LAMBDA_FACTOR / max(matrix.shape) ** 0.5
    parts = solve(matrix, "alm", SolverOptions(lam, None, solver.tol or TOLERANCE, solver.max_iter))
    low_rank = parts.low_rank.astype(np.float64)
    squares, courses = np.linalg.eigh(low_rank.T @ low_rank)
    strong = int(np.count_nonzero(squares > MIN_COMPONENT**2 * matrix.size / 3))
    rank = min(strong, MAX_RANK, count // SAMPLES_PER_COMPONENT)
    if solver.rank is not None:
        rank = solver.rank - 1  # The mean is one.
    courses = courses[:, ::-1]
    if gains is not None:
        courses = np.linalg.qr(np.column_stack([np.subtract(gains, np.mean(gains)), courses]))[0]
        rank += solver.rank is None
    states = np.ascontiguousarray(courses[:, :rank], np.float32)
    components = (states.T @ images.reshape(count, -1)).reshape(-1, *mean.shape)
    return Variation(components, states, parts)


def _fill(image: Image, mean: Image, hidden: Pixels) -> Image:
    """Overwrite the image with its difference from the mean, and return a thumbnail of that.

    Where it is hidden, the light is taken to have changed as it did round about.
    """
    height, width = hidden.shape
    cell = max(1, round((height * width / THUMBNAIL_PIXELS) ** 0.5))
    sums = np.zeros((5, -(-height // cell), -(-width // cell)), np.float32)
    _subtract_and_pool(image, mean, hidden, cell, sums)
    change, light = (cv2.GaussianBlur(plane, (0, 0), FILL_CELLS) for plane in (sums[0], sums[3]))
    gain = cv2.resize(change / (light + 0.05 * light.max() + 1e-6), None, fx=cell, fy=cell)
    _relight(image, mean, hidden, gain)
    return np.asarray(sums[:3] / (sums[4] + 0.2 * cell**2))


@kernel
def _subtract_and_pool(image: Image, mean: Image, hidden: Pixels, cell: int, sums: Image) -> None:
    """Add up, over each cell's visible pixels: three differences, the brightness and a count."""
    height, width = hidden.shape
    columns = np.zeros((5, width), np.float32)
    for y in range(height):
        for channel in range(3):
            line, base, total = image[channel, y], mean[channel, y], columns[channel]
            for x in range(width):
                line[x] = (line[x] - base[x]) * np.float32(1 - hidden[y, x])
                total[x] += line[x]
        for x in range(width):
            columns[3, x] += (mean[0, y, x] + np.float32(PEDESTAL)) * np.float32(1 - hidden[y, x])
            columns[4, x] += np.float32(1 - hidden[y, x])
        if (y + 1) % cell == 0 or y + 1 == height:
            for k in range(5):
                for x in range(width):
                    sums[k, y // cell, x // cell] += columns[k, x]
                    columns[k, x] = 0


@kernel
def _relight(difference: Image, mean: Image, hidden: Pixels, gain: Pixels) -> None:
    for channel in range(3):
        pedestal = np.float32(PEDESTAL if channel == 0 else 0)
        for y in range(len(hidden)):
            line, base = difference[channel, y], mean[channel, y]
            for x in range(len(line)):
                line[x] += np.float32(hidden[y, x]) * gain[y, x] * (base[x] + pedestal)
