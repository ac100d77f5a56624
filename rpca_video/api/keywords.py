"""The keywords that `rv.separate` and `rv.iterate` share, and the inputs and settings they give."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rpca_video.errors import InputError, OptionError
from rpca_video.frames import Mask, Pixels
from rpca_video.options import (
    DEFAULT_SENSITIVITY,
    EventOptions,
    MissingOptions,
    OutputOptions,
    ReadOptions,
    References,
    SeparationOptions,
    Settings,
    SolverOptions,
    Zone,
)
from rpca_video.pipeline.inputs import Inputs

P = ParamSpec("P")
T = TypeVar("T")
PathName = str | os.PathLike[str]


def clip_keywords(
    frames: PathName | ArrayLike,
    method: str = SeparationOptions.method,
    *,
    gray: bool = False,
    start: float = ReadOptions.start,
    duration: float | None = None,
    scale: float = ReadOptions.scale,
    fps: float | None = None,
    channel: int | None = None,
    sensitivity: float = DEFAULT_SENSITIVITY,
    absorb: float | None = None,
    scenes: int | None = None,
    min_size: float | None = None,
    min_duration: float | None = None,
    gap: float | None = None,
    zones: Mapping[str, ArrayLike] | None = None,
    ignore: PathName | ArrayLike | None = None,
    background: PathName | ArrayLike | None = None,
    truth: PathName | None = None,
    observed: ArrayLike | None = None,
    missing: PathName | None = None,
    drop: float | None = None,
    seed: int | None = None,
    lam: float | None = None,
    rank: int | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    tau: float | None = None,
    refresh: int | None = None,
    window: int | None = None,
    projection: str | None = None,
    max_memory: int | None = None,
) -> tuple[Inputs, Settings]:
    if observed is not None and missing is not None:
        raise OptionError("observed and missing say the same thing; give only one")
    mask = _as_path(missing) if observed is None else np.asarray(observed)
    if isinstance(frames, np.ma.MaskedArray) and np.ma.is_masked(frames):
        mask = _unmasked(np.ma.getmaskarray(frames), mask)
    inputs = Inputs(_as_path(frames), _as_path(ignore), _as_path(background), mask)
    references = inputs.ignore, inputs.background, _as_path(truth), mask
    solver = SolverOptions(lam, rank, tol, max_iter, tau)
    settings = Settings(
        ReadOptions(gray, start, duration, scale, fps, channel),
        SeparationOptions(
            method, solver, sensitivity, max_memory, refresh, window, projection, scenes, absorb
        ),
        References(*(item if isinstance(item, Path) else None for item in references)),
        OutputOptions(write=("arrays",)),
        MissingOptions(drop=drop, seed=seed),
        EventOptions(min_size, min_duration, gap, zones=_as_zones(zones or {})),
    )
    return inputs, settings


def called_with(
    keywords: Callable[P, tuple[Inputs, Settings]], work: Callable[[Inputs, Settings], T]
) -> Callable[P, T]:
    """Return `work`, under its public name, as a function of the arguments of `keywords`."""

    @wraps(work)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        signature.bind(*arguments, **named)  # Or a misspelt keyword would name `keywords`.
        return work(*keywords(*arguments, **named))

    result = inspect.signature(work).return_annotation
    signature = inspect.signature(keywords).replace(return_annotation=result)
    vars(call).update(__signature__=signature)
    call.__name__ = call.__qualname__ = work.__name__.lstrip("_")
    return call


def _as_path(value: PathName | T) -> Path | T:
    return Path(value) if isinstance(value, str | os.PathLike) else value


def _as_zones(zones: Mapping[str, ArrayLike]) -> tuple[Zone, ...]:
    if not isinstance(zones, Mapping):
        raise OptionError('zones must map names to places, like {"door": (10, 20, 100, 50)}')
    flat = (np.ravel(np.array(place, object)).tolist() for place in zones.values())
    return tuple(map(Zone, zones, map(tuple, flat)))


def _unmasked(masked: Mask, observed: Path | Pixels | None) -> Mask:
    """Return where a masked array is observed. A pixel is missing if any of its channels is."""
    seen: Mask = ~np.asarray(masked[..., :3].any(axis=3) if masked.ndim == 4 else masked)
    if isinstance(observed, Path):
        raise OptionError("the array's mask and missing say the same thing; give only one")
    if observed is not None and observed.shape not in (seen.shape, seen.shape[1:]):
        raise InputError(f"observed has shape {observed.shape}; give booleans of {seen.shape}")
    return seen if observed is None else seen & (observed != 0)
