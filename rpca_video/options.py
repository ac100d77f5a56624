"""Every setting, its default and its valid range. Standard library only."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from itertools import pairwise
from numbers import Integral, Real
from pathlib import Path

from rpca_video.errors import OptionError

DEFAULT_TOL = 1e-7
DEFAULT_MAX_ITER = 500
# (tol, max_iter) of the solvers that approach the constraint too slowly for the usual ones.
SLOW_STOPPING_RULES = {"apg": (1e-6, DEFAULT_MAX_ITER), "ist": (1e-6, 5000)}
DEFAULT_TAU = 4.0  # In lambdas per standard deviation of the data; see docs/methods.md.
DEFAULT_SENSITIVITY = 1.0
DEFAULT_REFRESH = 100  # Frames between renewals of the online model: a few seconds of video.
DEFAULT_WINDOW = 1500  # Frames that a renewal looks back over: about a minute.
DEFAULT_SEED = 0
MAX_SCENES = 64  # More than a camera has presets; a clip with more views is an edited film.
DEFAULT_FOLDER = Path("separated")
DEFAULT_OUTPUTS = ("background", "foreground", "plate")

EVENT_OUTPUTS = ("events", "heatmap")  # The default of the `events` command.
DEFAULT_MIN_SIZE = 4  # Pixels of area. A satellite has more, and a hot pixel less.
DEFAULT_MIN_DURATION = 0.5  # Seconds. An insect crosses the lamp's light in less.
DEFAULT_GAP = 2.0  # Seconds: long enough to pass behind a tree.
DEFAULT_PADDING = 2.0  # Seconds.
ZONE_SEPARATOR = ";"

# Each output, and what the help says of it.
OUTPUTS = {
    "background": "the scene without what moves",
    "foreground": "what moves, on black",
    "plate": "one still of the empty scene",
    "mask": "white where something moves",
    "residual": "the difference from the background, amplified",
    "subtracted": "input minus background, unmasked; see --subtraction",
    "clean": "the input with objects and their shadows removed",
    "cutout": "the objects with a soft alpha, for compositing",
    "compare": "input, background and foreground side by side",
    "restored": "the input with its missing pixels filled",
    "arrays": "background and foreground as .npy files",
    "panorama": "all the background that a moving camera saw",
    "events": "a table of when something happened",
    "clips": "the input's own footage of each event",
    "objects": "a table of each object in each frame",
    "overlay": "the input with outlines, ids and zones",
    "heatmap": "a still of where things were",
    "html": "a page to look at",
}
TRACKED_OUTPUTS = ("events", "clips", "objects", "overlay", "heatmap", "html")  # They need objects.
# Voices are foreground, so the other outputs are silent.
SOUND_OUTPUTS = ("clean", "restored", "clips", "overlay")
# These are known without separating the frames in which nothing stirs.
SCREENED_OUTPUTS = ("events", "clips", "heatmap", "plate", "html")
NO_VIDEO_OUTPUTS = ("plate", "arrays", "panorama", "events", "objects", "heatmap", "html")
FORMATS = ("mp4", "mkv", "png", "tiff")
SUBTRACTIONS = ("signed", "bright", "dark", "ratio")
# What a stream can write: arrays and TIFF stacks are readable only once they are finished, and
# the gain of `subtracted` is chosen from the whole clip.
LIVE_OUTPUTS = tuple(
    name for name in OUTPUTS if name not in ("subtracted", "restored", "arrays", "panorama", "html")
)
LIVE_FORMATS = ("mp4", "mkv", "png")
PROJECTIONS = ("robust", "least-squares")
# What `synth` can draw into a random scene.
SYNTH_TROUBLES = (
    "sky",
    "water",
    "sway",
    "shake",
    "clouds",
    "lamps",
    "beam",
    "sundial",
    "bands",
    "fog",
    "rain",
    "exposure",
    "jitter",
    "focus",
    "pan",
    "particles",
    "cells",
)

# The settings that each method reads. Giving it any other is an error.
SOLVER_SETTINGS: dict[str, frozenset[str]] = {
    "alm": frozenset({"lam", "tol", "max_iter"}),
    "rirpca": frozenset({"lam", "tol", "max_iter", "tau"}),
    "apg": frozenset({"lam", "tol", "max_iter"}),
    "ist": frozenset({"lam", "tol", "max_iter"}),
    "pca": frozenset({"rank"}),
    "irpca": frozenset({"lam", "tol", "max_iter"}),
    "mc": frozenset({"tol", "max_iter"}),
}
COMPLETING_SOLVERS = ("rirpca", "irpca", "mc")  # They take missing entries.
COMPLETING_METHODS = ("auto", "online", *COMPLETING_SOLVERS)
METHOD_SETTINGS: dict[str, frozenset[str]] = {
    "auto": frozenset({"rank", "lam", "tol", "max_iter"}),
    "online": frozenset({"rank", "lam", "tol", "max_iter"}),
    **SOLVER_SETTINGS,
}
ABSORBING_METHODS = ("auto", "online")
ONLINE_SETTINGS = ("refresh", "window", "projection")


def require_positive(name: str, value: float | None, *, whole: bool = False) -> None:
    """Raise unless `value` is None or a finite number above zero."""
    if value is None:
        return
    if not isinstance(value, Integral if whole else Real) or not 0 < value < math.inf:
        kind = "whole number" if whole else "number"
        raise OptionError(f"{name} must be a {kind} above 0, not {value!r}")


@dataclass(frozen=True)
class SolverOptions:
    """Settings of a solver. None leaves the choice to the method."""

    lam: float | None = None
    rank: int | None = None
    tol: float | None = None
    max_iter: int | None = None
    tau: float | None = None

    def __post_init__(self) -> None:
        require_positive("lambda", self.lam)
        require_positive("rank", self.rank, whole=True)
        require_positive("tol", self.tol)
        require_positive("max-iter", self.max_iter, whole=True)
        require_positive("tau", self.tau)

    def check(self, method: str, methods: dict[str, frozenset[str]]) -> None:
        """Raise unless `method` is among `methods` and reads every setting that was given."""
        if method not in methods:
            raise OptionError(f"unknown method {method!r}; choose from {', '.join(methods)}")
        for setting in (field.name for field in fields(self)):
            if getattr(self, setting) is not None and setting not in methods[method]:
                name = "lambda" if setting == "lam" else setting.replace("_", "-")
                takers = ", ".join(other for other in methods if setting in methods[other])
                remedy = f"it applies to {takers}" if takers else "leave it out"
                raise OptionError(f"{name} does not apply to method {method}; {remedy}")


def stopping_rule(method: str, options: SolverOptions) -> tuple[float, int]:
    """Return the tolerance and the iteration cap: those given, or else the solver's own."""
    tol, max_iter = SLOW_STOPPING_RULES.get(method, (DEFAULT_TOL, DEFAULT_MAX_ITER))
    return options.tol or tol, options.max_iter or max_iter


