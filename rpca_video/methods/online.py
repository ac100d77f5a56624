"""The online method: fit each frame to the model at hand, and refresh the model on the side."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from rpca_video.background.camera import SHAKE
from rpca_video.background.grid import MIN_PICTURE_PIXELS, Grid, Image, repeats, square
from rpca_video.background.learning import MARGIN, prepare
from rpca_video.background.model import Fit, find_ghosts, without_ghosts
from rpca_video.background.motion import IDENTITY, displacement
from rpca_video.background.normalisation import RangeNormaliser
from rpca_video.background.projection import learn_projection
from rpca_video.background.registration import Canvas
from rpca_video.background.upsampling import Upsampler, upsample_weights
from rpca_video.compute.limits import reuse_freed_memory
from rpca_video.compute.threads import BackgroundCall
from rpca_video.foreground.regions import Regions
from rpca_video.foreground.statistics import ForegroundStats
from rpca_video.foreground.tracks import RegionTracker
from rpca_video.frames import FLOAT32, Frame, Mask, Pixels
from rpca_video.methods.history import DISPLACED, SETTLING, ChangeDetector, Sample, Window
from rpca_video.methods.method import Method
from rpca_video.methods.model import MaskOptions, SceneModel, learn_scene
from rpca_video.methods.sampling import empty_frames
from rpca_video.missing.lost_frames import bridge_lost_frames
from rpca_video.missing.restoration import OnlineRestorer
from rpca_video.options import DEFAULT_REFRESH, DEFAULT_WINDOW, SeparationOptions
from rpca_video.solvers import Decomposition
from rpca_video.steps import SolverStats, Step, Summary, Task

GRID_PIXELS = 100_000  # 1080p becomes 320 x 180.
MIN_GRID_PIXELS = 5000  # However little memory there is.
BYTES_PER_GRID_PIXEL = 1500  # The window, and a refresh's copy of it with its work space.
SAMPLES, VECTOR_SAMPLES = 32, 200  # In the window. Vectors are cheap, and PCP needs many.
FIRST_REFRESH = 6  # Frames. From there the interval doubles up to the usual one.
ROUNDS = 1  # Of the mask and the background in a refresh.
DELAY = 0.75  # Of the interval: when a refresh takes effect, if results are to repeat.
GHOST_INTERVAL = 4  # Frames between looks for places that an object in the model has left.


class OnlineMethod(Method):
    """Reads the clip once, and answers each frame from itself and earlier ones."""

    def summary(self) -> Summary:
        return self._model.summary()

    def least_memory(self) -> int:
        layout = self._task.clip.layout
        return min(layout.width * layout.height, MIN_GRID_PIXELS) * BYTES_PER_GRID_PIXEL

    def _separate(self) -> Iterator[Step]:
        def separate(task: Task) -> Iterator[Step]:
            return map(self._model.update, task.clip.frames())

        self._model = OnlineModel(self._task, self._options)
        with closing(self._model):
            if self._task.incomplete:
                reuse_freed_memory()  # Filling makes many large, short-lived arrays.
                yield from bridge_lost_frames(self._task, separate, hold=True)
            else:
                yield from separate(self._task)


class OnlineModel:
    """Separates frames one at a time. It keeps some of them, so their buffers are not reused."""

    def __init__(
        self, task: Task, options: SeparationOptions, grid_pixels: int = GRID_PIXELS
    ) -> None:
        """The task gives the frames' layout; its clip is neither read nor kept."""
        self.layout, self._options, self._live = task.clip.layout, options, task.live
        self._mask_options = MaskOptions(options.sensitivity, task.ignore, task.unrounded)
        affordable = (
            options.max_memory // BYTES_PER_GRID_PIXEL if options.max_memory else grid_pixels
        )
        self._grid_pixels = min(max(affordable, MIN_GRID_PIXELS), grid_pixels)
        self._grid = Grid(self.layout, self._grid_pixels)
        self._tiny = math.prod(self._grid.shape) < MIN_PICTURE_PIXELS
        self._projects = self._tiny or options.projection == "least-squares"
        self._interval = options.refresh or DEFAULT_REFRESH
        self._empty_scene: Sequence[Pixels] = empty_frames(task.empty_scene)
        self._restorer, self._solver = OnlineRestorer(self.layout), SolverStats()
        self._normaliser: RangeNormaliser | None = None
        self._scene: SceneModel
        self._pose: Pixels
        self._changes = ChangeDetector()
        self._last: tuple[Image, Fit, Pixels] | None = None  # For a frame that repeats it.
        self._unconfirmed: Pixels | None = None  # The one frame that the range is known from.
        self._pending: BackgroundCall[tuple[SceneModel, Decomposition]] | None = None
        self._due = self._number = self.refreshes = self._early_refreshes = 0

    def update(self, frame: Frame) -> Step:
        """Separate the next frame, of which at least one pixel is observed."""
        pixels = self._restorer.restore(frame.pixels, frame.missing)
        normaliser = self._follow_range(pixels)
        if normaliser.is_blank(pixels):
            background = pixels.astype(FLOAT32 if self._mask_options.unrounded else pixels.dtype)
            mask = np.zeros(pixels.shape[:2], bool)
        else:
            found = self._separate(normaliser.normalise(pixels))
            background, mask = normaliser.restore(pixels, *found)
        return Step(frame, background, mask, None if frame.missing is None else pixels)

    def summary(self) -> Summary:
        """Return what is known now, once there has been a frame."""
        assert self._normaliser is not None
        plate = self._normaliser.restore_plate(self._scene.plate())
        return Summary(
            plate, self._solver, refreshes=self.refreshes, early_refreshes=self._early_refreshes
        )

    def close(self) -> None:
        """Drop a refresh that is under way; its thread ends with it."""
        self._pending = None

    def _follow_range(self, pixels: Pixels) -> RangeNormaliser:
        """Start the model at the first frame, and again when its range proves to be wrong.

        A range needs two frames that differ, as one does not tell noise from texture.
        """
        current, first = self._normaliser, self._unconfirmed
        if current is not None:
            if first is not None and np.array_equal(first, pixels):
                return current
            if current.is_blank(pixels):
                return current
            if first is None and not current.is_outgrown_by(pixels):
                current.observe(pixels)
                return current
        self._normaliser = RangeNormaliser(self.layout, [pixels])
        self._unconfirmed = pixels if self.layout.measured else None
        if first is None or not self._normaliser.explains(first):
            first = pixels
        else:
            self._normaliser = RangeNormaliser(self.layout, [first, pixels])
            self._unconfirmed = None
            self._number -= 1
        self._grid = Grid(self._normaliser.layout, self._grid_pixels)
        *self._empty, start = (
            Sample(self._number, self._grid.reduce(each), each, IDENTITY)
            for each in map(self._normaliser.normalise, [*self._empty_scene, first])
        )
        self._start(self._empty[0] if self._empty else start)
        if first is not pixels:
            self._separate(self._normaliser.normalise(first))
        return self._normaliser

    def _separate(self, pixels: Pixels) -> tuple[Pixels, Mask]:
        image = self._grid.reduce(pixels)
        if self._last is not None and repeats(image, self._last[0]):
            return self._scene.upsample(pixels, *self._last[1:], self._mask_options)
        if self._pending and (self._pending.done() if self._live else self._number >= self._due):
            self._scene, parts = self._pending.result()
            self._solver = self._solver.including(parts, self._scene.background.subspace.rank)
            self._pending, self.refreshes = None, self.refreshes + 1
            self._may_have_ghosts, self._home = True, self._next_home

        fit, small = self._fit(image)
        self._last = None if self._tiny else (image, fit, small)
        background, mask = self._scene.upsample(pixels, fit, small, self._mask_options)
        self._number += 1
        # The paper's method only refreshes on schedule. A first model fits its own frame too well.
        if not self._projects and self._number > self._began + SETTLING:
            self._changes.watch(image, fit, small, self._scene.background.noise)
        objects = self._changes.new_view()
        if objects is not None:
            self._start_over(pixels, fit, objects)
        else:
            self._schedule_refresh(image, pixels)
        return background, mask

    def _fit(self, image: Image) -> tuple[Fit, Pixels]:
        last = self._pose @ np.linalg.inv(self._home)
        guess = last if displacement(last, self._grid.shape) > DISPLACED else None
        fit = self._scene.background.fit(image, guess)
        self._pose = self._home if fit.motion is None else fit.motion.homography @ self._home
        due = self._may_have_ghosts or self._number % GHOST_INTERVAL == 0
        if due and not (self._projects or self._empty):
            self._may_have_ghosts = False
            ghosts = find_ghosts(image, fit, self._scene.background.noise_of(fit))
            if ghosts is not None:
                mended = without_ghosts(self._scene.background, image, fit, ghosts)
                self._scene, fit = replace(self._scene, background=mended), mended.fit(image, guess)
        regions = Regions.of(self._scene.score(image, fit, self._options.sensitivity))
        self._tracker.add(regions.measures)
        return fit, regions.mask(self._tracker.shifts() * (not self._tiny))

    def _start(self, first: Sample) -> None:
        """Take one picture as the background, until there are enough to learn from."""
        assert first.pixels is not None
        self._scene = SceneModel.from_picture(self._grid, first.image, first.pixels)
        length = self._options.window or DEFAULT_WINDOW
        self._window = Window(length, VECTOR_SAMPLES if self._tiny else SAMPLES)
        self._changes, self._may_have_ghosts, self._pending = ChangeDetector(), False, None
        self._tracker = RegionTracker()
        # The camera's pose now, for the model's view, and for that of the refresh under way.
        self._pose = self._home = self._next_home = IDENTITY
        self._last = None
        self._began, self._next = self._number, self._number + min(FIRST_REFRESH, self._interval)

    def _start_over(self, pixels: Pixels, fit: Fit, objects: Pixels) -> None:
        """Forget the old view, except for what it shows behind the objects that are there."""
        covered = upsample_weights(self._grid, cv2.dilate(objects, square(MARGIN)))
        behind = self._scene.render(pixels, fit, pixels.dtype)
        scene = np.where(covered, behind, pixels)
        first = Sample(self._number - 1, self._grid.reduce(scene), scene, IDENTITY)
        self._empty, self._empty_scene = [], ()
        self._start(first)
        self._window.offer(first)
        self._early_refreshes += 1

    def _schedule_refresh(self, image: Image, pixels: Pixels) -> None:
        """Offer the frame to the window, and start a refresh if it is time for one."""
        panned = displacement(self._pose @ np.linalg.inv(self._home), self._grid.shape) > SHAKE
        panned &= self._number >= self._due + FIRST_REFRESH
        early = self._pending is None and (self._changes.new_illumination() or panned)
        due = self._pending is None and (early or self._number >= self._next)
        self._window.offer(Sample(self._number - 1, image, pixels, self._pose), insist=due)
        if due and len(self._window.samples) > 1:
            interval = min(self._number - self._began, self._interval)
            self._next = self._number + interval
            self._due = self._number + int(DELAY * (FIRST_REFRESH if early else interval))
            self._early_refreshes += early
            canvas = None if self._empty else self._window.canvas()
            self._next_home = self._pose if canvas else self._home
            samples = self._window.samples + self._empty
            learn = partial(_learn, empty=len(self._empty), canvas=canvas)
            earlier = None if canvas else self._scene.upsampler
            self._pending = BackgroundCall(
                partial(_project, samples, self._options, self._scene.upsampler)
                if self._projects
                else partial(learn, samples, self._options, self._grid, earlier)
            )


def _learn(
    samples: list[Sample],
    options: SeparationOptions,
    grid: Grid,
    earlier: Upsampler | None,
    empty: int,
    canvas: Canvas | None,
) -> tuple[SceneModel, Decomposition]:
    prepared = prepare([sample.image for sample in samples], empty, canvas)
    frames = [sample.pixels for sample in samples]
    model, result = learn_scene(
        grid, prepared, frames, options.solver, ROUNDS, earlier, options.sensitivity
    )
    assert result.decomposition is not None
    return model, result.decomposition


def _project(
    samples: list[Sample], options: SeparationOptions, earlier: Upsampler
) -> tuple[SceneModel, Decomposition]:
    images = np.array([sample.image for sample in samples])
    model, parts = learn_projection(images, options.solver, options.projection != "least-squares")
    stats = ForegroundStats.of(images, model.subspace.mean, [1.0] * len(images))
    return SceneModel(earlier.grid, model, stats.with_noise(model.noise[0]), earlier), parts
