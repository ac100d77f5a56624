"""A quadratic penalty on an image, and the values of its missing pixels that minimise it.

The weights are (4, height, width): of each pixel's squared value, of its differences to the right
and downwards, and of its Laplacian. The kernels take flattened images, so every loop vectorises.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rpca_video.compute.jit import kernel
from rpca_video.frames import Mask, Pixels

VALUE, ACROSS, DOWN, LAPLACIAN = range(4)


class QuadraticPenalty:
    """The sum over k of `weights[k]` on the image's difference from a picture k."""

    def __init__(self, weights: Sequence[Pixels], missing: Mask) -> None:
        """The weights of terms that would reach over the image's edge are overwritten with 0."""
        for each in weights:
            each[ACROSS, :, -1] = each[DOWN, -1] = 0
            each[LAPLACIAN, [0, -1]] = each[LAPLACIAN, :, [0, -1]] = 0
        self._weights = [each.reshape(4, -1) for each in weights]
        self._total = self._weights[0].copy()
        for each in self._weights[1:]:
            self._total += each
        self._width = missing.shape[1]
        self._preconditioner = _preconditioner(self._total, missing.ravel())

    def minimise(
        self,
        image: Pixels,
        pictures: Sequence[Pixels | float],
        steps: int,
        converged: float = 0.0,
    ) -> None:
        """Take conjugate-gradient steps in the missing pixels of a contiguous image, in place.

        They end early when the squared residual has fallen to the share `converged`.
        """
        gradient, scratch = np.zeros((2, image.size), np.float32)
        for weights, picture in zip(self._weights, pictures, strict=True):
            _add_gradient(weights, (image - picture).ravel(), self._width, gradient, scratch)
        _conjugate_gradients(
            self._total,
            self._preconditioner,
            gradient,
            self._width,
            steps,
            converged,
            image.reshape(-1),
        )


@kernel
def _preconditioner(weights: Pixels, missing: Mask) -> Pixels:
    """Return roughly the inverse of the penalty's diagonal, and 0 for the observed pixels."""
    out = np.empty(len(missing), np.float32)
    for i in range(len(out)):
        differences = np.float32(2) * (weights[ACROSS, i] + weights[DOWN, i])
        diagonal = weights[VALUE, i] + differences + np.float32(4 * 4 + 4) * weights[LAPLACIAN, i]
        flag = np.float32(missing[i]) * np.float32(diagonal > 0)  # A branch would not vectorise.
        out[i] = flag / max(diagonal, np.float32(1e-30))
    return out


@kernel
def _add_gradient(
    weights: Pixels, image: Pixels, width: int, out: Pixels, bends: Pixels
) -> np.float32:
    """Add half the penalty's gradient at `image` to `out`, and return the penalty.

    `bends` is for the weighted Laplacian. Its first and last rows must be 0, and stay so.
    """
    size, row, one, four = np.uint64(len(image)), np.uint64(width), np.uint64(1), np.float32(4)

    def add(i: Any, left: Any, right: Any, up: Any, down: Any) -> Any:
        own = image[i]
        across = weights[ACROSS, i] * (own - image[right]) + weights[ACROSS, left] * (
            own - image[left]
        )
        along = weights[DOWN, i] * (own - image[down]) + weights[DOWN, up] * (own - image[up])
        bend = four * bends[i] - (bends[left] + bends[right] + bends[up] + bends[down])
        gradient = weights[VALUE, i] * own + across + along + bend
        out[i] += gradient
        return own * gradient

    total = np.float32(0)
    for i in range(row, size - row):
        around = image[i - one] + image[i + one] + image[i - row] + image[i + row]
        bends[i] = weights[LAPLACIAN, i] * (four * image[i] - around)
    for i in range(row, size - row):
        total += add(i, i - one, i + one, i - row, i + row)
    for k in range(min(2 * width, len(image))):  # There a pixel stands in for absent neighbours.
        j, last = k if k < width else len(image) - 2 * width + k, len(image) - 1
        up, down = j - width if j >= width else j, j + width if j + width <= last else j
        total += add(j, max(j - 1, 0), min(j + 1, last), up, down)
    return total


@kernel
def _conjugate_gradients(
    weights: Pixels,
    preconditioner: Pixels,
    gradient: Pixels,
    width: int,
    steps: int,
    converged: float,
    image: Pixels,
) -> None:
    """Overwrite `image` with the result of Jacobi-preconditioned CG, and update `gradient`."""
    direction, change, scratch = np.zeros_like(image), np.empty_like(image), np.zeros_like(image)
    residual = previous = np.float32(0)
    for i in range(len(image)):
        residual += preconditioner[i] * gradient[i] * gradient[i]
    goal = converged * residual
    for _ in range(steps):
        if not residual > goal:
            return
        beta = residual / previous if previous > 0 else np.float32(0)
        for i in range(len(image)):
            direction[i] = beta * direction[i] - preconditioner[i] * gradient[i]
            change[i] = 0
        curvature = _add_gradient(weights, direction, width, change, scratch)
        if not curvature > 0:  # It is at the minimum already.
            return
        alpha, previous, residual = residual / curvature, residual, np.float32(0)
        for i in range(len(image)):
            image[i] += alpha * direction[i]
            gradient[i] += alpha * change[i]
            residual += preconditioner[i] * gradient[i] * gradient[i]
