"""What every separation method takes besides the clip, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rpca_video.clip import Clip, Frame, Mask, Pixels
from rpca_video.progress import Progress, no_progress
from rpca_video.solvers.result import Decomposition


@dataclass(frozen=True)
class Task:
    """A clip to separate, with what the user knows about it."""

    clip: Clip
    ignore: Mask | None = None  # (height, width); never foreground.
    empty_scene: Clip | None = None  # One or more frames, in the clip's layout.
    unrounded: bool = False  # Give backgrounds as float32, not in the clip's data type.
    incomplete: bool = False  # Frames may have missing pixels; the layout is then not "yuv420".
    progress: Progress = no_progress  # Of long work that yields no frames.


@dataclass(frozen=True)
class Step:
    """One separated frame. The arrays are the receiver's to keep, but not to write to."""

    frame: Frame
    background: Pixels  # In the clip's layout.
    mask: Mask  # (height, width)
    restored: Pixels | None = None  # The frame with its missing pixels filled, in the same layout.
    scene: int = 1

    @property
    def picture(self) -> Pixels:
        """The whole frame, as far as it is known."""
        return self.frame.pixels if self.restored is None else self.restored


class Stay(NamedTuple):
    """Frames `start` up to, not including, `stop` show one scene. Scenes count from 1."""

    scene: int
    start: int
    stop: int
    time: float  # Seconds, of the first frame.


@dataclass
class Summary:
    """What a method found; complete once its last step has been taken."""

    rank: int = 0
    iterations: int = 0
    converged: bool = True
    residual: float = 0.0
    plate: Pixels | None = None  # In the clip's layout and data type.
    warnings: list[str] = field(default_factory=list)
    plates: Iterable[Pixels] = ()  # One for each scene, if there are several.
    # Of the decomposition that took the most iterations.
    history: Sequence[float] = ()
    singular_values: Sequence[float] = ()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def add(self, parts: Decomposition, rank: int | None = None) -> None:
        """Count in one of the clip's decompositions; the summary keeps the worst of each figure."""
        if self.converged and not parts.converged:
            self.warnings.append(
                f"the solver did not converge in {parts.iterations} iterations"
                f" (residual {parts.residual:.1e}); raise --max-iter"
            )
        if parts.iterations >= self.iterations:
            self.history, self.singular_values = parts.history, parts.singular_values.tolist()
        self.rank = max(self.rank, rank or parts.rank)
        self.iterations = max(self.iterations, parts.iterations)
        self.converged &= parts.converged
        self.residual = max(self.residual, parts.residual)