@dataclass(frozen=True)
class SeparationOptions:
    """How frames are split into background and foreground."""

    method: str = "auto"
    solver: SolverOptions = SolverOptions()
    sensitivity: float = DEFAULT_SENSITIVITY
    max_memory: int | None = None  # Bytes; None is half of the memory available.
    refresh: int | None = None  # Frames; None is DEFAULT_REFRESH.
    window: int | None = None  # Frames; None is DEFAULT_WINDOW.
    projection: str | None = None  # None is the first of PROJECTIONS.
    scenes: int | None = None  # None finds out how many there are.
    absorb: float | None = None  # Seconds for which a thing lies still before it is background.

    def __post_init__(self) -> None:
        self.solver.check(self.method, METHOD_SETTINGS)
        require_positive("sensitivity", self.sensitivity)
        require_positive("max-memory", self.max_memory, whole=True)
        require_positive("refresh", self.refresh, whole=True)
        require_positive("window", self.window, whole=True)
        if self.projection not in (None, *PROJECTIONS):
            choices = ", ".join(PROJECTIONS)
            raise OptionError(f"unknown projection {self.projection!r}; choose from {choices}")
        require_positive("scenes", self.scenes, whole=True)
        if self.scenes is not None and self.method != "auto":
            raise OptionError(f"scenes does not apply to method {self.method}; it applies to auto")
        if self.scenes is not None and self.scenes > MAX_SCENES:
            raise OptionError(f"scenes must be at most {MAX_SCENES}, not {self.scenes}")
        require_positive("absorb", self.absorb)
        if self.absorb is not None and self.method not in ABSORBING_METHODS:
            takers = ", ".join(ABSORBING_METHODS)
            raise OptionError(
                f"absorb does not apply to method {self.method}; it applies to {takers}"
            )
        for name in ONLINE_SETTINGS:
            if self.method != "online" and getattr(self, name) is not None:
                raise OptionError(
                    f"{name} does not apply to method {self.method}; it applies to online"
                )


