"""What the ImageJ, OME or tifffile description of a TIFF says about its axes and its clock."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from fractions import Fraction
from xml.etree import ElementTree

from tifffile import TiffFile

from rpca_video.video.readers.reader import as_rate

# ImageJ's unit is free text. It writes µ as an escape, and OME has the SI symbols.
_UNITS = {
    1e-9: "ns nsec nanosecond",
    1e-6: r"us usec µs µsec μs μsec \u00b5s \u00b5sec \u03bcs \u03bcsec microsec microsecond",
    1e-3: "ms msec millisec millisecond",
    1.0: "s sec second",
    60.0: "min minute",
    3600.0: "h hr hour",
    86400.0: "d day",
    604800.0: "wk week",
}
_SECONDS_PER_UNIT = {name: seconds for seconds, names in _UNITS.items() for name in names.split()}


def declared_count(tiff: TiffFile) -> int:
    """Return the number of frames that ImageJ or tifffile promises on the first page."""
    if shape := _shaped(tiff):
        return int(math.prod(shape) // tiff.pages.first.size)
    return int((tiff.imagej_metadata or {}).get("images", 1))


def declared_series(tiff: TiffFile) -> list[list[int]]:
    """Return, for each series that the first page describes, the lengths of its axes of pages.

    Axes of length 1 are left out. Unlike `tiff.series`, this holds for a file that is cut short.
    """
    first = tiff.pages.first
    if images := _ome_pixels(tiff):
        series = [
            [int(image.get("SizeT", 1)), int(image.get("SizeZ", 1)), _ome_channels(image)]
            for image in images
        ]
    elif shape := _shaped(tiff):
        long_axes = [length for length in shape if length > 1]
        series = [long_axes[: len(long_axes) - sum(length > 1 for length in first.shape)]]
    else:
        imagej = tiff.imagej_metadata or {}
        series = [[int(imagej.get(axis, 1)) for axis in ("frames", "slices", "channels")]]
    return [[length for length in lengths if length > 1] for lengths in series]


def frame_rate(tiff: TiffFile) -> Fraction | None:
    imagej = tiff.imagej_metadata or {}
    intervals = [(imagej.get("finterval", 0), imagej.get("tunit", "sec"))]
    intervals += [
        (image.get("TimeIncrement", 0), image.get("TimeIncrementUnit", "s"))
        for image in _ome_pixels(tiff)[:1]
        if image.get("SizeT") != "1"
    ]
    for interval, unit in intervals:
        name = str(unit).strip().rstrip(".").lower()
        with suppress(KeyError, ValueError):  # No clock is better than a wrong one.
            known = name if name in _SECONDS_PER_UNIT else name.removesuffix("s")
            seconds = float(interval) * _SECONDS_PER_UNIT[known]
            if 0 < seconds < math.inf:
                return as_rate(1 / seconds)
    return None


def _shaped(tiff: TiffFile) -> list[int]:
    description = tiff.pages.first.shaped_description or ""
    return list(json.loads(description)["shape"]) if description.startswith("{") else []


def _ome_pixels(tiff: TiffFile) -> list[ElementTree.Element]:
    try:
        return ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")
    except ElementTree.ParseError:
        return []


def _ome_channels(image: ElementTree.Element) -> int:
    """OME counts the three samples of an RGB page as three channels."""
    channel = image.find("{*}Channel")
    samples = 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    return int(image.get("SizeC", 1)) // samples
