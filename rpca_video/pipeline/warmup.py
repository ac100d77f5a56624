"""JIT warm-up: a made-up scene that makes Numba load or compile the kernels before they are needed.

A stream does it before its clock starts, as compiling holds Python's lock for seconds and would
drop frames. On a file's first run a second process does it. That starts with the foreground's
kernels while the first is at the background's, and the two meet in Numba's cache.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from rpca_video.background import grid
from rpca_video.background.model import Fit
from rpca_video.compute.jit import when_compiling
from rpca_video.compute.threads import thread_count
from rpca_video.foreground.regions import Regions
from rpca_video.foreground.tracks import RegionTracker
from rpca_video.frames import Frame, Layout, Pixels
from rpca_video.methods.model import MaskOptions, SceneModel
from rpca_video.methods.online import FIRST_REFRESH, GRID_PIXELS, OnlineModel
from rpca_video.options import SeparationOptions
from rpca_video.output import pictures
from rpca_video.output.measures import measure
from rpca_video.steps import Step, Task

PAUSE = 0.02  # Seconds between frames while the refresh is under way, to leave it the core.


class _MovingBlock(NamedTuple):
    """An endless clip of a white block that crosses a grey wall."""

    layout: Layout
    expected_frames: int | None = None

    def frames(self) -> Iterator[Frame]:
        pictures = [self._draw(place) for place in range(FIRST_REFRESH)]
        return (Frame(n, Fraction(n), pictures[n % len(pictures)].copy) for n in count())

    def _draw(self, place: int) -> Pixels:
        layout = self.layout
        pixels = np.full(layout.shape, (layout.black + layout.white) / 2, layout.dtype)
        height, width = layout.height // FIRST_REFRESH, layout.width // FIRST_REFRESH
        pixels[height : 2 * height, place * width : (place + 1) * width] = layout.white
        pixels.flat[0] = layout.white if place % 2 else layout.black  # Even in a tiny frame.
        return pixels


def warm_up(
    layout: Layout,
    options: SeparationOptions,
    stopping: Callable[[], bool] = lambda: False,
    grid_pixels: int = GRID_PIXELS,
) -> None:
    """Run the online model until its first refresh has taken effect, or a stop."""
    task = Task(_MovingBlock(layout), live=True)
    with closing(OnlineModel(task, options, grid_pixels)) as model:
        for frame in task.clip.frames():
            if model.refreshes or stopping():
                return
            _use(model.update(frame), layout)
            if frame.index >= FIRST_REFRESH:
                time.sleep(PAUSE)


def _warm_up_foreground(layout: Layout) -> None:
    """Draw a mask, and what is made from it, without learning or fitting a background."""
    own, (first, second) = grid.Grid(layout), islice(_MovingBlock(layout).frames(), 2)
    background, image = own.reduce(first.pixels), own.reduce(second.pixels)
    model, fit = SceneModel.from_picture(own, background, first.pixels), Fit(background, background)
    regions, tracker = Regions.of(model.score(image, fit)), RegionTracker()
    tracker.add(regions.measures)
    small = regions.mask(tracker.shifts())
    _use(Step(second, *model.upsample(second.pixels, fit, small, MaskOptions(1.0))), layout)


def _use(step: Step, layout: Layout) -> None:
    measure(step, layout)
    pictures.foreground(step, layout)


@contextmanager
def compiling_ahead(layout: Layout) -> Iterator[None]:
    """Start the second process if a kernel has to be compiled, and end it on leaving."""
    processes: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if not processes:
            with suppress(OSError):  # This process then compiles everything itself.
                command = sys.executable, "-P", "-m", __name__, pickle.dumps(layout).hex()
                quiet = subprocess.DEVNULL
                processes.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))

    try:
        with when_compiling(start if thread_count() > 1 else lambda: None):
            yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


if __name__ == "__main__":
    layout = pickle.loads(bytes.fromhex(sys.argv[1]))
    _warm_up_foreground(layout)
    warm_up(layout, SeparationOptions("online"), grid_pixels=grid.GRID_PIXELS)
