"""The size of a stack's pixels and its frame interval, as ImageJ and OME record them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

# ImageJ's unit is free text. It writes µ as an escape, and OME has the SI symbols.
# The first name is OME's, and the second is written for ImageJ.
_TIME_UNITS = {
    1e-9: "ns nsec nanosecond",
    1e-6: r"µs usec us µsec μs μsec \u00b5s \u00b5sec \u03bcs \u03bcsec microsec microsecond",
    1e-3: "ms ms msec millisec millisecond",
    1.0: "s sec second",
    60.0: "min min minute",
    3600.0: "h hour hr",
    86400.0: "d day",
    604800.0: "wk week",
}
_SECONDS = {name: seconds for seconds, names in _TIME_UNITS.items() for name in names.split()}
_MICRONS = "µm", "μm", "um", "micron", "microns", r"\u00b5m", r"\u03bcm"
_OME_LENGTHS = {name: name for name in ("pm", "nm", "µm", "mm", "cm", "m", "km")} | {"inch": "in"}
_UNCALIBRATED = "", "pixel", "pixels"


class PixelSize(NamedTuple):
    width: float
    height: float
    unit: str


class Interval(NamedTuple):
    seconds: float
    unit: float = 1.0  # Seconds in the unit that it is shown in.


@dataclass(frozen=True)
class Calibration:
    pixel: PixelSize | None = None
    interval: Interval | None = None

    def __bool__(self) -> bool:
        return bool(self.pixel or self.interval)

    @classmethod
    def from_imagej(cls, entries: Mapping[str, Any], per_unit: tuple[float, float]) -> Calibration:
        """`per_unit` is the TIFF's resolution: pixels in a unit, across and down."""
        sizes = (1 / count if count else 0 for count in per_unit)
        return cls(
            _pixel_size(entries.get("unit", ""), *sizes),
            _interval(entries.get("finterval", 0), entries.get("tunit", "sec")),
        )

    @classmethod
    def from_ome(cls, pixels: Mapping[str, str]) -> Calibration:
        """Read the attributes of a `Pixels` element."""
        width = pixels.get("PhysicalSizeX", 0)
        step = pixels.get("TimeIncrement", 0) if pixels.get("SizeT") != "1" else 0
        return cls(
            _pixel_size(
                pixels.get("PhysicalSizeXUnit", "µm"), width, pixels.get("PhysicalSizeY", width)
            ),
            _interval(step, pixels.get("TimeIncrementUnit", "s")),
        )

    def transposed(self) -> Calibration:
        pixel = self.pixel
        return replace(self, pixel=pixel and PixelSize(pixel.height, pixel.width, pixel.unit))

    def binned(self, across: float, down: float) -> Calibration:
        """Return the calibration of pixels that each span this many of the present ones."""
        pixel = self.pixel
        larger = pixel and PixelSize(pixel.width * across, pixel.height * down, pixel.unit)
        return replace(self, pixel=larger)

    def for_imagej(self) -> dict[str, Any]:
        """Return the keywords of tifffile's `write`. ImageJ's description is ASCII."""
        metadata: dict[str, object] = {}
        if self.interval:
            seconds, unit = self.interval
            metadata |= {"finterval": seconds / unit, "tunit": _TIME_UNITS[unit].split()[1]}
        if not self.pixel:
            return {"metadata": metadata}
        width, height, name = self.pixel
        escaped = "".join(c if " " <= c <= "~" else f"\\u{ord(c):04X}" for c in name)
        metadata["unit"] = "micron" if name == "µm" else escaped
        return {"metadata": metadata, "resolution": (1 / width, 1 / height)}

    def for_ome(self) -> dict[str, object]:
        """Return the attributes of a `Pixels` element. OME takes no free text for a unit."""
        attributes: dict[str, object] = {}
        if self.interval:
            attributes |= {"TimeIncrement": self.interval.seconds, "TimeIncrementUnit": "s"}
        if self.pixel and (unit := _OME_LENGTHS.get(self.pixel.unit)):
            for axis, size in ("X", self.pixel.width), ("Y", self.pixel.height):
                attributes |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        return attributes


def _pixel_size(unit: object, *sizes: Any) -> PixelSize | None:
    name = str(unit).strip()
    with suppress(ValueError):
        width, height = map(float, sizes)
        if name.lower() not in _UNCALIBRATED and 0 < width < math.inf and 0 < height < math.inf:
            return PixelSize(width, height, "µm" if name.lower() in _MICRONS else name)
    return None


def _interval(length: Any, unit: object) -> Interval | None:
    name = str(unit).strip().rstrip(".").lower()
    with suppress(KeyError, ValueError):  # No clock is better than a wrong one.
        per_unit = _SECONDS[name if name in _SECONDS else name.removesuffix("s")]
        if 0 < (seconds := float(length) * per_unit) < math.inf:
            return Interval(seconds, per_unit)
    return None
