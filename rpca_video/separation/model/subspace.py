"""The low-rank background: a mean, learned components, and smooth changes of exposure."""

from __future__ import annotations

import math

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
from rpca_video.separation.model.grid import PEDESTAL, Image
from rpca_video.separation.model.regression import robust_fit

FIT_PIXELS = 1000  # A dozen weights are known far better than the noise from this many.
EXPOSURE_TERMS = 6  # A gain, its two slopes across the view, and an offset for each channel.
RANGE_MARGIN = 0.5  # A component's weight may leave its learned range by this share of it.
MIN_NOISE = 0.5  # Levels. Smoother than this is the codec's doing, not the scene's.


class Subspace:
    """Backgrounds of the form mean + components + exposure, fitted to images robustly."""

    def __init__(
        self,
        mean: Image,
        components: Image | None = None,
        states: Pixels | None = None,
        noise: Image | None = None,
    ) -> None:
        """`states` is (images, components): the weights in the images that it was learned from."""
        self.mean = mean
        self.components = (
            np.empty((0, *mean.shape), np.float32) if components is None else components
        )
        height, width = mean.shape[1:]
        self._across = np.linspace(-1, 1, width, dtype=np.float32)
        self._down = np.linspace(-1, 1, height, dtype=np.float32)

        # A golden-ratio lattice covers the view evenly and locks on to no pattern in it.
        count = min(FIT_PIXELS, height * width)
        rows = np.arange(count) * height // count
        columns = (np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * width).astype(int)
        channels = 3 if mean[1:].any() else 1
        planes = np.arange(channels)[:, None]
        self._points = ((planes * height + rows) * width + columns).ravel()
        self._mean = mean.take(self._points)
        self._trust = np.float32(1) if noise is None else 1 / (noise.take(self._points) + MIN_NOISE)

        light = self._mean.reshape(channels, -1) + PEDESTAL * (planes == 0)
        exposure = [light, light * self._across[columns], light * self._down[rows]]
        exposure += [np.broadcast_to(planes == channel, light.shape) for channel in range(3)]
        learned = [component.take(self._points) for component in self.components]
        terms = np.stack([term.ravel() for term in exposure + learned])
        self._terms = (terms * self._trust).astype(np.float32)

        self._states = np.zeros((1, 0), np.float32) if states is None else states
        self._state_points = self._states @ self._terms[EXPOSURE_TERMS:]
        margin = RANGE_MARGIN * np.ptp(self._states, axis=0)
        self._range = self._states.min(axis=0) - margin, self._states.max(axis=0) + margin

    @property
    def rank(self) -> int:
        """How many learned pictures span it: the mean and the components."""
        return 1 + len(self.components)

    def fit(self, image: Image) -> tuple[Pixels, float]:
        """Return the weights of the image's background, and its misfit in units of the noise."""
        target = (image.take(self._points) - self._mean) * self._trust
        weights = np.zeros(len(self._terms), np.float32)
        learned = weights[EXPOSURE_TERMS:]
        learned[:] = self._states[_nearest(self._state_points, target)]
        misfit = robust_fit(self._terms, target, weights)
        # A weight far outside all that was seen is an object's doing.
        learned[:] = np.minimum(np.maximum(learned, self._range[0]), self._range[1])
        return weights, misfit

    def project(self, image: Image) -> Pixels:
        """Return the plain least-squares weights, into which the foreground leaks."""
        target = (image.take(self._points) - self._mean) * self._trust
        return np.asarray(np.linalg.lstsq(self._terms.T, target)[0], np.float32)

    def render(self, weights: Pixels) -> Image:
        """Return the background with these weights."""
        out = np.empty_like(self.mean)
        _combine(self.mean, self.components, weights, self._across, self._down, out)
        return out

    def typical_weights(self) -> Pixels:
        """Return the weights of the background as it usually was."""
        usual = np.quantile(self._states, 0.5, axis=0, method="nearest")
        return np.concatenate([np.zeros(EXPOSURE_TERMS), usual], dtype=np.float32)

    def undo_exposure(self, image: Image, weights: Pixels, out: Image) -> None:
        """Overwrite `out` with the image as it would be at the mean's exposure."""
        _undo_exposure(image, weights, self._across, self._down, out)


@kernel
def _nearest(candidates: Pixels, target: Pixels) -> int:
    """Return the row closest to `target`, by a distance that saturates for outliers."""
    best, least = 0, np.inf
    for row in range(len(candidates)):
        total = np.float32(0)
        for i in range(len(target)):
            total += np.sqrt(abs(candidates[row, i] - target[i]))
        if total < least:
            best, least = row, float(total)
    return best


@kernel
def _combine(
    mean: Image, components: Image, weights: Pixels, across: Pixels, down: Pixels, out: Image
) -> None:
    for channel in range(3):
        pedestal = np.float32(PEDESTAL if channel == 0 else 0)
        offset, slope = weights[3 + channel], weights[1]
        for y in range(len(down)):
            base, line = mean[channel, y], out[channel, y]
            gain = weights[0] + weights[2] * down[y]
            for x in range(len(across)):
                line[x] = base[x] + (base[x] + pedestal) * (gain + slope * across[x]) + offset
            for k in range(len(components)):
                weight, component = weights[EXPOSURE_TERMS + k], components[k, channel, y]
                for x in range(len(across)):
                    line[x] += weight * component[x]


@kernel
def _undo_exposure(image: Image, weights: Pixels, across: Pixels, down: Pixels, out: Image) -> None:
    for channel in range(3):
        pedestal = np.float32(PEDESTAL if channel == 0 else 0)
        shift, slope = pedestal - weights[3 + channel], weights[1]
        for y in range(len(down)):
            line, line_out = image[channel, y], out[channel, y]
            gain = np.float32(1) + weights[0] + weights[2] * down[y]
            for x in range(len(across)):
                divisor = max(gain + slope * across[x], np.float32(0.1))
                line_out[x] = (line[x] + shift) / divisor - pedestal
