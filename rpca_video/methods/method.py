"""What the pipeline asks of a separation method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator

from rpca_video.compute.threads import serial_blas, serial_opencv
from rpca_video.options import SeparationOptions
from rpca_video.steps import Step, Summary, Task


class Method(ABC):
    """One separation of one clip."""

    def __init__(self, task: Task, options: SeparationOptions) -> None:
        self._task, self._options = task, options

    def steps(self) -> Generator[Step]:
        """Yield one step for each frame, in order."""
        with serial_blas(), serial_opencv():
            yield from self._separate()

    @abstractmethod
    def summary(self) -> Summary:
        """Return what was found, once a step has been taken."""

    @abstractmethod
    def least_memory(self) -> int:
        """Return the bytes that the method cannot do without."""

    @abstractmethod
    def _separate(self) -> Iterator[Step]: ...
