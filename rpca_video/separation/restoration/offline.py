"""Missing pixels filled twice: for the method from the plate, then from all that it found."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from rpca_video.clip import Frame, Pixels
from rpca_video.compute.memory import default_memory
from rpca_video.compute.threads import map_ahead
from rpca_video.separation.colour import to_layout_type
from rpca_video.separation.lost_frames import bridge_lost_frames, is_lost
from rpca_video.separation.restoration import trust
from rpca_video.separation.restoration.filled import Separate, separate_filled
from rpca_video.separation.restoration.inpainting import Guide, first_guess, inpaint
from rpca_video.separation.restoration.plate import median_plate
from rpca_video.separation.sampling import frames_held, take_sample
from rpca_video.separation.step import Step, Task

# Bytes that the plate's sample is planned for. Its frames are all loaded, with their masks, so it
# gets less than the method's own sample.
PLATE_MEMORY = 750 * 2**20

Neighbourhood = tuple[Step | None, Step, Step | None]


def restore_offline(task: Task, separate: Separate, max_memory: int | None) -> Iterator[Step]:
    """Yield an incomplete clip's steps, restored, in memory that does not grow with its length."""
    layout = task.clip.layout

    def separate_roughly(shown: Task) -> Iterator[Step]:
        held = frames_held(layout, min(max_memory or default_memory(), PLATE_MEMORY))
        plate = median_plate(take_sample(shown.clip.frames(), held), layout)

        def fill(frame: Frame) -> Pixels:  # From no other frame, so that any can be had alone.
            if frame.missing is None:
                return frame.pixels
            guess = first_guess(frame.pixels, frame.missing, plate, layout)
            return inpaint(guess, frame.missing, [Guide(plate, trust.BACKGROUND)], layout)

        return separate_filled(shown, separate, fill)

    steps = bridge_lost_frames(task, separate_roughly)
    return map_ahead(partial(_refine, task), _neighbourhoods(steps))


def _neighbourhoods(steps: Iterable[Step]) -> Iterator[Neighbourhood]:
    before = step = None
    for after in chain(steps, [None]):
        if step is not None:
            yield before, step, after
        before, step = step, after


def _refine(task: Task, neighbourhood: Neighbourhood) -> Step:
    before, step, after = neighbourhood
    if step.frame.missing is None or is_lost(step.frame):
        return step
    guides = [Guide(step.background, trust.BACKGROUND)] + [
        Guide(each.picture, trust.NEIGHBOUR, each.frame.missing)
        for each in (before, after)
        if each is not None and not is_lost(each.frame)
    ]
    layout = task.clip.layout
    restored = inpaint(step.picture, step.frame.missing, guides, layout)
    return replace(step, restored=restored if task.unrounded else to_layout_type(restored, layout))
