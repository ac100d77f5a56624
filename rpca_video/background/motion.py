"""The camera's motion: a homography from a canvas to a frame, and a mesh for what that leaves.

The canvas is the plane that a background is learned on. For a fixed camera it is the view itself.
Lengths are in pixels of the working grid.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from rpca_video.background.grid import Grid, Image
from rpca_video.frames import Pixels

Homography = Pixels  # (3, 3), on (x, y, 1).
Shape = tuple[int, int]

IDENTITY = np.eye(3)
LINEAR, CUBIC = cv2.INTER_LINEAR, cv2.INTER_CUBIC
STEP = 8  # Pixels between the places where a warp is computed exactly; it is linear in between.


def project(homography: Homography, points: Pixels) -> Pixels:
    """Map (rows, columns, 2) points."""
    return np.asarray(cv2.perspectiveTransform(points, homography))


def corners(shape: Shape) -> Pixels:
    right, bottom = shape[1] - 1, shape[0] - 1
    return np.array([[[0, 0], [right, 0], [right, bottom], [0, bottom]]], np.float32)


def displacement(homography: Homography, shape: Shape) -> float:
    """Return how far the farthest corner of a view moves, as a share of its longer side."""
    return float(np.abs(project(homography, corners(shape)) - corners(shape)).max() / max(shape))


def translation(across: float, down: float) -> Homography:
    return np.array([[1, 0, across], [0, 1, down], [0, 0, 1]], float)


def enlargement(factor: float) -> Homography:
    """Return the map to a picture `factor` times the size, whose edges stay its edges."""
    return translation(*[(factor - 1) / 2] * 2) @ np.diag([factor, factor, 1])


@dataclass(frozen=True)
class Motion:
    """The canvas's point p is seen at `homography` times (p + `mesh` at p) in the frame."""

    homography: Homography
    canvas: Shape
    view: Shape
    mesh: Pixels | None = None  # (rows, columns, 2), of cells that cover the canvas.
    _maps: dict[bool, Pixels] = field(default_factory=dict, compare=False)

    def to_view(self, image: Image, outside: float | None = None, *, sharp: bool = False) -> Image:
        """Return planes on the canvas as the camera saw them."""
        return _remap_planes(image, self._map(to_view=True), outside, sharp)

    def to_canvas(
        self, image: Image, outside: float | None = None, *, sharp: bool = False
    ) -> Image:
        return _remap_planes(image, self._map(to_view=False), outside, sharp)

    def half_to_view(self, image: Image) -> Image:
        """Like `to_view`, for planes of half the size."""
        places = self._places(0.5, -(-np.array(self.view) // 2), to_view=True)
        return _remap_planes(image, places, None, sharp=False)

    def covered(self, area: Pixels) -> Pixels:
        """Return 1 where this uint8 area of the frame shows the canvas."""
        return np.asarray(self.to_canvas(area[None], 0)[0])

    def warp_frame(self, pixels: Pixels, source: Grid, target: Grid, *, to_view: bool) -> Pixels:
        """Warp a frame in the layout of one grid into that of the other.

        A large frame has little detail from pixel to pixel, so it gets a cheaper interpolation.
        """
        moved = np.empty(target.layout.shape, pixels.dtype)
        planes = list(zip(source.layout.planes(pixels), target.layout.planes(moved), strict=True))
        kinds = (LINEAR, cv2.INTER_NEAREST) if target.factor > 2 else (CUBIC, LINEAR)
        parts = (planes[:1], target.factor), (planes[1:], target.factor / 2)
        for (part, factor), kind in zip(parts, kinds, strict=True):
            if part:
                places = self._places(factor, part[0][1].shape[:2], to_view=to_view)
                for plane, out in part:
                    _remap(plane, places, out, None, kind)
        return moved

    def forget(self) -> None:
        """Free the maps that have been kept for further warps."""
        self._maps.clear()

    def _map(self, *, to_view: bool) -> Pixels:
        if to_view not in self._maps:
            shape = self.view if to_view else self.canvas
            self._maps[to_view] = self._places(1, shape, to_view=to_view)
        return self._maps[to_view]

    def _places(self, factor: float, shape: Shape | Pixels, *, to_view: bool) -> Pixels:
        """Return where each pixel comes from, in pictures `factor` times the grid's size."""
        step = round(STEP * factor)
        rows, columns = (
            (np.arange(-1, side // step + 2, dtype=np.float32) + 0.5) * STEP - 0.5 for side in shape
        )
        nodes = np.dstack(np.meshgrid(columns, rows))
        if to_view:
            flat = project(np.linalg.inv(self.homography), nodes)
            nodes = flat - self._mesh_at(flat - self._mesh_at(flat))
        else:
            nodes = project(self.homography, nodes + self._mesh_at(nodes))
        places = cv2.resize(project(enlargement(factor), nodes), None, fx=step, fy=step)
        return np.asarray(places[step : step + shape[0], step : step + shape[1]])

    def _mesh_at(self, points: Pixels) -> Pixels:
        if self.mesh is None:
            return np.zeros_like(points)
        cells = np.divide(self.mesh.shape[1::-1], self.canvas[::-1], dtype=np.float32)
        return _remap(self.mesh, (points + 0.5) * cells - 0.5, None, None, LINEAR)


def _remap_planes(image: Image, places: Pixels, outside: float | None, sharp: bool) -> Image:
    """`sharp` blurs the first plane less. Only luma has the detail for that to pay."""
    moved = np.empty((len(image), *places.shape[:2]), image.dtype)
    for number, (plane, out) in enumerate(zip(image, moved, strict=True)):
        _remap(plane, places, out, outside, CUBIC if sharp and not number else LINEAR)
    return moved


def _remap(
    plane: Pixels, places: Pixels, out: Pixels | None, outside: float | None, kind: int
) -> Pixels:
    """What comes from beyond the edge repeats the edge, or has the value `outside`."""
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return np.asarray(cv2.remap(plane, places, None, kind, out, border, (outside or 0,)))
