"""A PNG that shows measurements from black to white, and says how to get their values back."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rpca_video.clip import FLOAT32, UINT16, Pixels

WHITE_16 = 65535.0
_KEYWORD = "rpca-video range"
_HEADER_BYTES = 33  # PNG's signature and its IHDR chunk.


class Stretch(NamedTuple):
    """The values that are stored as 0 and as 65535, and their type."""

    black: float
    white: float
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, text_chunks: Mapping[Any, Any]) -> Stretch | None:
        with suppress(KeyError, ValueError):
            black, white, kind = text_chunks[_KEYWORD].split()
            return cls(float(black), float(white), UINT16 if kind == "uint16" else FLOAT32)
        return None

    def noted_in(self, png: bytes) -> bytes:
        """Return the file with a tEXt chunk; OpenCV writes none, and Pillow no 16-bit colour."""
        text = f"{_KEYWORD}\0{float(self.black)!r} {float(self.white)!r} {self.dtype.name}".encode()
        chunk = b"tEXt" + text
        framed = struct.pack(">I", len(text)) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return png[:_HEADER_BYTES] + framed + png[_HEADER_BYTES:]

    def undo(self, stored: Pixels) -> Pixels:
        values = self.black + stored * ((self.white - self.black) / WHITE_16)
        return np.asarray(values if self.dtype == FLOAT32 else np.rint(values), self.dtype)
