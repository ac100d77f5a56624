"""Outputs without a clock: PNG folders, TIFF stacks and .npy files."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from numpy.lib import format as npy

from rpca_video.frames import Pixels
from rpca_video.video.levels import ContrastStretch
from rpca_video.video.paths import frame_name
from rpca_video.video.writers.writer import FileSink

Prepare = Callable[[Pixels], Pixels]

# Differences from the row above: on video both quicker and smaller than OpenCV's own choice.
_PNG_OPTIONS = cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP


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
    def __init__(self, path: Path, prepare: Prepare) -> None:
        import tifffile

        super().__init__(path, "tiff")
        self._prepare = prepare
        self._file = path.open("wb")
        # The length is not known in advance, and a classic TIFF ends at 4 GB.
        self._tiff = tifffile.TiffWriter(self._file, bigtiff=True)

    def put(self, pixels: Pixels, time: Fraction) -> None:
        pixels = self._prepare(pixels)
        self._tiff.write(
            pixels,
            contiguous=True,
            photometric="rgb" if pixels.ndim == 3 else "minisblack",
            extrasamples=["unassalpha"] if pixels.shape[2:] == (4,) else None,
        )

    def close(self, *, complete: bool) -> None:
        with self._file:
            if complete:
                self._tiff.close()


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
        with self._file:
            if complete:
                self._file.seek(0)
                self._write_header()

    def _write_header(self) -> None:
        """NumPy pads a header so that its length stays the same as the first axis grows."""
        shape = self._count, *self._frame_shape
        npy.write_array_header_1_0(
            self._file, {"descr": "<f4", "fortran_order": False, "shape": shape}
        )
