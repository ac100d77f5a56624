"""The online method: fit each frame to the model at hand, and renew the model on the side."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from rpca_video.clip import FLOAT32, Layout, Mask, Pixels
from rpca_video.compute.threads import BackgroundCall
from rpca_video.options import DEFAULT_REFRESH, DEFAULT_WINDOW, SeparationOptions
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.model.backdrop import Backdrop, Wishes
from rpca_video.separation.model.canvas import Canvas, View, spread
from rpca_video.separation.model.fitting import MIN_PICTURE_PIXELS, Fit, Model
from rpca_video.separation.model.ghosts import find_ghosts, without_ghosts
from rpca_video.separation.model.grid import Grid, Image, square
from rpca_video.separation.model.learning import learn
from rpca_video.separation.model.projection import learn_projection
from rpca_video.separation.model.visibility import MARGIN
from rpca_video.separation.normalisation import RangeNormaliser
from rpca_video.separation.online.upsets import Lookout
from rpca_video.separation.online.window import Sample, Window
from rpca_video.separation.sampling import empty_frames
from rpca_video.separation.step import Step, Summary, Task
from rpca_video.solvers import Decomposition

GRID_PIXELS = 100_000  # 1080p becomes 320 x 180, which a core separates in about a millisecond.
MIN_GRID_PIXELS = 5000  # However little memory there is.
BYTES_PER_GRID_PIXEL = 1500  # The window, and a refresh's copy of it with its work space.
SAMPLES, VECTOR_SAMPLES = 32, 200  # In the window. Vectors are cheap, and PCP needs many.
FIRST_REFRESH = 6  # Frames. From there the interval doubles up to the usual one.
DELAY = 0.75  # Of the interval: when a refresh takes effect, if results are to repeat.
GHOST_INTERVAL = 4  # Frames between looks for places that an object in the model has left.


class Tracker:
    """Separates frames one at a time. It keeps some of them, so their buffers are not reused."""

    def __init__(
        self,
        layout: Layout,
        options: SeparationOptions,
        wishes: Wishes,
        summary: Summary,
        *,
        live: bool = False,
        empty: Sequence[Pixels] = (),
    ) -> None:
        """With `live`, a refresh takes effect when it is ready, not at a fixed frame."""
        self._grid = Grid(layout, _grid_pixels(options.max_memory))
        self._options, self._wishes, self._summary, self._live = options, wishes, summary, live
        self._tiny = math.prod(self._grid.shape) < MIN_PICTURE_PIXELS
        self._projects = self._tiny or options.projection == "least-squares"
        self._interval = options.refresh or DEFAULT_REFRESH
        self._layout, self._empty_scene = layout, empty
        self._normaliser: RangeNormaliser | None = None
        self._unconfirmed: Pixels | None = None  # The one frame that the range is known from.
        self._pending: BackgroundCall[tuple[Backdrop, Decomposition]] | None = None
        self._lookout = Lookout()
        self._due = self._number = self.refreshes = self.early_refreshes = 0

    def update(self, pixels: Pixels) -> tuple[Pixels, Mask]:
        """Return the frame's background and mask."""
        normaliser = self._follow_range(pixels)
        if normaliser.is_blank(pixels):
            background = pixels.astype(FLOAT32 if self._wishes.unrounded else pixels.dtype)
            return background, np.zeros(pixels.shape[:2], bool)
        return normaliser.restore(pixels, *self._separate(normaliser.normalise(pixels)))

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
        self._normaliser = RangeNormaliser(self._layout, [pixels])
        self._unconfirmed = pixels if self._layout.measured else None
        if first is None or not self._normaliser.explains(first):
            first = pixels
        else:
            self._normaliser = RangeNormaliser(self._layout, [first, pixels])
            self._unconfirmed = None
            self._number -= 1
        self._grid = Grid(self._normaliser.layout, _grid_pixels(self._options.max_memory))
        *self._empty, start = (
            Sample(self._number, self._grid.reduce(each), each)
            for each in map(self._normaliser.normalise, [*self._empty_scene, first])
        )
        self._start(self._empty[0] if self._empty else start, None)
        if first is not pixels:
            self._separate(self._normaliser.normalise(first))
        return self._normaliser

    def _separate(self, pixels: Pixels) -> tuple[Pixels, Mask]:
        image = self._grid.reduce(pixels)
        if self._pending and (self._pending.done() if self._live else self._number >= self._due):
            self._backdrop, parts = self._pending.result()
            self._summary.add(parts, self._backdrop.model.subspace.rank)
            self._pending, self.refreshes = None, self.refreshes + 1
            self._ghostly = True

        fit, small = self._fit(image)
        background, mask = self._backdrop.enlarge(pixels, fit, small, self._wishes)
        self._number += 1
        if not self._projects:  # The paper's method only refreshes on schedule.
            self._lookout.watch(image, fit, small)
        objects = self._lookout.new_view()
        if objects is not None:
            self._start_over(pixels, background, objects)
        else:
            self._plan(image, pixels)
        return background, mask

    def plate(self) -> Pixels:
        """Return the empty scene as it is known now, once there has been a frame."""
        assert self._normaliser is not None
        return self._normaliser.restore_plate(self._backdrop.plate())

    def close(self) -> None:
        """Drop a refresh that is under way; its thread ends with it."""
        self._pending = None

    def _fit(self, image: Image) -> tuple[Fit, Pixels]:
        model = self._backdrop.model
        fit = model.fit(image)
        small = model.mask(image, fit, self._wishes.sensitivity)
        if not (self._projects or self._empty) and (
            self._ghostly or self._number % GHOST_INTERVAL == 0
        ):
            self._ghostly = False
            ghosts = find_ghosts(image, fit, small)
            if ghosts is not None:
                model = without_ghosts(model, image, fit, ghosts)
                self._backdrop = replace(self._backdrop, model=model)
                fit, small = model.fit(image), small & ~ghosts
        return fit, small

    def _start(self, first: Sample, earlier: Model | None) -> None:
        """Take one picture as the background, until there are enough to learn from."""
        assert first.pixels is not None
        model = Model.from_picture(first.image, earlier)
        self._backdrop = Backdrop(model, Canvas(self._grid, first.pixels))
        length = self._options.window or DEFAULT_WINDOW
        self._window = Window(length, VECTOR_SAMPLES if self._tiny else SAMPLES)
        self._lookout, self._ghostly, self._pending = Lookout(), False, None
        self._began, self._next = self._number, self._number + min(FIRST_REFRESH, self._interval)

    def _start_over(self, pixels: Pixels, background: Pixels, objects: Pixels) -> None:
        """Forget the old view, except for what it shows behind the objects that are there."""
        covered = spread(self._grid, cv2.dilate(objects, square(MARGIN)))
        scene = np.where(covered, to_layout_type(background, self._grid.layout), pixels)
        first = Sample(self._number - 1, self._grid.reduce(scene), scene)
        self._empty, self._empty_scene = [], ()
        self._start(first, self._backdrop.model)
        self._window.offer(first.number, first.image, scene)
        self.early_refreshes += 1

    def _plan(self, image: Image, pixels: Pixels) -> None:
        """Offer the frame to the window, and start a refresh if it is time for one."""
        early = self._pending is None and self._lookout.new_light()
        due = self._pending is None and (early or self._number >= self._next)
        self._window.offer(self._number - 1, image, pixels, insist=due)
        if due and len(self._window.samples) > 1:
            interval = min(self._number - self._began, self._interval)
            self._next = self._number + interval
            self._due = self._number + int(DELAY * (FIRST_REFRESH if early else interval))
            self.early_refreshes += early
            samples = self._window.samples + self._empty
            learn_anew = _project if self._projects else partial(_learn, empty=len(self._empty))
            self._pending = BackgroundCall(
                partial(learn_anew, samples, self._options, self._backdrop.canvas)
            )


