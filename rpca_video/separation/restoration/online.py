"""Missing pixels filled from a frame's own pixels and from earlier frames only."""

from __future__ import annotations

from collections.abc import Iterator

from rpca_video.clip import Layout, Mask, Pixels
from rpca_video.separation.lost_frames import bridge_lost_frames
from rpca_video.separation.restoration import trust
from rpca_video.separation.restoration.filled import Separate, separate_filled
from rpca_video.separation.restoration.inpainting import Guide, first_guess, inpaint
from rpca_video.separation.restoration.plate import RunningPlate
from rpca_video.separation.step import Step, Task

ROUNDS = 2  # The second judges the guides by a better guess. A third gains next to nothing.


class Restorer:
    """Fills frames in their order. Until one has missing pixels, it only remembers the last."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._plate: RunningPlate | None = None
        self._last: Guide | None = None

    def restore(self, pixels: Pixels, missing: Mask | None) -> Pixels:
        """Return the whole frame: `pixels` itself if nothing is missing, or else float32."""
        if missing is not None:
            if self._plate is None:
                self._plate = RunningPlate(self._layout)
                if self._last:
                    self._plate.add(self._last.pixels, None)
            pixels = self._fill(pixels, missing, self._plate)
        if self._plate:
            self._plate.add(pixels, missing)
        self._last = Guide(pixels, trust.NEIGHBOUR, missing)
        return pixels

    def _fill(self, pixels: Pixels, missing: Mask, plate: RunningPlate) -> Pixels:
        guides = []
        if self._last:
            guides = [Guide(plate.pixels, trust.BACKGROUND, plate.unseen), self._last]
        restored = first_guess(pixels, missing, plate.pixels, self._layout)
        for _ in range(ROUNDS):
            restored = inpaint(restored, missing, guides, self._layout)
        return restored


def restore_online(task: Task, separate: Separate) -> Iterator[Step]:
    """Yield an incomplete clip's steps, restored. `separate` loads each frame once, in order."""
    restorer = Restorer(task.clip.layout)

    def separate_shown(shown: Task) -> Iterator[Step]:
        return separate_filled(
            shown, separate, lambda frame: restorer.restore(frame.pixels, frame.missing)
        )

    return bridge_lost_frames(task, separate_shown, hold=True)
