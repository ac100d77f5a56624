"""The street, its actors, the light and the camera, put together frame by frame."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from rpca_video.errors import OptionError, writing_to
from rpca_video.frames import Pixels
from rpca_video.options import require_positive
from rpca_video.output.permissions import inherit_permissions
from rpca_video.synth.actors import cast
from rpca_video.synth.drawing import SCENE_HEIGHT, SHADOW_AXES, SHADOW_DEPTH, Painter, render_street
from rpca_video.synth.troubled import LabelledFrame, TroubledScene
from rpca_video.video import array_source, open_writer

DEFAULT_WIDTH, DEFAULT_HEIGHT, DEFAULT_FRAMES = 480, 270, 200
FRAME_RATE = 25
NOISE_LEVELS = 4.0  # Standard deviation in each channel. H.264 would smooth less away entirely.
CLOUD_SCHEDULE = 0.5, 0.66, 0.8, 0.98  # Shares of the clip: dimming, dim, clearing, clear.
_CLOUD_COVER = 0.8  # At its thickest; faint shadows remain.
_SIDES = range(16, 4097)  # Pixels. Below, nothing is visible; above, drawing takes gigabytes.
_DRAWN_ROWS = 720  # Smaller frames are drawn at a multiple of their size, for smooth edges.
_MOST_OVERSAMPLING = 3
_SHAKE_HERTZ = 0.7, 1.9, 4.3  # A pole in the wind: sway with some rattle on top.


class Scene:
    """A sequence of frames, each drawn when it is asked for and the same every time."""

    def __init__(self, width: int, height: int, frames: int, seed: int, shake: float) -> None:
        self._size, self._frames, self._seed, self._shake = (width, height), frames, seed, shake
        factor = min(math.ceil(_DRAWN_ROWS / min(width, height)), _MOST_OVERSAMPLING)
        self._drawn_shape = height * factor, width * factor
        random = np.random.default_rng(seed)
        street = render_street(width * factor, height * factor, random)
        self._sunny, self._overcast = map(self._shrink, street)
        self._actors = cast(SCENE_HEIGHT * width / height, frames / FRAME_RATE, random)
        self._shake_phases = random.uniform(0, 2 * np.pi, (2, len(_SHAKE_HERTZ)))

    def __len__(self) -> int:
        return self._frames

    def __iter__(self) -> Iterator[LabelledFrame]:
        return (self[index] for index in range(self._frames))

    def __getitem__(self, index: int) -> LabelledFrame:
        index = range(self._frames)[index]
        time = index / FRAME_RATE
        cloud = _CLOUD_COVER * float(np.interp(index / self._frames, CLOUD_SCHEDULE, (0, 1, 1, 0)))
        background = cv2.addWeighted(self._sunny, 1 - cloud, self._overcast, cloud, 0)
        actors, shadows = self._draw_actors(time)
        background, actors, shadows = (self._shaken(x, time) for x in (background, actors, shadows))

        cover = actors[..., 3]
        unshaded = 1 - shadows * np.float32(SHADOW_DEPTH * (1 - cloud) / 255)
        frame = background * (unshaded * (1 - cover / np.float32(255)))[..., None]
        frame += actors[..., :3] * np.float32(1 - cloud / 4)  # Already weighted by their cover.
        random = np.random.default_rng([self._seed, 1 + index])
        frame += NOISE_LEVELS * random.standard_normal(frame.shape, np.float32)
        return LabelledFrame(frame.round().clip(0, 255).astype(np.uint8), background, cover > 127)

    def _draw_actors(self, time: float) -> tuple[Pixels, Pixels]:
        """Return the actors as RGBA and their shadows as gray."""
        actors = Painter.on(np.zeros((*self._drawn_shape, 4), np.uint8))
        shadows = Painter.on(np.zeros(self._drawn_shape, np.uint8), ink=[255])
        for actor in self._actors:
            x = actor.position(time)
            stretch = np.diag([actor.direction * actor.size, actor.size])
            for painter, axes in (shadows, SHADOW_AXES), (actors, ((1, 0), (0, -1))):
                placed = painter.placed((x, actor.ground), stretch @ axes)
                actor.draw(placed, x * actor.direction / actor.size)
        soft = cv2.GaussianBlur(self._shrink(shadows.image), (0, 0), self._size[1] / 400)
        return self._shrink(actors.image), soft

    def _shrink(self, image: Pixels) -> Pixels:
        return np.asarray(cv2.resize(image, self._size, interpolation=cv2.INTER_AREA))

    def _shaken(self, image: Pixels, time: float) -> Pixels:
        if not self._shake:
            return image
        waves = np.sin(2 * np.pi * time * np.array(_SHAKE_HERTZ) + self._shake_phases)
        move = np.column_stack([np.eye(2), self._shake * waves.mean(axis=1)])
        return np.asarray(cv2.warpAffine(image, move, self._size, borderMode=cv2.BORDER_REFLECT))


def make_scene(
    *,
    width: int = DEFAULT_WIDTH,
    height: int = DEFAULT_HEIGHT,
    frames: int = DEFAULT_FRAMES,
    seed: int = 0,
    shake: float = 0.0,
) -> Scene:
    """Return a street with traffic, a van that stops for a while, and a passing cloud.

    `shake` is the furthest that the camera moves each way, in pixels.
    """
    _check(width, height, frames, seed)
    if not 0 <= shake <= min(width, height):
        raise OptionError(f"shake must be from 0 to {min(width, height)} pixels, not {shake!r}")
    return Scene(width, height, frames, seed, shake)


def write_scene(
    folder: Path,
    *,
    width: int = DEFAULT_WIDTH,
    height: int = DEFAULT_HEIGHT,
    frames: int = DEFAULT_FRAMES,
    seed: int = 0,
    shake: float = 0.0,
    troubles: Sequence[str] = (),
    on_frame: Callable[[], object] = lambda: None,
) -> list[Path]:
    """Write clip.mp4 and the lossless background.mkv and mask.mkv; return their paths.

    With `troubles` the scene is a random one, and not the street. Files of those names
    are replaced, once all three new ones are whole.
    """
    scene: Scene | TroubledScene
    if troubles:
        _check(width, height, frames, seed)
        if shake:
            raise OptionError("shake applies only to the street; add --trouble shake instead")
        scene = TroubledScene((height, width), frames, seed, troubles)
    else:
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
                for index, drawn in enumerate(scene):
                    time = Fraction(index, FRAME_RATE)
                    clip.write(drawn.frame, time)
                    background.write(drawn.background, time)
                    mask.write(drawn.mask * np.uint8(255), time)
                    on_frame()
            drafts = [out.path for out in (clip, background, mask)]
            for file in drafts:
                if (folder / file.name).exists():
                    inherit_permissions(file, folder / file.name)
            return [file.replace(folder / file.name) for file in drafts]


def _check(width: int, height: int, frames: int, seed: int) -> None:
    for name, side in ("width", width), ("height", height):
        if side not in _SIDES:
            raise OptionError(f"{name} must be from {_SIDES[0]} to {_SIDES[-1]}, not {side!r}")
    require_positive("frames", frames, whole=True)
    if not isinstance(seed, Integral) or seed < 0:
        raise OptionError(f"seed must be a whole number from 0 up, not {seed!r}")