def _learn(
    samples: list[Sample], options: SeparationOptions, earlier: Canvas, empty: int
) -> tuple[Backdrop, Decomposition]:
    lesson = learn(np.array([sample.image for sample in samples]), options.solver, empty)
    seen = zip(samples, lesson.motions, lesson.visible, strict=True)
    views = [View(s.pixels, motion, visible) for s, motion, visible in seen if s.pixels is not None]
    canvas = Canvas.from_views(earlier.grid, lesson.model.subspace.mean, views, earlier)
    return Backdrop(lesson.model, canvas), lesson.parts


def _project(
    samples: list[Sample], options: SeparationOptions, earlier: Canvas
) -> tuple[Backdrop, Decomposition]:
    images = np.array([sample.image for sample in samples])
    model, parts = learn_projection(images, options.solver, options.projection != "least-squares")
    return Backdrop(model, earlier), parts


def least_online_memory(layout: Layout) -> int:
    return min(layout.width * layout.height, MIN_GRID_PIXELS) * BYTES_PER_GRID_PIXEL


def _grid_pixels(max_memory: int | None) -> int:
    affordable = max_memory // BYTES_PER_GRID_PIXEL if max_memory else GRID_PIXELS
    return min(max(affordable, MIN_GRID_PIXELS), GRID_PIXELS)


def separate_online(task: Task, options: SeparationOptions, summary: Summary) -> Iterator[Step]:
    """Yield the clip's steps in one pass, each from its own frame and earlier ones."""
    wishes = Wishes(options.sensitivity, task.ignore, task.unrounded)
    empty = empty_frames(task.empty_scene)
    with closing(Tracker(task.clip.layout, options, wishes, summary, empty=empty)) as tracker:
        for frame in task.clip.frames():
            yield Step(frame, *tracker.update(frame.pixels))
        summary.plate = tracker.plate()
