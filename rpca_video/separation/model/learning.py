"""Learns a model from a sample of working images.

The sample is aligned and equally exposed, and what hides the background in it is found and
replaced. Principal component pursuit then tells the ways in which the background itself varies
from the outliers that are left.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.compute.threads import parallel_map, serial_blas
from rpca_video.options import SolverOptions
from rpca_video.separation.model.alignment import Aligner, Motion, warp, warp_image
from rpca_video.separation.model.averages import median, weighted_mean
from rpca_video.separation.model.fitting import Model
from rpca_video.separation.model.grid import PEDESTAL, Image
from rpca_video.separation.model.light import SATURATED, LightMeter
from rpca_video.separation.model.occlusion import Choice, choose_background
from rpca_video.separation.model.subspace import Subspace
from rpca_video.separation.model.traits import measure_traits
from rpca_video.separation.model.visibility import ALIKE, SEEN, find_visible
from rpca_video.solvers import Decomposition, solve

PROBES = 9  # Samples for a first look at shake and light.
SHAKY_SHARE = 0.25  # Of the samples; if more are displaced, every frame is aligned.
TRAIT_SAMPLES = 12
THUMBNAIL_PIXELS = 600  # Light changes over large areas, so the solver needs no more.
LAMBDA_FACTOR = 2.5  # Few outliers are left by now, and a lamp in one corner must not be one.
MAX_RANK = 6  # Of the components: a few lamps and the sky. Each costs a pass over every frame.
MIN_COMPONENT = 0.5  # Levels, root mean square; a weaker component would change no pixel.
SAMPLES_PER_COMPONENT = 4  # With fewer, components would learn the objects by heart.
NOISE_WINDOW = 5  # Pixels over which the noise is pooled.
CLIPPING_ERROR = 15.0  # Levels of deviation for each unit by which the gain varies.
LARGEST = 3.0  # The largest of some normal squares is worth about this many usual ones.
MAX_RESIDUAL = 3.0  # Tolerances.
MIN_VARIANCE = 0.25  # Levels squared: rounding, in the camera and in the codec.


@dataclass(frozen=True)
class Lesson:
    """A model, and what learning it showed of the sample."""

    model: Model
    parts: Decomposition
    choice: Choice
    motions: list[Motion | None]
    visible: Pixels  # (samples, height, width) uint8: each pixel's weight in the mean.


def learn(images: Image, solver: SolverOptions, empty: int = 0) -> Lesson:
    """Learn from (samples, 3, height, width) images in time order, which are overwritten.

    The last `empty` images are known to show the empty scene.
    """
    count = len(images)
    trusted = images[count - empty :] if empty else images
    with serial_blas():
        motions, shaky = _steady(images, trusted)
        gains = _even_light(images, trusted)
        choice, passing = choose_background(images, median(trusted) if empty else None)

        visible = np.array(
            parallel_map(
                lambda i: _visible(images[i], passing[i], motions[i], choice), range(count)
            )
        )
        visible[count - empty :] = SEEN
        mean = weighted_mean(zip(images, visible, strict=True), choice.plate)
        hidden = (visible <= ALIKE).view(np.uint8)
        few = slice(None, None, max(1, count // TRAIT_SAMPLES))
        unfilled = images[few].copy()

        thumbnails = np.array(
            parallel_map(lambda i: _fill(images[i], mean, hidden[i]), range(count))
        )
        parts, states = _find_states(thumbnails, solver)
        components = (states.T @ images.reshape(count, -1)).reshape(-1, *mean.shape)
        noise = _measure_noise(
            images,
            components,
            states,
            hidden,
            np.square(np.float32(MAX_RESIDUAL) * choice.tolerance),
        )
        noise += _clipping_variance(mean, gains)
        traits = measure_traits(unfilled, mean, hidden[few], noise)

    subspace = Subspace(mean, components, states, noise)
    model = Model(subspace, noise, traits, Aligner(mean[0]), shaky)
    return Lesson(model, parts, choice, motions, visible)


def _typical(images: Image) -> Image:
    """Return the image most like the others. A median would blur moves and mix lights."""
    thumbnails = images[:, 0, ::8, ::8].reshape(len(images), -1)
    return np.asarray(images[np.abs(thumbnails - thumbnails[:, None]).sum(axis=(1, 2)).argmin()])


def _even_light(images: Image, trusted: Image) -> list[float]:
    """Give all the images the typical one's light, in place; return the gains undone."""

    def relight(meter: LightMeter, image: Image) -> float:
        light, _ = meter.measure(image)
        meter.undo(light, image)
        return light.gain

    probes = trusted[:: max(1, len(trusted) // PROBES)].copy()
    parallel_map(partial(relight, LightMeter(_typical(trusted))), probes)
    return parallel_map(
        partial(relight, LightMeter(median(probes))), images
    )  # Fewer objects in that.


def _steady(images: Image, trusted: Image) -> tuple[list[Motion | None], bool]:
    """Align the images in place if the camera shakes; return their motions and whether it does."""
    probes = images[:: max(1, len(images) // PROBES)]
    aligner = Aligner(_typical(trusted)[0])
    motions = parallel_map(aligner.measure, probes[:, 0])
    if sum(motion is not None for motion in motions) <= SHAKY_SHARE * len(probes):
        return [None] * len(images), False
    if len(trusted) == len(images):  # The steadied median has no objects to mislead.
        steadied = [
            luma if motion is None else warp(luma, motion, steady=True)
            for luma, motion in zip(probes[:, 0], motions, strict=True)
        ]
        aligner = Aligner(median(np.array(steadied)))

    def align(image: Image) -> Motion | None:
        motion = aligner.measure(image[0])
        if motion is not None:
            image[...] = warp_image(image, motion, steady=True)
        return motion

    return parallel_map(align, images), True


def _visible(image: Image, passing: Pixels, motion: Motion | None, choice: Choice) -> Pixels:
    visible = find_visible(image, passing, choice)
    if motion is not None:
        visible[warp(np.ones_like(visible), motion, steady=True, outside=0) == 0] = ALIKE
    return visible


def _fill(image: Image, mean: Image, hidden: Pixels) -> Image:
    """Overwrite the image with its difference from the mean, and return a thumbnail of that.

    Where it is hidden, the light is taken to have changed as it did round about.
    """
    height, width = hidden.shape
    cell = max(1, round((height * width / THUMBNAIL_PIXELS) ** 0.5))
    sums = np.zeros((5, -(-height // cell), -(-width // cell)), np.float32)
    _subtract_and_pool(image, mean, hidden, cell, sums)
    change, light = (cv2.GaussianBlur(plane, (0, 0), 2) for plane in (sums[0], sums[3]))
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


def _find_states(thumbnails: Image, solver: SolverOptions) -> tuple[Decomposition, Pixels]:
    """Return the decomposition, and its orthonormal courses in time, (samples, components)."""
    matrix = thumbnails.reshape(len(thumbnails), -1).T
    parts = solve(
        matrix,
        "alm",
        SolverOptions(
            solver.lam or LAMBDA_FACTOR / max(matrix.shape) ** 0.5,
            None,
            solver.tol or 1e-4,
            solver.max_iter,
        ),
    )
    low_rank = parts.low_rank.astype(np.float64)
    squares, courses = np.linalg.eigh(low_rank.T @ low_rank)
    strong = np.count_nonzero(squares > MIN_COMPONENT**2 * matrix.size / 3)
    rank = min(strong, MAX_RANK, len(thumbnails) // SAMPLES_PER_COMPONENT)
    rank = rank if solver.rank is None else min(solver.rank - 1, len(squares))  # The mean is one.
    return parts, np.ascontiguousarray(courses[:, ::-1][:, :rank], np.float32)


def _clipping_variance(mean: Image, gains: list[float]) -> Pixels:
    """Return the doubt about highlights, which stop following the exposure when they clip."""
    low, high = np.quantile(gains, [0.05, 0.95]).astype(np.float32)
    brightest = mean[0] + np.maximum(np.maximum(1.77 * mean[1], 1.4 * mean[2]), 0)  # Blue or red.
    clipped = np.clip((brightest * high - SATURATED) / (255 - SATURATED) + 1, 0, 1)
    return np.asarray((CLIPPING_ERROR * (high - low) * clipped) ** 2)


def _measure_noise(
    differences: Image, components: Image, states: Pixels, hidden: Pixels, cap: Pixels
) -> Image:
    """Return the variances that the components leave, pooled over a few pixels.

    No square counts for more than `cap` and a pixel's largest is dropped, so that a missed object does not pass for noise.
    """
    height = hidden.shape[1]
    sums = np.zeros((3, *hidden.shape[1:]), np.float32)
    sums[2] = np.maximum(len(hidden) - hidden.sum(axis=0, dtype=np.uint8) - np.float32(LARGEST), 0)
    parallel_map(
        lambda top: _sum_squares(
            differences, components, states, hidden, cap, top, min(top + 16, height), sums
        ),
        range(0, height, 16),
    )
    luma, chroma, seen = (cv2.blur(plane, (NOISE_WINDOW, NOISE_WINDOW)) for plane in sums)
    # One sample's worth of the view's usual noise stands in where the background was never seen.
    usual = [np.median((plane / np.maximum(seen, 1))[::4, ::4]) for plane in (luma, chroma)]
    freedom = len(states) / max(len(states) - 1 - states.shape[1], 1)
    variances = np.stack([luma + usual[0], chroma + usual[1]]) * freedom / (seen + 1)
    return np.asarray(variances + MIN_VARIANCE, np.float32)


@kernel
def _sum_squares(
    differences: Image,
    components: Image,
    states: Pixels,
    hidden: Pixels,
    cap: Pixels,
    top: int,
    bottom: int,
    sums: Image,
) -> None:
    """Add up the visible squared residuals of luma and of chroma."""
    width = hidden.shape[2]
    rest, largest = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(top, bottom):
        for channel in range(3):
            total = sums[min(channel, 1), y]
            largest[:] = 0
            for i in range(len(differences)):
                for x in range(width):
                    rest[x] = differences[i, channel, y, x]
                for k in range(len(components)):
                    weight, component = states[i, k], components[k, channel, y]
                    for x in range(width):
                        rest[x] -= weight * component[x]
                for x in range(width):
                    square = min(rest[x] * rest[x], cap[y, x]) * np.float32(1 - hidden[i, y, x])
                    total[x] += min(square, largest[x])
                    largest[x] = max(square, largest[x])
