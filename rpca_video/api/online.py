"""`rv.OnlineSeparator`: frames handed in one at a time, each answered at once."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rpca_video.errors import InputError, OptionError, RpcaVideoError
from rpca_video.frames import Frame, Mask, Pixels
from rpca_video.methods.absorption import Absorber
from rpca_video.methods.online import OnlineModel
from rpca_video.missing.observation import find_stored
from rpca_video.options import (
    DEFAULT_REFRESH,
    DEFAULT_SENSITIVITY,
    DEFAULT_WINDOW,
    PROJECTIONS,
    SeparationOptions,
    SolverOptions,
    require_positive,
)
from rpca_video.pipeline.inputs import make_task
from rpca_video.references.matching import ClipSize, Size
from rpca_video.video import array_source
from rpca_video.video.readers.reader import NOMINAL_RATE, as_rate

Picture = str | os.PathLike[str] | ArrayLike


@dataclass(frozen=True, eq=False)
class OnlineStep:
    """One separated frame. `background + foreground` is the frame, as `restored`.

    Attributes:
        background: the frame's shape and units; its type too for uint8, uint16 and floats.
        mask: boolean (height, width); true where something moves.
    """

    background: Pixels = field(repr=False)
    mask: Mask = field(repr=False)
    _frame: Pixels = field(repr=False)

    @cached_property
    def foreground(self) -> NDArray[np.float32]:
        """The frame minus the background, signed and not masked. Worked out on first use."""
        difference: Pixels = np.subtract(self._frame, self.background, dtype=np.float32)
        return difference

    @cached_property
    def restored(self) -> NDArray[np.float32]:
        """The frame with its missing pixels filled. Worked out on first use."""
        return self._frame.astype(np.float32)


class OnlineSeparator:
    """Separates each frame using only that frame and earlier ones, in memory that stays flat.

    The keywords are the options of `rpca-video stream`, with `lam` for --lambda. `ignore` and
    `background` are paths or arrays. The model is renewed on a thread of its own. By default a
    renewal takes effect at a fixed frame, so results repeat; with `live`, whenever it is ready,
    so `update` never waits for it. `fps` is the rate at which frames come, which `absorb` needs.
    """

    def __init__(
        self,
        refresh: int = DEFAULT_REFRESH,
        *,
        window: int = DEFAULT_WINDOW,
        projection: str = PROJECTIONS[0],
        sensitivity: float = DEFAULT_SENSITIVITY,
        absorb: float | None = None,
        fps: float | None = None,
        ignore: Picture | None = None,
        background: Picture | None = None,
        lam: float | None = None,
        rank: int | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        max_memory: int | None = None,
        live: bool = False,
    ) -> None:
        solver = SolverOptions(lam, rank, tol, max_iter)
        self._options = SeparationOptions(
            "online", solver, sensitivity, max_memory, refresh, window, projection, absorb=absorb
        )
        require_positive("fps", fps)
        if absorb is not None and fps is None:
            raise OptionError("absorb is in seconds, so it needs a clock; give fps")
        self._rate, self._count = as_rate(fps) if fps else NOMINAL_RATE, 0
        self._absorber: Absorber | None = None
        self._ignore, self._empty_scene, self._live = _keep(ignore), _keep(background), live
        self._model: OnlineModel | None = None
        self._last: OnlineStep | None = None
        self._closed = False

    def update(self, frame: ArrayLike, observed: ArrayLike | None = None) -> OnlineStep:
        """Separate a frame of shape (height, width) or, in RGB, (height, width, 3).

        Pixels are missing where they are NaN or masked, and where `observed`, (height, width), is
        false. A frame that is missing altogether repeats the last step.

        The frame is copied, so its buffer may be reused. Raises `InputError` if it differs from
        the first in shape or type, or has infinite values; the model is then as it was before.
        """
        masked, frame = np.ma.getmask(frame), np.asarray(frame)
        self._check(frame)
        frame, missing = _observe(frame, observed, masked)
        if missing is not None and missing.all():
            if self._last is None:
                raise InputError("no pixel of the first frame is observed; start with a later one")
            self._count += 1
            return self._last
        self._model = self._model or self._start(frame)
        pixels = np.array(frame, self._model.layout.dtype, order="C")
        timed = Frame(self._count, self._count / self._rate, lambda: pixels, lambda: missing)
        step = self._model.update(timed)
        self._count += 1
        if self._absorber:
            step = self._absorber.update(step)
        background = step.background
        if frame.dtype.kind == "f":
            background = background.astype(frame.dtype, copy=False)
        self._last = OnlineStep(background, step.mask, step.picture)
        return self._last

    @property
    def plate(self) -> Pixels:
        """The empty scene as it is known now."""
        if self._model is None:
            raise InputError("there is no plate before the first frame; call update first")
        return self._model.summary().plate.copy()

    @property
    def refreshes(self) -> int:
        """How often the model has been renewed."""
        return self._model.refreshes if self._model else 0

    def close(self) -> None:
        """Take no more frames, and drop a renewal that is under way."""
        self._closed = True
        if self._model:
            self._model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check(self, frame: Pixels) -> None:
        if self._closed:
            raise RpcaVideoError("this OnlineSeparator is closed; make a new one")
        if self._model and (frame.shape, frame.dtype) != (self._model.layout.shape, self._dtype):
            raise InputError(
                f"the frame is {frame.dtype} of shape {frame.shape}, but the first was "
                f"{self._dtype} of shape {self._model.layout.shape}; "
                "convert it, or make a new OnlineSeparator"
            )
        if frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or frame.dtype.kind not in "uif":
            raise InputError(
                f"the frame is {frame.dtype} of shape {frame.shape}; "
                "give numbers of shape (height, width) or (height, width, 3)"
            )

    def _start(self, frame: Pixels) -> OnlineModel:
        source = array_source(frame[None])
        clip_size = ClipSize("the frame", Size.of(source.layout))
        task = make_task(source, source, clip_size, self._ignore, self._empty_scene)
        self._dtype: np.dtype[Any] = frame.dtype
        if self._options.absorb:
            self._absorber = Absorber(source.layout, self._options.absorb)
        return OnlineModel(replace(task, live=self._live), self._options)


def _observe(
    frame: Pixels, observed: ArrayLike | None, masked: Mask | np.bool_
) -> tuple[Pixels, Mask | None]:
    """Return the frame with 0 at its missing pixels, and where those are if it has any."""
    finite = frame.dtype.kind != "f" or np.isfinite(frame).all()
    if observed is None and finite and not masked.any():
        return frame, None
    missing = find_stored(frame)
    missing |= np.atleast_3d(masked).any(axis=2)
    if observed is not None:
        seen = np.asarray(observed)
        if seen.shape != missing.shape or seen.dtype.kind not in "buif":
            raise InputError(
                f"observed is {seen.dtype} of shape {seen.shape}; "
                f"give booleans of the frame's height and width, {missing.shape}"
            )
        missing |= seen == 0
    frame = np.where(missing if frame.ndim == 2 else missing[..., None], 0, frame)
    if np.isinf(frame).any():
        raise InputError(
            "the frame has infinite values; "
            "replace them with numbers, or with NaN if they are missing"
        )
    return frame, missing if missing.any() else None


def _keep(picture: Picture | None) -> Path | Pixels | None:
    """An array is copied, as it is first read when the first frame comes."""
    if picture is None:
        return None
    return Path(picture) if isinstance(picture, str | os.PathLike) else np.array(picture)
