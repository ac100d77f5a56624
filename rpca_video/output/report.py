"""The typed contents of report.json, and strict JSON. `--help` loads it, so it has no NumPy."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import PurePath
from typing import Any, NamedTuple

from rpca_video.options import Settings, StreamOptions

FORMAT_VERSION = 1
STAGES = "read", "solve", "write"

# Of objects, by id: bright enough for a black label, and unlike one another.
OBJECT_COLOURS = "#ffd60a", "#30e3ff", "#ff7ad9", "#5dff7a", "#ff9a3d", "#b9a3ff"

Json = dict[str, Any]


@dataclass(frozen=True)
class InputInfo:
    path: str | None
    width: int
    height: int
    frames: int
    first_frame: int
    duration: float | None
    bit_depth: int
    damaged: bool


@dataclass(frozen=True)
class SolverInfo:
    rank: int
    iterations: int
    converged: bool
    residual: float


@dataclass(frozen=True)
class ForegroundInfo:
    share: float | None


@dataclass(frozen=True)
class Snr:
    background: float | None
    foreground: float | None
    truth: float | None


@dataclass(frozen=True)
class SceneRange:
    """Frames count from 1, and a range includes its last."""

    scene: int
    first_frame: int
    last_frame: int
    start: float
    end: float


@dataclass(frozen=True)
class ScenesInfo:
    count: int
    ranges: list[SceneRange]


@dataclass(frozen=True)
class MissingInfo:
    share: float
    never_observed: int
    lost_frames: int


@dataclass(frozen=True)
class Timing:
    read: float
    solve: float
    write: float
    total: float
    fps: float


@dataclass
class SegmentInfo:
    """One set of a recording's files."""

    folder: PurePath
    start: Fraction
    frames: int = 0


@dataclass(frozen=True)
class StreamInfo:
    frames: int
    dropped: int
    latency_ms: dict[str, float | None]
    processing_ms: dict[str, float | None]
    first_frame_ms: float | None
    refreshes: int
    early_refreshes: int
    outages: int
    outage_seconds: float
    reconnects: int
    segments: list[SegmentInfo]
    started: str
    hook_failures: int
    error: str | None

    @property
    def warnings(self) -> list[str]:
        dropped = (
            f"{self.dropped} of {self.frames + self.dropped} frames were dropped to keep up; "
            "lower --scale, or --write less"
        )
        lost = (
            f"the source was lost for {self.outage_seconds:.1f} s in all (outages: {self.outages})"
        )
        failed = f"{counted(self.hook_failures, 'call')} of --on-event failed"
        counts = {dropped: self.dropped, lost: self.outages, failed: self.hook_failures}
        return [warning for warning, count in counts.items() if count]


@dataclass(frozen=True)
class SubtractedInfo:
    """A pixel of `subtracted` is `zero` plus `gain` times the difference or the ratio."""

    kind: str
    gain: float
    zero: float


class Written(NamedTuple):
    """What the writers have to add to a report."""

    warnings: Sequence[str]
    encoder: dict[str, str | int | None]  # Of the first video.
    subtracted: SubtractedInfo | None = None


NOTHING_WRITTEN = Written((), {"codec": None, "preset": None, "crf": None})


@dataclass(frozen=True, kw_only=True)
class Report:
    """The fields are the keys of report.json; docs/reports.md describes them."""

    format_version: int = FORMAT_VERSION
    version: str
    method: str
    options: Json
    warnings: list[str]
    input: InputInfo
    solver: SolverInfo
    foreground: ForegroundInfo
    snr_db: Snr
    truth: Json | None
    scenes: ScenesInfo | None
    missing: MissingInfo | None
    objects: int | None  # This and the next two are None unless objects were followed.
    events: list[Json] | None
    zones: list[Json] | None
    subtracted: SubtractedInfo | None
    recovery_error: float | None
    timing: Timing
    encoder: dict[str, str | int | None]
    peak_memory_mb: float
    stream: StreamInfo | None

    def as_json(self) -> Json:
        fields = plain(asdict(self))
        return {key: value for key, value in fields.items() if key != "stream" or value}


def describe_scenes(
    segments: Sequence[tuple[int, int, int, float]], duration: float | None, rate: Fraction
) -> ScenesInfo:
    """`segments` are a whole clip's, each as its scene, start, stop and time."""
    ends = [*(time for *_, time in segments[1:]), duration or float(segments[-1][2] / rate)]
    ranges = [
        SceneRange(scene, start + 1, stop, time, end)
        for (scene, start, stop, time), end in zip(segments, ends, strict=True)
    ]
    return ScenesInfo(max(each.scene for each in ranges), ranges)


def describe_options(settings: Settings, stream: StreamOptions | None = None) -> Json:
    """Return the settings in one flat table, named as on the command line."""
    separation = asdict(settings.separation)
    solver = separation.pop("solver")
    solver["lambda"] = solver.pop("lam")
    others = asdict(settings.reading) | asdict(settings.references) | asdict(settings.output)
    others |= asdict(settings.events) | {"zones": list(map(str, settings.events.zones))}
    live: Json = {}
    if stream:  # A hook's command may hold a token.
        live = asdict(stream) | {"camera": dict(stream.camera), "on_event": bool(stream.on_event)}
    options: Json = plain(separation | solver | others | asdict(settings.missing) | live)
    return options


def object_colour(number: int) -> str:
    return OBJECT_COLOURS[(number - 1) % len(OBJECT_COLOURS)]


def plain(value: Any) -> Any:
    """Return `value` in JSON's own types, with null for NaN and infinity."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, float | Fraction):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "item"):  # A NumPy scalar.
        return plain(value.item())
    return value


def to_json(value: Any, *, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent, allow_nan=False)


def clock_time(seconds: float) -> str:
    """Return a time as --start reads it: 1:02.50, or 1:00:02.50."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02d}" if hours else str(minutes)) + f":{hundredths / 100:05.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