@dataclass(frozen=True)
class ReadOptions:
    """Which part of an input is read, and in what form."""

    gray: bool = False
    start: float = 0.0  # Seconds.
    duration: float | None = None  # Seconds.
    scale: float = 1.0
    fps: float | None = None  # A clock for inputs that have none.
    channel: int | None = None  # Of a stack that has several, from 1.

    def __post_init__(self) -> None:
        if not isinstance(self.start, Real) or not 0 <= self.start < math.inf:
            raise OptionError(f"start must be 0 or more seconds, not {self.start!r}")
        require_positive("duration", self.duration)
        require_positive("scale", self.scale)
        if self.scale > 1:
            raise OptionError(f"scale must be at most 1 (0.5 is half size), not {self.scale!r}")
        require_positive("fps", self.fps)
        require_positive("channel", self.channel, whole=True)

    @property
    def whole(self) -> bool:
        return self.start == 0 and self.duration is None


@dataclass(frozen=True)
class References:
    """Files that hold what the user knows about the scene."""

    ignore: Path | None = None
    background: Path | None = None
    truth: Path | None = None
    missing: Path | None = None


@dataclass(frozen=True)
class MissingOptions:
    """Which pixels count as not observed, besides NaN and those in `References.missing`."""

    missing_value: float | None = None
    drop: float | None = None  # The share that is hidden at random.
    seed: int | None = None  # None is DEFAULT_SEED.

    def __post_init__(self) -> None:
        if self.drop is not None and not (isinstance(self.drop, Real) and 0 <= self.drop < 1):
            raise OptionError(f"drop must be a share from 0 to below 1, not {self.drop!r}")
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise OptionError(f"seed must be a whole number from 0 up, not {self.seed!r}")
        if self.seed is not None and self.drop is None:
            raise OptionError("seed applies only to dropped pixels; add --drop")


def cannot_complete(method: str, methods: tuple[str, ...] = COMPLETING_METHODS) -> str:
    return f"method {method} cannot take missing values; choose from {', '.join(methods)}"


@dataclass(frozen=True)
class OutputOptions:
    """What a result folder holds."""

    write: tuple[str, ...] = DEFAULT_OUTPUTS
    format: str = FORMATS[0]
    mute: bool = False
    subtraction: str | None = None  # None is the first of SUBTRACTIONS.

    def __post_init__(self) -> None:
        for name in self.write:
            if name not in OUTPUTS:
                raise OptionError(f"unknown output {name!r}; choose from {', '.join(OUTPUTS)}")
        if self.format not in FORMATS:
            raise OptionError(f"unknown format {self.format!r}; choose from {', '.join(FORMATS)}")
        if self.subtraction not in (None, *SUBTRACTIONS):
            choices = ", ".join(SUBTRACTIONS)
            raise OptionError(f"unknown subtraction {self.subtraction!r}; choose from {choices}")
        if self.subtraction is not None and "subtracted" not in self.write:
            raise OptionError(
                "subtraction applies only to the output subtracted; add it to --write"
            )

    @property
    def tracks(self) -> bool:
        return any(name in TRACKED_OUTPUTS for name in self.write)

    @property
    def only_events(self) -> bool:
        """Whether quiet frames may be passed over. A plate or a page alone is of the separation."""
        names = set(self.write)
        return names <= set(SCREENED_OUTPUTS) and not names <= {"plate", "html"}

    @property
    def unrounded(self) -> bool:
        """Whether an output holds real numbers that are made from the background."""
        return "arrays" in self.write or ("subtracted" in self.write and self.format == "tiff")

    def has_sound(self, name: str) -> bool:
        return name in SOUND_OUTPUTS and not self.mute

    @property
    def needs_rgb(self) -> bool:
        """YUV planes share colour among four pixels, and so does an MP4.

        In the other outputs the foreground must end exactly where its mask does.
        """
        return (self.format != "mp4" and not self.only_events) or "arrays" in self.write


