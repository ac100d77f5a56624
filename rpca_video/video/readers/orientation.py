"""How a stored picture is turned for display."""

from __future__ import annotations

from typing import NamedTuple

import av
import cv2
import numpy as np

from rpca_video.clip import Pixels


class Orientation(NamedTuple):
    """The steps from a stored picture to the displayed one, in order."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        """Read the display matrix itself: `frame.rotation` hides a mirror image."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    @classmethod
    def from_tag(cls, tag: object) -> Orientation:
        """Read the Orientation tag of TIFF and EXIF. Any value but 2 to 8 means upright."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    def size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def view(self, image: Pixels) -> Pixels:
        """Return the displayed picture without copying it, whatever its type."""
        image = image.swapaxes(0, 1) if self.transpose else image
        return image[:: -1 if self.flip else 1, :: -1 if self.mirror else 1]

    def apply(self, image: Pixels) -> Pixels:
        """Like a copy of `view`, but quick enough for video; only for OpenCV's types."""
        if self.transpose:
            image = cv2.transpose(image)
        if self.mirror or self.flip:
            image = cv2.flip(image, -1 if self.mirror and self.flip else int(self.mirror))
        return image
