"""Evenly spaced samples of a sequence, whether or not its length is known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Generic, TypeVar

import numpy as np

T = TypeVar("T")


def evenly_spaced(length: int, most: int, *, nearest: bool = False) -> list[int]:
    """Return up to `most` different indices below `length`, from the first to the last.

    A position between two indices is rounded down, or to the `nearest`.
    """
    if nearest:
        return np.unique(np.linspace(0, length - 1, most).round().astype(int)).tolist()  # type: ignore[no-any-return]
    return sorted({i * (length - 1) // max(most - 1, 1) for i in range(most)})


def thinned(length: int, least: int) -> slice:
    """Return the widest stride that keeps at least `least` items; a view, unlike indices."""
    return slice(None, None, max(1, length // least))


class Decimator(Generic[T]):
    """Keeps evenly spaced items of a stream by halving its rate whenever it is full."""

    def __init__(self, capacity: int) -> None:
        self.items: list[T] = []
        self._capacity, self._stride = capacity, 1

    def wants(self, index: int) -> bool:
        return index % self._stride == 0

    def add(self, item: T) -> None:
        """Keep the item of the next index that is wanted."""
        self.items.append(item)
        if len(self.items) > self._capacity:
            del self.items[1::2]
            self._stride *= 2


def take_sample(items: Iterable[T], held: int, count: int) -> list[T]:
    """Return up to `count` evenly spaced items, the first and the last among them.

    At most `held` are held at a time. The length need not be known, so a header's guess at it
    cannot change the result.
    """
    kept, last = Decimator[T](held), None
    for index, last in enumerate(items):
        if kept.wants(index):
            kept.add(last)
    sample = kept.items
    if last is not None and sample[-1] is not last:
        sample.append(last)
    return [sample[i] for i in evenly_spaced(len(sample), min(len(sample), count), nearest=True)]
