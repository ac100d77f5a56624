"""Opening a clip with all that the user gave for it, and checking what needs no long work."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from rpca_video.errors import InputError, explain
from rpca_video.evaluation.scorers import TruthScorer
from rpca_video.frames import Clip, ClipView, Frame
from rpca_video.methods.screening import Screen
from rpca_video.missing.accounting import MissingPixels, has_missing_pixels
from rpca_video.missing.masks import open_missing_masks
from rpca_video.missing.observation import IncompleteClip
from rpca_video.objects.analysis import Origin
from rpca_video.objects.zones import check_inside
from rpca_video.options import COMPLETING_METHODS, ReadOptions, Settings, cannot_complete
from rpca_video.references.masks import read_region
from rpca_video.references.matching import ClipSize, Size, frame_range, open_empty_scene
from rpca_video.steps import Task
from rpca_video.video import Source, array_source, open_source
from rpca_video.video.paths import frames_path
from rpca_video.video.readers.packets import is_video_file
from rpca_video.video.readers.reader import Request
from rpca_video.video.readers.skipping import SkippingReader
from rpca_video.video.source import RgbFrame

FEWEST_FRAMES = 2  # With one frame, nothing tells what stays from what moves.

Given = Path | ArrayLike | None


class Inputs(NamedTuple):
    """What is to be separated, as files or arrays."""

    clip: Path | ArrayLike
    ignore: Given
    background: Given
    missing: Given = None  # A file marks the missing pixels, an array the observed ones.


@dataclass(frozen=True)
class OpenedClip:
    path: str | None  # As the user named it; None for an array.
    source: Source  # In the layout of the outputs.
    task: Task
    size: Size  # Of the input, before any scaling.
    missing: MissingPixels | None = None
    truth: TruthScorer | None = None
    rgb: Clip | None = None  # The source's frames, if they are RGB and the task's are planes.
    screen: Screen | None = None  # That the task's clip is read through.

    @property
    def name(self) -> str:
        return self.path or "the array"

    @property
    def origin(self) -> Origin:
        source = self.source
        period = float(1 / source.frame_rate)
        return Origin(source.first_number, float(source.first_time), period, *self.size)


def open_inputs(inputs: Inputs, settings: Settings) -> OpenedClip:
    try:
        return _open(inputs, settings)
    except OSError as error:
        raise InputError(str(explain(error))) from error


def open_live(
    name: str, source: Source, frames: Callable[[], Iterator[Frame]], settings: Settings
) -> OpenedClip:
    """`frames` starts the only reading of the source."""
    waiting: deque[Frame] = deque()

    def planar_frames() -> Iterator[Frame]:
        for frame in frames():
            if isinstance(frame, RgbFrame):
                waiting.append(frame)
                frame = frame.planar
            yield frame

    def rgb_frames() -> Iterator[Frame]:
        while waiting:
            yield waiting.popleft()

    planar, references = source.planar, settings.references
    clip_size = ClipSize(name, Size.of(source.layout), settings.reading.scale)
    clip = ClipView(planar, planar_frames)
    task = make_task(clip, planar, clip_size, references.ignore, references.background)
    rgb = None if source is planar else ClipView(source, rgb_frames)
    scale = settings.reading.scale
    slack = 0 if scale == 1 else 0.5  # A scaled size was rounded.
    check_inside(settings.events.zones, *((side + slack) / scale for side in clip_size.size))
    size = Size(*(round(side / scale) for side in clip_size.size))
    return OpenedClip(name, source, replace(task, live=True), size, rgb=rgb)


def make_task(
    clip: Clip, source: Source, clip_size: ClipSize, ignore: Given, background: Given
) -> Task:
    """Read the user's ignore mask and empty scene, for a clip of the source's frames."""
    return Task(
        clip,
        None if ignore is None else read_region(ignore, clip_size),
        None if background is None else open_empty_scene(background, clip_size, source),
    )


def _open(inputs: Inputs, settings: Settings) -> OpenedClip:
    reading, output, truth = settings.reading, settings.output, settings.references.truth
    path = str(inputs.clip) if isinstance(inputs.clip, Path) else None
    name = path or "the array"
    marked = settings.marks_missing or inputs.missing is not None
    # Planes share colour among four pixels, of which only some may be missing.
    source = _open_source(inputs.clip, reading, planar=not marked)
    with closing(source.frames()) as frames:
        if len(list(islice(frames, FEWEST_FRAMES))) < FEWEST_FRAMES:
            what = "has only 1 frame" if reading.whole else "has only 1 frame in that part"
            raise InputError(f"{name}: {what}; give at least {FEWEST_FRAMES}")

    unscaled = source
    if reading.scale != 1:
        unscaled = _open_source(inputs.clip, replace(reading, scale=1.0), planar=False)
    size = Size.of(unscaled.layout)
    check_inside(settings.events.zones, *size)

    clip_size, missing = ClipSize(name, Size.of(source.layout), reading.scale), None
    if marked or source.stored_dtype.kind == "f":
        missing = _find_missing(inputs, settings, source, unscaled, clip_size, marked=marked)
    screened, reader = _may_screen(settings, source) and missing is None, None
    if (
        screened
        and isinstance(inputs.clip, Path)
        and is_video_file(inputs.clip)
        and not reading.fps
    ):
        reader = SkippingReader(inputs.clip, Request(reading.gray, reading.scale, planar=True))
        source = Source(inputs.clip, reader, start=reading.start, duration=reading.duration)
    clip = missing.clip if missing else source
    task = make_task(clip, source, clip_size, inputs.ignore, inputs.background)
    task = replace(task, unrounded=output.unrounded, incomplete=missing is not None)
    source = source.in_rgb() if output.needs_rgb else source
    scorer = TruthScorer(truth, source, clip_size, reading) if truth else None
    rgb = None if source is source.planar else source
    screen = None
    if screened:
        least, sensitivity = settings.events.least_duration, settings.separation.sensitivity
        screen = Screen(task, source, reader, least, sensitivity)
    return OpenedClip(
        path, source, screen.task if screen else task, size, missing, scorer, rgb, screen
    )


def _may_screen(settings: Settings, source: Source) -> bool:
    """What is absorbed changes while nothing stirs, and measurements have no known levels."""
    separation = settings.separation
    plain = separation.method == "auto" and not (separation.absorb or source.layout.measured)
    return plain and settings.output.only_events and settings.references.truth is None


def _find_missing(
    inputs: Inputs,
    settings: Settings,
    source: Source,
    unscaled: Source,
    clip_size: ClipSize,
    *,
    marked: bool,
) -> MissingPixels | None:
    reading, method, masks = settings.reading, settings.separation.method, None
    if inputs.missing is not None:
        masks = open_missing_masks(
            inputs.missing, clip_size, lambda: frame_range(source, clip_size, reading)
        )
    clip = IncompleteClip(clip_size.clip, source, unscaled, masks, settings.missing)
    if method not in COMPLETING_METHODS:
        if has_missing_pixels(clip):
            cause = "has NaN or unobserved pixels"
            raise InputError(f"{clip.name}: {cause}, and {cannot_complete(method)}")
        return None
    return MissingPixels(clip) if marked or has_missing_pixels(clip) else None


def _open_source(clip: Path | ArrayLike, reading: ReadOptions, *, planar: bool) -> Source:
    if isinstance(clip, Path):
        return open_source(frames_path(clip), planar=planar, **asdict(reading))
    return array_source(clip, **asdict(reading))
