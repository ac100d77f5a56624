"""The low-rank background: a mean and learned components, under a smooth light."""

from __future__ import annotations

import numpy as np

from rpca_video.clip import Pixels
from rpca_video.compute.jit import kernel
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
        self._mean = mean.take(points)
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
        light, seen = self._meter.measure(image)
        weights = self._states[0].copy()
        if len(weights):
            target = ((seen - self._mean) * self._trust).ravel()
            weights[:] = self._states[_nearest(self._state_points, target)]
            robust_fit(self._terms, target, weights)
            weights = weights.clip(*self._range)  # Far outside all that was seen is an object.
        background = _combine(self.mean, self.components, weights)
        self._meter.apply(light, background)
        return background, light.gain

    def with_mean(self, mean: Image) -> Subspace:
        """Return a copy with another mean."""
        return Subspace(mean, self.components, self._states, self._noise)

    def usual(self) -> Image:
        """Return the background as it usually was."""
        weights = np.quantile(self._states, 0.5, axis=0, method="nearest")
        return _combine(self.mean, self.components, weights)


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
def _combine(mean: Image, components: Image, weights: Pixels) -> Image:
    out = np.empty_like(mean)
    for channel in range(3):
        for y in range(mean.shape[1]):
            line, base = out[channel, y], mean[channel, y]
            for x in range(len(line)):
                line[x] = base[x]
            for k in range(len(components)):
                weight, component = weights[k], components[k, channel, y]
                for x in range(len(line)):
                    line[x] += weight * component[x]
    return out