@dataclass(frozen=True)
class Zone:
    """A named part of the input's frame: a box as x, y, width, height, or a polygon's corners."""

    name: str
    numbers: tuple[float, ...]

    def __post_init__(self) -> None:
        name, numbers = self.name, self.numbers
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise OptionError(f"a zone's name must be one line of text, not {name!r}")
        if ZONE_SEPARATOR in name:
            raise OptionError(f"zone {name} has a {ZONE_SEPARATOR!r} in its name; leave that out")
        finite = all(isinstance(each, Real) and math.isfinite(each) for each in numbers)
        if not finite or len(numbers) < 4 or len(numbers) % 2:
            raise OptionError(f"zone {name} needs X,Y,W,H, or the X,Y of three or more corners")
        (x0, y0), *others = self.corners
        spans = any(
            (a - x0) * (d - y0) != (b - y0) * (c - x0) for (a, b), (c, d) in pairwise(others)
        )
        if not spans or (len(numbers) == 4 and min(numbers[2:]) <= 0):
            raise OptionError(f"zone {name} has no area; give X,Y,W,H, or corners not in a line")

    def __str__(self) -> str:
        return f"{self.name}={','.join(f'{each:.15g}' for each in self.numbers)}"

    @property
    def corners(self) -> list[tuple[float, float]]:
        if len(self.numbers) > 4:
            return list(zip(self.numbers[::2], self.numbers[1::2], strict=True))
        x, y, width, height = self.numbers
        return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


@dataclass(frozen=True)
class EventOptions:
    """What counts as an object and as an event. None is the default."""

    min_size: float | None = None  # Pixels of area, in the input.
    min_duration: float | None = None  # Seconds, like the next two.
    gap: float | None = None
    padding: float | None = None
    zones: tuple[Zone, ...] = ()

    def __post_init__(self) -> None:
        for name in ("min_size", "min_duration", "gap", "padding"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise OptionError(f"{name.replace('_', '-')} must be 0 or more, not {value!r}")
        names = [zone.name for zone in self.zones]
        for name in names:
            if names.count(name) > 1:
                raise OptionError(f"two zones are named {name}; give each a name of its own")

    @property
    def least_area(self) -> float:
        return DEFAULT_MIN_SIZE if self.min_size is None else self.min_size

    @property
    def least_duration(self) -> float:
        return DEFAULT_MIN_DURATION if self.min_duration is None else self.min_duration

    @property
    def gap_seconds(self) -> float:
        return DEFAULT_GAP if self.gap is None else self.gap

    @property
    def padding_seconds(self) -> float:
        return DEFAULT_PADDING if self.padding is None else self.padding


@dataclass(frozen=True)
class Settings:
    """Everything that decides what an input's result is."""

    reading: ReadOptions = ReadOptions()
    separation: SeparationOptions = SeparationOptions()
    references: References = References()
    output: OutputOptions = OutputOptions()
    missing: MissingOptions = MissingOptions()
    events: EventOptions = EventOptions()

    def __post_init__(self) -> None:
        if self.marks_missing and self.separation.method not in COMPLETING_METHODS:
            raise OptionError(cannot_complete(self.separation.method))
        if self.events.padding is not None and "clips" not in self.output.write:
            raise OptionError("padding applies only to clips; add clips to --write")
        no_video = set(self.output.write) <= set(NO_VIDEO_OUTPUTS) and not self.marks_missing
        if self.output.mute and no_video:
            raise OptionError("mute applies only to videos, and none is written; leave it out")

    @property
    def marks_missing(self) -> bool:
        return self.references.missing is not None or self.missing != MissingOptions()


@dataclass(frozen=True)
class StreamOptions:
    """Where a live recording goes, and how it is watched."""

    folder: Path = DEFAULT_FOLDER
    segment: float | None = None  # Seconds in each set of files; None is one set.
    preview: bool = False
    port: int | None = None  # Of the preview; None is any that is free.
    camera: tuple[tuple[str, str], ...] = ()  # Names and values for the camera's driver.
    insecure: bool = False  # Accept a certificate that cannot be verified.
    on_event: str | None = None  # A command line.

    def __post_init__(self) -> None:
        require_positive("segment", self.segment)
        if self.on_event is not None and not self.on_event.strip():
            raise OptionError("on-event is empty; give a command, or leave it out")
        if self.port is not None and not self.preview:
            raise OptionError("port applies only to the preview; add --preview")
        if self.port is not None and not 0 < self.port < 2**16:
            raise OptionError(f"port must be between 1 and {2**16 - 1}, not {self.port}")


@dataclass(frozen=True)
class BatchOptions:
    """How inputs are found, and where their jobs run."""

    folder: Path = DEFAULT_FOLDER
    recursive: bool = False
    overwrite: bool = False
    jobs: int | None = None  # None is one at a time, on all cores.
    scheduler: str | None = None

    def __post_init__(self) -> None:
        require_positive("jobs", self.jobs, whole=True)
        if self.jobs is not None and self.scheduler is not None:
            raise OptionError("jobs does not apply with a scheduler, whose workers set the pace")
