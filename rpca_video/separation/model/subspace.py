"""The low-rank background: a mean and learned components, under a smooth light."""

from __future__ import annotations

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import brief_kernel, kernel
from rpca_video.separation.model.grid import Image
from rpca_video.separation.model.light import LightMeter
from rpca_video.separation.model.regression import robust_fit

RANGE_MARGIN = 0.5  # A component's weight may leave its learned range by this share of it.


class Subspace:
    """Fits backgrounds to images, ignoring whatever stands in front."""

    def __init__(self, mean: Image, components: Image, states: Pixels, noise: Image) -> None:
        """`states` is (samples, components): the weights in the images that it was learned from."""
        self.mean, self.components, self._states = mean, components, states
        self._noise = noise
        self._meter = LightMeter(mean)
        points = self._meter.points
        self._trust = noise.reshape(2, -1)[:, points[0]][[0, 1, 1]] ** -0.5
        terms = [(component.take(points) * self._trust).ravel() for component in components]
        self._terms = np.array(terms, np.float32).reshape(len(components), points.size)
        self._state_points = states @ self._terms
        margin = RANGE_MARGIN * np.ptp(states, axis=0)
        self._range = states.min(axis=0) - margin, states.max(axis=0) + margin

    @property
    def rank(self) -> int:
        """How many learned pictures span it: the mean and the components."""
        return 1 + len(self.components)

    def fit(self, image: Image) -> tuple[Image, float]:
        """Return the image's background, and its brightness relative to the mean's."""
        light, rest = self._meter.measure(image)
        weights = self._states[0].copy()
        if len(weights):
            target = (rest * self._trust).ravel()
            weights[:] = self._states[_nearest(self._state_points, target)]
            robust_fit(self._terms, target, weights)
            weights = weights.clip(*self._range)  # Far outside all that was seen is an object.
        return self._meter.apply(light, self._combine(weights)), light.gain

    def with_mean(self, mean: Image) -> Subspace:
        """Return a copy with another mean."""
        return Subspace(mean, self.components, self._states, self._noise)

    def usual(self) -> Image:
        """Return the background as it usually was."""
        return self._combine(np.quantile(self._states, 0.5, axis=0, method="nearest"))

    def _combine(self, weights: Pixels) -> Image:
        if not len(weights):
            return self.mean
        out = np.empty_like(self.mean)
        rows = -1, out.shape[2]
        components = self.components.reshape(len(weights), *rows)
        _add_components(self.mean.reshape(rows), components, weights, out.reshape(rows))
        return out


@brief_kernel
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
def _add_components(mean: Pixels, components: Pixels, weights: Pixels, out: Pixels) -> None:
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = mean[y, x]
        for k in range(len(weights)):
            weight = weights[k]
            for x in range(out.shape[1]):
                out[y, x] += weight * components[k, y, x]
