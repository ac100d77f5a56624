"""Shortens a first run: a second process compiles the kernels that are needed last.

Numba compiles one kernel at a time, as the work comes to it. The two processes meet in its cache.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction

import numpy as np

from rpca_video.clip import Frame, Layout
from rpca_video.compute.jit import when_compiling
from rpca_video.compute.threads import thread_count
from rpca_video.options import DEFAULT_SENSITIVITY, SolverOptions
from rpca_video.report.measures import measure
from rpca_video.separation.model.backdrop import Backdrop, Wishes
from rpca_video.separation.model.canvas import Canvas
from rpca_video.separation.model.fitting import Fit, Model
from rpca_video.separation.model.grid import Grid
from rpca_video.separation.model.noise import measure_noise
from rpca_video.separation.model.occlusion import Choice
from rpca_video.separation.model.variation import find_variation
from rpca_video.separation.model.visibility import find_visible
from rpca_video.separation.step import Step

SAMPLES = 12  # Enough for the solver to work in float32, as it does on a real sample.


@contextmanager
def compiling_ahead(layout: Layout) -> Iterator[None]:
    """Start the second process if a kernel has to be compiled, and end it on leaving."""
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if not helpers:
            with suppress(OSError):  # This process then compiles everything itself.
                command = sys.executable, "-P", "-m", __name__, pickle.dumps(layout).hex()
                quiet = subprocess.DEVNULL
                helpers.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))

    try:
        with when_compiling(start if thread_count() > 1 else lambda: None):
            yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def work_backwards(layout: Layout) -> None:
    """Put made-up pictures through the last stages of a separation, and then earlier ones."""
    grid, pixels = Grid(layout), np.zeros(layout.shape, layout.dtype)
    images = 255 * np.random.default_rng(0).random((SAMPLES, 3, *grid.shape), np.float32)
    mean, nothing = np.zeros_like(images[0]), np.zeros((SAMPLES, *grid.shape), np.uint8)
    model, fit = Model.from_picture(mean, None), Fit(mean, None, 1.0, astray=False)

    small = model.mask(images[0], fit, DEFAULT_SENSITIVITY)
    backdrop = Backdrop(model, Canvas(grid, pixels))
    separated = backdrop.enlarge(pixels, fit, small, Wishes(DEFAULT_SENSITIVITY))
    measure(Step(Frame(0, Fraction(0), pixels.copy), *separated), layout)

    variation = find_variation(images, mean, nothing, SolverOptions(max_iter=1), None)
    measure_noise(images, variation, nothing, nothing[0])
    find_visible(images[0], nothing[0], Choice(mean, nothing[0]))


if __name__ == "__main__":
    work_backwards(pickle.loads(bytes.fromhex(sys.argv[1])))
