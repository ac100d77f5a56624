"""Outputs without a clock: PNG folders, TIFF stacks and .npy files."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.lib import format as npy

from rpca_video.frames import Pixels
from rpca_video.video.calibration import Calibration
from rpca_video.video.levels import ContrastStretch
from rpca_video.video.paths import frame_name
from rpca_video.video.writers.writer import FileSink

if TYPE_CHECKING:
    from tifffile import TiffWriter

Prepare = Callable[[Pixels], Pixels]

# Differences from the row above: on video both quicker and smaller than OpenCV's own choice.
_PNG_OPTIONS = cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP
_IMAGEJ_TYPES = ("uint8",), ("uint16",), ("int16",), ("float32",), ("uint8", 3)


def write_png(path: Path, pixels: Pixels, stretch: ContrastStretch | None = None) -> None:
    """Write gray, RGB or RGBA, in 8 or 16 bits."""
    if pixels.ndim == 3:
        order = cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        pixels = cv2.cvtColor(pixels, order)
    # OpenCV's own file writing hides the cause of a failure.
    png = cv2.imencode(".png", pixels, _PNG_OPTIONS)[1].data
    path.write_bytes(stretch.noted_in(bytes(png)) if stretch else png)


class PngSink(FileSink):
    def __init__(self, path: Path, prepare: Prepare) -> None:
        super().__init__(path, "png")
        path.mkdir(exist_ok=True)
        self._prepare = prepare
        self._count = 0

    def put(self, pixels: Pixels, time: Fraction) -> None:
        self._count += 1
        write_png(self.path / frame_name(self._count), self._prepare(pixels))

    def close(self, *, complete: bool) -> None:
        """Each frame's file is closed already."""


class TiffSink(FileSink):
    """A calibrated stack is written in ImageJ's format, or as OME-TIFF if that lacks its type."""

    def __init__(self, path: Path, prepare: Prepare, calibration: Calibration) -> None:
        super().__init__(path, "tiff")
        self._prepare, self._calibration = prepare, calibration
        self._file = path.open("wb")
        self._tiff: TiffWriter | None = None
        self._ome_frame: Pixels | None = None  # One like the others, if they are for OME.
        self._count = 0

    def put(self, pixels: Pixels, time: Fraction) -> None:
        from tifffile import TiffWriter

        pixels, calibration = self._prepare(pixels), self._calibration
        options: dict[str, Any] = {
            "photometric": "rgb" if pixels.ndim == 3 else "minisblack",
            "extrasamples": ["unassalpha"] if pixels.shape[2:] == (4,) else None,
        }
        imagej = bool(calibration) and (pixels.dtype.name, *pixels.shape[2:]) in _IMAGEJ_TYPES
        if imagej:  # With one plane and one channel in each piece, the pieces are time points.
            pixels, options = pixels[None, None], options | calibration.for_imagej()
        elif calibration:  # tifffile cannot append to an OME series, so `close` describes it.
            self._ome_frame = pixels
        # The length is not known in advance, and a classic TIFF ends at 4 GB. ImageJ's goes on.
        self._tiff = self._tiff or TiffWriter(self._file, bigtiff=not imagej, imagej=imagej)
        self._tiff.write(pixels, contiguous=True, **options)
        self._count += 1

    def close(self, *, complete: bool) -> None:
        with closing(self._file):
            if complete and self._tiff:
                if self._ome_frame is not None:
                    self._tiff.overwrite_description(self._ome_description(self._ome_frame))
                with warnings.catch_warnings(action="ignore"):  # That ImageJ's has passed 4 GB.
                    self._tiff.close()

    def _ome_description(self, frame: Pixels) -> str:
        from tifffile import OmeXml

        xml, axes = OmeXml(), "TYXS"[: 1 + frame.ndim]
        height, width, samples = np.atleast_3d(frame).shape
        shape, stored = (self._count, *frame.shape), (self._count, 1, 1, height, width, samples)
        xml.addimage(frame.dtype, shape, stored, axes=axes, **self._calibration.for_ome())
        return xml.tostring(declaration=True).encode("ascii", "xmlcharrefreplace").decode()


class NpySink(FileSink):
    def __init__(self, path: Path, frame_shape: tuple[int, ...]) -> None:
        super().__init__(path, "npy")
        self._frame_shape = tuple(map(int, frame_shape))
        self._count = 0
        self._file = path.open("wb")
        self._write_header()

    def put(self, pixels: Pixels, time: Fraction) -> None:
        self._file.write(np.ascontiguousarray(pixels, "<f4").reshape(self._frame_shape).data)
        self._count += 1

    def close(self, *, complete: bool) -> None:
        with closing(self._file):
            if complete:
                self._file.seek(0)
                self._write_header()

    def _write_header(self) -> None:
        """NumPy pads a header so that its length stays the same as the first axis grows."""
        shape = self._count, *self._frame_shape
        npy.write_array_header_1_0(
            self._file, {"descr": "<f4", "fortran_order": False, "shape": shape}
        )
