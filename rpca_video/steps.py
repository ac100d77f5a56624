"""A separation method's input (`Task`), its output for a frame (`Step`), and its `Summary`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rpca_video.frames import Clip, Frame, Mask, Pixels, Progress, no_progress
from rpca_video.solvers.problem import Decomposition


@dataclass(frozen=True)
class Task:
    """A clip to separate, with what the user knows about it."""

    clip: Clip
    ignore: Mask | None = None  # (height, width); never foreground.
    empty_scene: Clip | None = None  # One or more frames, in the clip's layout.
    unrounded: bool = False  # Give backgrounds as float32, not in the clip's data type.
    incomplete: bool = False  # Frames may have missing pixels; the layout is then not "yuv420".
    live: bool = False  # The clip can be read only once, and no frame may wait for a refresh.
    progress: Progress = no_progress  # Of long work that yields no frames.
    wanted: Callable[[Frame], bool] | None = None  # A frame that this refuses needs no step.


class Object(NamedTuple):
    """An object in one frame: a row of objects.csv. Frames, times and places are the input's."""

    frame: int  # From 1.
    time: float
    id: int
    x: float  # Of the centroid. The top left pixel's middle is 0, 0.
    y: float
    area: int
    left: int
    top: int
    width: int
    height: int
    zone: str  # The names of those that hold the centroid, joined by semicolons.


@dataclass(frozen=True)
class Step:
    """One separated frame. The arrays are the receiver's to keep, but not to write to."""

    frame: Frame
    background: Pixels  # In the clip's layout.
    mask: Mask  # (height, width)
    restored: Pixels | None = None  # The frame with its missing pixels filled, in the same layout.
    scene: int = 1
    held: bool = False  # Nothing stirred, so it has the pixels and the result of the step before.
    objects: Sequence[Object] = ()  # Filled by the pipeline, if objects are followed.

    @property
    def picture(self) -> Pixels:
        """The whole frame, as far as it is known."""
        return self.frame.pixels if self.restored is None else self.restored


class SceneSegment(NamedTuple):
    """Frames `start` up to, not including, `stop` show one scene. Scenes count from 1."""

    scene: int
    start: int
    stop: int
    time: float  # Seconds, of the first frame.


@dataclass(frozen=True)
class SolverStats:
    """The worst of each figure among a clip's decompositions."""

    rank: int = 0
    iterations: int = 0
    converged: bool = True
    residual: float = 0.0
    # Of the decomposition that took the most iterations.
    history: Sequence[float] = ()
    singular_values: Sequence[float] = ()

    def including(self, parts: Decomposition, rank: int | None = None) -> SolverStats:
        """`rank` is that of the model made from `parts`, if it is another."""
        longest = parts.iterations >= self.iterations
        return SolverStats(
            max(self.rank, rank or parts.rank),
            max(self.iterations, parts.iterations),
            self.converged and parts.converged,
            max(self.residual, parts.residual),
            parts.history if longest else self.history,
            parts.singular_values.tolist() if longest else self.singular_values,
        )

    @property
    def warnings(self) -> list[str]:
        if self.converged:
            return []
        return [
            f"the solver did not converge in {self.iterations} iterations"
            f" (residual {self.residual:.1e}); raise --max-iter"
        ]


@dataclass(frozen=True)
class Summary:
    """What a method found in the frames that it has separated."""

    plate: Pixels  # The empty scene, in the clip's layout and data type.
    solver: SolverStats
    warnings: Sequence[str] = ()
    scene_plates: Iterable[Pixels] = ()  # One for each scene, if there are several.
    refreshes: int = 0  # Of the online model,
    early_refreshes: int = 0  # and those of them that a sudden change set off.
    # All the background that a moving camera saw, in the clip's layout but for its size.
    # None if that is just the plate.
    panorama: Pixels | None = None
    scene_panoramas: Iterable[Pixels | None] = ()  # One for each of `scene_plates`, or none at all.
