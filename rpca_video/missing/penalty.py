"""A quadratic penalty on an image, and the values of its missing pixels that minimise it.

The weights are (4, height, width): of each pixel's squared value, of its differences to the right
and downwards, and of its Laplacian. The kernels take flattened images, so every loop vectorises.
"""

from __future__ import annotations

from collections.abc import Sequence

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
        self._total = sum(self._weights[1:], self._weights[0])
        self._width = missing.shape[1]
        self._preconditioner = _preconditioner(self._total, missing.ravel())

    def minimise(self, image: Pixels, pictures: Sequence[Pixels | float], steps: int) -> None:
        """Take conjugate-gradient steps in the missing pixels of a contiguous image, in place."""
        gradient, scratch = np.zeros((2, image.size), np.float32)
        for weights, picture in zip(self._weights, pictures, strict=True):
            _add_gradient(weights, (image - picture).ravel(), self._width, gradient, scratch)
        _conjugate_gradients(
            self._total, self._preconditioner, gradient, self._width, steps, image.reshape(-1)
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
def _add_gradient(weights: Pixels, image: Pixels, width: int, out: Pixels, scratch: Pixels) -> None:
    """Add half the penalty's gradient at `image` to `out`."""
    size = len(image)
    for i in range(size):
        out[i] += weights[VALUE, i] * image[i]
    for term, offset in ((ACROSS, 1), (DOWN, width)):
        weight, beyond, out_beyond = weights[term], image[offset:], out[offset:]
        for i in range(size - offset):
            scratch[i] = weight[i] * (beyond[i] - image[i])
            out[i] -= scratch[i]
        for i in range(size - offset):
            out_beyond[i] += scratch[i]

    inner = size - 2 * width
    left, centre, right = image[width - 1 :], image[width:], image[width + 1 :]
    weight, below = weights[LAPLACIAN, width:], image[2 * width :]
    for i in range(inner):
        around = left[i] + right[i] + image[i] + below[i]
        scratch[i] = weight[i] * (np.float32(4) * centre[i] - around)
    for offset, factor in ((0, -1), (width - 1, -1), (width, 4), (width + 1, -1), (2 * width, -1)):
        shifted = out[offset:]
        for i in range(inner):
            shifted[i] += np.float32(factor) * scratch[i]


@kernel
def _conjugate_gradients(
    weights: Pixels, preconditioner: Pixels, gradient: Pixels, width: int, steps: int, image: Pixels
) -> None:
    """Overwrite `image` with the result of Jacobi-preconditioned CG, and update `gradient`."""
    direction, change, scratch = np.zeros_like(image), np.zeros_like(image), np.empty_like(image)
    residual = previous = np.float32(0)
    for i in range(len(image)):
        residual += preconditioner[i] * gradient[i] * gradient[i]
    for _ in range(steps):
        beta = residual / previous if previous > 0 else np.float32(0)
        for i in range(len(image)):
            direction[i] = beta * direction[i] - preconditioner[i] * gradient[i]
            change[i] = 0
        _add_gradient(weights, direction, width, change, scratch)
        curvature = np.float32(0)
        for i in range(len(image)):
            curvature += direction[i] * change[i]
        if not curvature > 0:  # It is at the minimum already.
            return
        alpha, previous, residual = residual / curvature, residual, np.float32(0)
        for i in range(len(image)):
            image[i] += alpha * direction[i]
            gradient[i] += alpha * change[i]
            residual += preconditioner[i] * gradient[i] * gradient[i]
