"""A few items that stand for many."""

from __future__ import annotations


def evenly_spaced(length: int, most: int) -> list[int]:
    """Return up to `most` different indices below `length`, from the first to the last."""
    return sorted({i * (length - 1) // max(most - 1, 1) for i in range(most)})
