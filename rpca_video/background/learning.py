"""The background step of learning: the low-rank model of a sample, given what hides it.

`prepare` registers the sample, normalises its illumination and finds an initial background.
`fit_background` then alternates with the mask; docs/methods.md has the objective.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from typing import TypeVar

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image, length_scale, repeats, square
from rpca_video.background.illumination import normalise_illumination
from rpca_video.background.initialisation import InitialBackground, initialise_background
from rpca_video.background.model import BackgroundModel
from rpca_video.background.motion import Motion
from rpca_video.background.noise import measure_noise
from rpca_video.background.registration import Canvas, Registration, register_sample
from rpca_video.background.subspace import Subspace, learn_components
from rpca_video.compute.jit import kernel
from rpca_video.compute.statistics import median, weighted_mean
from rpca_video.compute.threads import map_rows, parallel_map
from rpca_video.frames import Pixels
from rpca_video.options import SolverOptions
from rpca_video.solvers import Decomposition

T = TypeVar("T")

BYTES_PER_SAMPLE_PIXEL = 2 * 3 * 4 + 6  # The images and their residuals in float32, and six masks.
MARGIN = 7.0  # Pixels around an object that its blur and its close shadow spoil.
SHADOW_REACH = 60.0  # Pixels across the square around an object in which darkening is its shadow.
# A pixel's weight in the mean. The small ones count only where nothing better was seen: the
# background in another light or position, and a pixel near an object that looks uncovered.
SEEN, CHANGED, ALIKE = 255, 2, 1
MISFIT = 6.0  # Levels by which a patch must differ from the model to be unexplained.
DARKEST = 0.25  # The least gain of a sample that is learned from; a darker one is mostly noise.


@dataclass(frozen=True)
class PreparedSample:
    """A frame that repeats the one before it has no image of its own."""

    indices: Pixels  # Each frame's image.
    images: Image  # (samples, 3, height, width), registered and photometrically normalised.
    motions: list[Motion | None]
    gains: list[float]
    seen: Pixels | None  # (samples, height, width): 1 where a moving camera saw the canvas.
    empty: int  # How many of the last images show the empty scene.
    initial: InitialBackground
    differing: Pixels  # (samples, height, width): 1 where an image is unlike the initial plate.
    known: Pixels  # (height, width): 1 where that plate is known to be the background.

    def knowing(self, patches: Iterable[tuple[Pixels, Image]]) -> PreparedSample:
        """Return the sample with the background in each uint8 region taken from its image."""
        plate, known = self.initial.plate, self.known
        for region, image in patches:
            plate, known = np.where(region, image, plate), known | region
        initial = InitialBackground(plate, self.initial.tolerance)
        differing = np.array(parallel_map(initial.differs, self.images))
        return replace(self, initial=initial, differing=differing, known=known)

    def of_images(self, frames: Sequence[T]) -> list[T]:
        """Return the first frame of each image."""
        return [frames[i] for i in np.unique(self.indices, return_index=True)[1]]


@dataclass(frozen=True)
class FitResult:
    """A model, and what learning it showed of the sample."""

    model: BackgroundModel
    subspace: Subspace
    decomposition: Decomposition | None  # None if no components were looked for.
    visible: Pixels  # (samples, height, width) uint8: each pixel's weight in the mean.
    unexplained: float  # The share of the pixels that are not hidden, yet unlike the model.


def learning_bytes(grid: Grid, samples: int) -> int:
    """Return about the most memory that learning from so many images takes."""
    return samples * math.prod(grid.shape) * BYTES_PER_SAMPLE_PIXEL


def prepare(
    sample: Iterable[Image], empty: int = 0, canvas: Canvas | None = None
) -> PreparedSample:
    """The images are in time order, and the last `empty` of them show the empty scene."""
    given = list(sample)
    fresh = [True, *(not repeats(*pair) for pair in pairwise(given))]
    fresh[-max(empty, 1) :] = [True] * max(empty, 1)
    given, indices = list(compress(given, fresh)), np.cumsum(fresh) - 1
    views = np.empty((len(given), *given[0].shape), np.float32)
    parallel_map(lambda pair: np.copyto(*pair), zip(views, given, strict=True))
    del given
    if canvas is not None:
        canvas = Canvas(canvas.shape, list(compress(canvas.poses, fresh)), indices[canvas.home])
    trusted = slice(-empty, None)
    images, motions, seen = register_sample(views, views[trusted], canvas)
    del views
    _fill_unseen(images, seen)
    each_seen = [None] * len(images) if seen is None else list(seen)
    gains = normalise_illumination(images, images[trusted], each_seen)
    _fill_unseen(images, seen)
    initial = initialise_background(images, median(images[trusted]) if empty else None, seen)
    differing = np.array(parallel_map(initial.differs, images))
    known = np.zeros_like(differing[0])
    return PreparedSample(indices, images, motions, gains, seen, empty, initial, differing, known)


def _fill_unseen(images: Image, seen: Pixels | None) -> None:
    """Repeat what was seen of a place where it was not, which keeps its statistics."""
    if seen is not None:
        map_rows(partial(_repeat_seen, images, seen), seen.shape[1])


@kernel
def _repeat_seen(images: Image, seen: Pixels, top: int, bottom: int) -> None:
    count, _, width = seen.shape
    sources, counts = np.empty((count, width), np.int32), np.empty(width, np.int32)
    for y in range(top, bottom):
        counts[:] = 0
        for i in range(count):
            for x in range(width):
                sources[counts[x], x] = i
                counts[x] += seen[i, y, x]
        for i in range(count):
            for x in range(width):
                if not seen[i, y, x]:
                    source = sources[np.int32(i) % counts[x], x] if counts[x] else 0
                    for channel in range(3):
                        images[i, channel, y, x] = images[source, channel, y, x]


def fit_background(
    sample: PreparedSample,
    masks: Pixels,
    solver: SolverOptions | None,
    scratch: Image,
    *,
    local: bool = False,
) -> FitResult:
    """Learn from the pixels that the uint8 masks leave. Without a solver, learn only the mean.

    `scratch` is like the sample's images, and is overwritten.
    """
    images, count = sample.images, len(sample.images)
    visible = np.array(parallel_map(lambda i: _visible(sample, masks[i], i), range(count)))
    visible[count - sample.empty :] = SEEN
    mean = weighted_mean(zip(images, visible, strict=True), sample.initial.plate)
    hidden = (visible <= ALIKE).view(np.uint8)
    components = learn_components(images, mean, hidden, solver, scratch, local=local)
    noise = measure_noise(components, hidden, sample.initial.tolerance)
    subspace = Subspace(mean, components.bases, noise)
    covered = None if sample.seen is None else sample.seen.max(axis=0)
    view = sample.motions[0].view if sample.motions[0] else None
    registration = Registration(mean[0], view, covered)
    model = BackgroundModel(subspace, noise, registration, sample.seen is not None, covered)
    unexplained = _unexplained(components.residuals, hidden)
    return FitResult(model, subspace, components.decomposition, visible, unexplained)


def _unexplained(residuals: Image, hidden: Pixels) -> float:
    """Residuals are averaged over a patch first, which leaves little of grain and ripples."""
    shown = hidden[:, ::4, ::4] == 0
    patches = [cv2.blur(each, (3, 3)) for each in residuals[:, 0, ::4, ::4] * shown]
    return float(np.count_nonzero((np.abs(patches) > MISFIT) & shown) / (shown.sum() + 1))


def _visible(sample: PreparedSample, mask: Pixels, index: int) -> Pixels:
    differs = sample.differing[index]
    if sample.gains[index] < DARKEST * statistics.median(sample.gains):
        return np.zeros_like(mask)
    margin = square(MARGIN * length_scale(mask))
    darker = differs & (sample.images[index, 0] < sample.initial.plate[0])
    mask = (
        mask
        | (differs & sample.known)
        | (darker & cv2.dilate(mask, square(SHADOW_REACH * length_scale(mask))))
    )
    clear = cv2.dilate(mask, margin) ^ 1
    alike = (cv2.dilate(differs, margin) ^ 1) * np.uint8(SEEN)
    visible = np.maximum(clear * np.maximum(alike, CHANGED), (differs | mask) ^ ALIKE)
    return np.asarray(visible if sample.seen is None else visible * sample.seen[index])
