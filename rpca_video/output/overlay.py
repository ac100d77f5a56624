"""Objects and zones drawn on a frame, and the heat map drawn on the plate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rpca_video.frames import Layout, Pixels
from rpca_video.objects.analysis import Analysis
from rpca_video.output.report import OBJECT_COLOURS, object_colour
from rpca_video.steps import Object, Step
from rpca_video.video.colour import Colour, convert, rgb8

WHITE, BLACK = "#ffffff", "#000000"
LINES_PER_SIDE = 400  # The longer side of a frame, in widths of a line.
LETTER_LINES = 10  # The height of a label's letters, in the same.
FONT = cv2.FONT_HERSHEY_SIMPLEX
HEAT_OPACITY = 0.45, 0.9  # Where something was for a moment, and where for longest.
SUBPIXEL_BITS = 1  # Of OpenCV's coordinates, which halves them for a chroma plane.


class _Label(NamedTuple):
    text: str
    x: int  # Of the lower left corner.
    y: int
    colour: str


class Overlay:
    """Draws on the frames of one layout: in their planes if they have any, or else in RGB."""

    def __init__(self, layout: Layout, colour: Colour, analysis: Analysis) -> None:
        self.layout = layout if layout.kind == "yuv420" else rgb8(layout)
        self._given, self._colour = layout, colour
        origin = analysis.origin
        self._scale = np.array([layout.width / origin.width, layout.height / origin.height])
        self._zones = {
            name: np.rint(corners * self._scale).astype(np.int32).clip(0, self._last)
            for name, corners in analysis.zones.outlines.items()
        }
        self._line = max(1, round(max(layout.width, layout.height) / LINES_PER_SIDE))
        self._font_scale = cv2.getFontScaleFromHeight(FONT, LETTER_LINES * self._line, self._line)
        self._inks = {name: self._ink(name) for name in (*OBJECT_COLOURS, WHITE, BLACK)}

    def draw(self, step: Step) -> Pixels:
        picture = convert(step.frame.pixels, self._given, self.layout, self._colour).copy()
        labels = self.draw_zones(picture)
        for each in step.objects:
            outline, left, top = self._outline(step.mask, each)
            self._stroke(picture, outline, object_colour(each.id), self._line)
            labels.append(_Label(str(each.id), left, top, object_colour(each.id)))
        self.write(picture, labels)
        return picture

    def draw_zones(self, picture: Pixels) -> list[_Label]:
        """Draw their outlines, and return the labels, which go on top of all else."""
        self._stroke(picture, list(self._zones.values()), BLACK, self._line + 2)
        self._stroke(picture, list(self._zones.values()), WHITE, self._line)
        places = {name: min(corners.tolist(), key=sum) for name, corners in self._zones.items()}
        return [_Label(name, x, y, WHITE) for name, (x, y) in places.items()]

    def write(self, picture: Pixels, labels: Sequence[_Label]) -> None:
        """Write each label in black on its colour, within the frame."""
        image, margin = self.layout.planes(picture)[0], self._line
        for text, x, y, colour in labels:
            (width, height), below = cv2.getTextSize(text, FONT, self._font_scale, self._line)
            width, height = width + 2 * margin, height + below
            x, y = max(min(x, self.layout.width - width), 0), max(y, height)
            box = np.array([(x, y - height), (x + width, y - height), (x + width, y), (x, y)])
            for plane, ink, shift in self._planes(picture, colour):
                cv2.fillConvexPoly(plane, box, ink, shift=shift)
            place, ink = (x + margin, y - below), self._inks[BLACK][0]
            cv2.putText(image, text, place, FONT, self._font_scale, ink, self._line, cv2.LINE_AA)

    @property
    def _last(self) -> tuple[int, int]:
        return self.layout.width - 1, self.layout.height - 1

    def _outline(self, mask: Pixels, each: Object) -> tuple[Sequence[Pixels], int, int]:
        """Return the contours just outside an object, and the top left corner of their box."""
        corners = np.array(
            [(each.left, each.top), (each.left + each.width, each.top + each.height)]
        )
        (left, top), (right, bottom) = np.rint(corners * self._scale).astype(int).tolist()
        margin = 2 * self._line
        part = mask[top:bottom, left:right].view(np.uint8)
        part = np.pad(part if part.any() else np.ones((1, 1), np.uint8), margin)  # Shrunk away.
        grown = cv2.dilate(part, np.ones((2 * margin - 1,) * 2, np.uint8))
        corner = left - margin, top - margin
        contours, _ = cv2.findContours(
            grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner
        )
        return contours, *corner

    def _stroke(self, picture: Pixels, lines: Sequence[Pixels], colour: str, width: int) -> None:
        for plane, ink, shift in self._planes(picture, colour):
            cv2.polylines(plane, lines, True, ink, max(width >> shift, 1), shift=shift)

    def _planes(self, picture: Pixels, colour: str) -> list[tuple[Pixels, list[int], int]]:
        shifts = 0, SUBPIXEL_BITS, SUBPIXEL_BITS
        return list(zip(self.layout.planes(picture), self._inks[colour], shifts, strict=False))

    def _ink(self, colour: str) -> list[list[int]]:
        """Return a colour's samples for each plane."""
        patch = replace(self.layout, width=2, height=2)
        rgb = np.tile(np.frombuffer(bytes.fromhex(colour[1:]), np.uint8), (2, 2, 1))
        planes = patch.planes(convert(rgb, rgb8(patch), patch, self._colour))
        return [np.ravel(plane[0, 0]).tolist() for plane in planes]


def heatmap(plate: Pixels, analysis: Analysis) -> Pixels:
    """Return an RGB plate with the zones, coloured by the time that objects spent in each place.

    The scale is logarithmic, so that a path still shows beside a resting place.
    """
    height, width = plate.shape[:2]
    frames, side = analysis.heat / analysis.origin.period, analysis.grid.factor
    level = (np.log1p(frames) / np.log1p(max(frames.max(), 1))).astype(np.float32)
    opacity = np.interp(level, (0, 1), HEAT_OPACITY).astype(np.float32) * (frames > 0)
    colours = cv2.applyColorMap(np.uint8(255 * level), cv2.COLORMAP_PLASMA)[..., ::-1]
    colours, opacity = (
        cv2.resize(each, None, fx=side, fy=side)[:height, :width] for each in (colours, opacity)
    )
    picture: Pixels = cv2.blendLinear(colours, plate, opacity, 1 - opacity)
    overlay = Overlay(Layout("rgb", width, height, picture.dtype), Colour(), analysis)
    overlay.write(picture, overlay.draw_zones(picture))
    return picture
