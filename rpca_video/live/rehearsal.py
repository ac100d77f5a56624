"""A dry run before the stream's clock starts.

The first refresh loads its kernels, and after an install it compiles them, which holds Python's
lock for seconds. In the middle of a stream that would drop frames.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from itertools import count

import numpy as np

from rpca_video.clip import Frame, Layout, Pixels
from rpca_video.options import DEFAULT_SENSITIVITY, SeparationOptions
from rpca_video.report.measures import measure
from rpca_video.separation.model.backdrop import Wishes
from rpca_video.separation.online.tracker import FIRST_REFRESH, Tracker
from rpca_video.separation.step import Step, Summary

PAUSE = 0.02  # Seconds between frames while the refresh is under way, to leave it the core.


def rehearse(layout: Layout, projection: str | None, stopping: Callable[[], bool]) -> None:
    """Separate a made-up scene until its first refresh has taken effect, or a stop."""
    options = SeparationOptions("online", projection=projection)
    frames = [_scene(layout, place) for place in range(FIRST_REFRESH)]
    with closing(
        Tracker(layout, options, Wishes(DEFAULT_SENSITIVITY), Summary(), live=True)
    ) as tracker:
        for number in count():
            if tracker.refreshes or stopping():
                return
            frame = Frame(number, Fraction(number), frames[number % len(frames)].copy)
            measure(Step(frame, *tracker.update(frame.pixels)), layout)
            if number >= len(frames):
                time.sleep(PAUSE)


def _scene(layout: Layout, place: int) -> Pixels:
    """A white block that crosses a grey wall."""
    pixels = np.full(layout.shape, (layout.black + layout.white) / 2, layout.dtype)
    height, width = layout.height // FIRST_REFRESH, layout.width // FIRST_REFRESH
    pixels[height : 2 * height, place * width : (place + 1) * width] = layout.white
    return pixels
