"""A scene as files: the clip, and its truth beside it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rpca_video.errors import OptionError, writing_to
from rpca_video.synth.scene import (
    DEFAULT_FRAMES,
    DEFAULT_HEIGHT,
    DEFAULT_WIDTH,
    FRAME_RATE,
    make_scene,
)
from rpca_video.video import array_source, open_writer


def write_scene(
    folder: Path,
    *,
    width: int = DEFAULT_WIDTH,
    height: int = DEFAULT_HEIGHT,
    frames: int = DEFAULT_FRAMES,
    seed: int = 0,
    shake: float = 0.0,
    on_frame: Callable[[], object] = lambda: None,
) -> list[Path]:
    """Write clip.mp4 and the lossless background.mkv and mask.mkv; return their paths.

    Files of those names are replaced, once all three new ones are whole.
    """
    scene = make_scene(width=width, height=height, frames=frames, seed=seed, shake=shake)
    if width % 2 or height % 2:  # Padding would leave the clip larger than its truth.
        raise OptionError(f"width and height must be even for H.264, not {width}×{height}")
    source = array_source(scene[0].frame[None], fps=FRAME_RATE)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".synth-", dir=folder) as name:
            draft, layout = Path(name), source.layout
            with (
                open_writer(draft, "clip", "mp4", source, layout) as clip,
                open_writer(draft, "background", "mkv", source, layout) as background,
                open_writer(draft, "mask", "mkv", source, replace(layout, kind="gray")) as mask,
            ):
                for index, shot in enumerate(scene):
                    time = Fraction(index, FRAME_RATE)
                    clip.write(shot.frame, time)
                    background.write(shot.background, time)
                    mask.write(shot.mask * np.uint8(255), time)
                    on_frame()
            return [out.path.replace(folder / out.path.name) for out in (clip, background, mask)]
