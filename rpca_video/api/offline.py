"""`rv.separate`: the whole separation in one call, with the result in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rpca_video.api.keywords import called_with, clip_keywords
from rpca_video.compute.limits import available_memory
from rpca_video.errors import InputError
from rpca_video.frames import FLOAT32, Frame, Layout, Mask, Pixels
from rpca_video.objects.analysis import Analysis
from rpca_video.objects.events import Event
from rpca_video.objects.zones import ZoneUse
from rpca_video.options import Settings
from rpca_video.output.pictures import signed_foreground
from rpca_video.pipeline.inputs import Inputs, OpenedClip, open_inputs
from rpca_video.pipeline.run import Run
from rpca_video.pipeline.usage import Usage
from rpca_video.steps import Object, Step


class _Clock(NamedTuple):
    """What following a result's objects takes besides its arrays."""

    times: list[Fraction]
    analysis: Callable[[], Analysis]


@dataclass(frozen=True, eq=False)
class Separation:
    """A separated clip. `background + foreground` is the input, as `restored`.

    Attributes:
        background: float32 (frames, height, width[, 3]), in the input's units.
        foreground: the input minus the background, signed and not masked.
        mask: boolean (frames, height, width); true where something moves.
        plate: one still of the empty scene, (height, width[, 3]).
        report: what the command writes to report.json.

    `objects`, `events` and `zones` are the rows of the CSV files of those names, as named tuples
    that `pandas.DataFrame` takes. They are worked out from `mask` on first use.
    """

    background: NDArray[np.float32] = field(repr=False)
    foreground: NDArray[np.float32] = field(repr=False)
    mask: Mask = field(repr=False)
    plate: Pixels = field(repr=False)
    report: dict[str, Any]
    _restored: NDArray[np.float32] | None = field(default=None, repr=False)
    _clock: _Clock | None = field(default=None, repr=False)

    @property
    def objects(self) -> list[Object]:
        """Each object in each frame."""
        return self._found[0]

    @property
    def events(self) -> list[Event]:
        return self._found[1]

    @property
    def zones(self) -> list[ZoneUse]:
        """The time spent in each zone, and the entries to it."""
        return self._found[2]

    @cached_property
    def _found(self) -> tuple[list[Object], list[Event], list[ZoneUse]]:
        assert self._clock is not None
        times, analysis, objects = self._clock.times, self._clock.analysis(), list[Object]()
        analysis.listeners.append(objects.extend)
        for i, (time, background) in enumerate(zip(times, self.background, strict=True)):
            frame = Frame(i, time, partial(np.add, background, self.foreground[i]))
            analysis.add(Step(frame, background, self.mask[i]))
        analysis.finish()
        return objects, analysis.events.ended, analysis.zones.uses()

    @property
    def restored(self) -> NDArray[np.float32]:
        """The input with its missing pixels filled."""
        return self.background + self.foreground if self._restored is None else self._restored


def _separate(inputs: Inputs, settings: Settings) -> Separation:
    """Split a clip into background and foreground. Nothing is written, printed or modified.

    `frames` is a path, or an array of shape (frames, height, width) or, in RGB,
    (frames, height, width, 3). One of h5py or Zarr, or a memory map, is read piece by piece.
    The keywords are the options of `rpca-video separate`, with `lam` for --lambda and
    `max_memory` in bytes. `ignore` and `background` may be arrays too.
    Pixels are missing where they are NaN or masked, and where `observed`, (frames, height, width)
    or (height, width), is false. `missing` is the path of a mask that says the opposite.
    `zones` maps each name to a box, (x, y, width, height), or to a polygon's (x, y) corners.

    Raises `InputError` or `OptionError`; both are kinds of `ValueError`.
    """
    with Usage() as usage:
        with usage.stage("read"):
            clip = open_inputs(inputs, settings)
        return _collect(clip, Run(clip, settings, usage))


separate = called_with(clip_keywords, _separate)


def _collect(clip: OpenedClip, run: Run) -> Separation:
    layout, incomplete = clip.source.layout, clip.task.incomplete
    expected = clip.source.expected_frames or 0
    run.check_method_memory()
    _check_room(layout, expected, float_arrays=3 if incomplete else 2)
    background, foreground, restored = (
        _GrowingArray(count, layout.shape, FLOAT32)
        for count in (expected, expected, expected * incomplete)
    )
    mask = _GrowingArray(expected, (layout.height, layout.width), np.dtype(bool))

    times: list[Fraction] = []

    def keep(step: Step, _: object) -> None:
        times.append(step.frame.time)
        background.next()[...] = step.background
        signed_foreground(step, out=foreground.next())
        mask.next()[...] = step.mask
        if incomplete:
            restored.next()[...] = step.picture

    run.process([keep])
    return Separation(
        background.whole(),
        foreground.whole(),
        mask.whole(),
        run.summary().plate.copy(),
        run.report().as_json(),
        restored.whole() if incomplete else None,
        _Clock(times, run.analysis_maker(layout)),
    )


class _GrowingArray:
    """An array of frames whose number is known only roughly until the last has come."""

    def __init__(self, expected: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._frames, self._count = np.empty((expected, *shape), dtype), 0

    def next(self) -> Pixels:
        """Return the next frame's place, which is valid until this is called again."""
        if self._count == len(self._frames):
            self._resize(self._count + self._count // 8 + 1)
        self._count += 1
        return np.asarray(self._frames[self._count - 1])

    def whole(self) -> Pixels:
        self._resize(self._count)
        return self._frames

    def _resize(self, count: int) -> None:
        """In place, where a copy would need the memory twice."""
        self._frames.resize((count, *self._frames.shape[1:]), refcheck=False)


def _check_room(layout: Layout, frames: int, float_arrays: int) -> None:
    floats = float_arrays * math.prod(layout.shape) * np.dtype(np.float32).itemsize
    needed = frames * (floats + layout.width * layout.height)
    available = available_memory()
    if needed > available:
        raise InputError(
            f"the result needs {needed / 2**30:.1f} GB of memory and {available / 2**30:.1f} GB is "
            "free; use rv.iterate, scale or duration, or `rpca-video separate --write arrays`"
        )
