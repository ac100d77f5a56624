"""frames.csv: a row of measures per frame."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import TextIO

from rpca_video.clip import Frame
from rpca_video.report.measures import Box, Energy

RATIOS = "snr_background", "snr_foreground"
COLUMNS = ("frame", "time", "foreground_share", *Box._fields, *RATIOS, "scene")


def is_frame_table(path: Path) -> bool:
    header = ",".join(COLUMNS).encode()
    try:
        with path.open("rb") as file:
            return file.read(len(header)) == header
    except OSError:
        return False


class FrameTable:
    """Writes each row as it comes, so that a long clip takes no more memory."""

    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(COLUMNS)

    def add(self, frame: Frame, energy: Energy, box: Box | None, scene: int = 1) -> None:
        ratios = energy.background_snr, energy.foreground_snr
        self._writer.writerow(
            [
                frame.index + 1,
                f"{float(frame.time):.6f}",
                f"{energy.foreground_share:.8f}",  # One pixel of an 8K frame still shows.
                *(box or [""] * len(Box._fields)),
                *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios),
                scene,
            ]
        )
