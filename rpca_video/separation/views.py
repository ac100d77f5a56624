"""A clip whose frames are made from those of another."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rpca_video.clip import Clip, Frame, Layout


class ClipView:
    """Has the layout and about the length of `clip`, and starts each reading by `frames`."""

    def __init__(self, clip: Clip, frames: Callable[[], Iterator[Frame]]) -> None:
        self._clip, self._frames = clip, frames

    @property
    def layout(self) -> Layout:
        return self._clip.layout

    @property
    def expected_frames(self) -> int | None:
        return self._clip.expected_frames

    def frames(self) -> Iterator[Frame]:
        return self._frames()
