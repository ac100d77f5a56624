"""Which frames show which scene, as reports say it."""

from __future__ import annotations

from collections.abc import Sequence

from rpca_video.report.document import Report
from rpca_video.separation.step import Stay, Step
from rpca_video.video import Source


def extend_stays(stays: list[Stay], step: Step) -> None:
    """Count in the clip's next frame."""
    index = step.frame.index
    if stays and stays[-1].scene == step.scene:
        stays[-1] = stays[-1]._replace(stop=index + 1)
    else:
        stays.append(Stay(step.scene, index, index + 1, float(step.frame.time)))


def describe_ranges(stays: Sequence[Stay], source: Source) -> list[Report]:
    """Frames count from 1, and a range includes its last. `source` has been read whole."""
    end = source.duration or float(stays[-1].stop / source.frame_rate)
    ends = [*(stay.time for stay in stays[1:]), end]
    return [
        {
            "scene": stay.scene,
            "first_frame": stay.start + 1,
            "last_frame": stay.stop,
            "start": stay.time,
            "end": end,
        }
        for stay, end in zip(stays, ends, strict=True)
    ]
