"""Keeps what each scene needs later, in memory that does not grow with the number of scenes."""

from __future__ import annotations

import io
import pickle
import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Generic, TypeVar

from rpca_video.errors import OutputError

T = TypeVar("T")

IN_MEMORY = 64 * 2**20  # Bytes: a few scenes at 1080p. More goes to a nameless temporary file.


class Shelf(Generic[T]):
    """Like a list, but each look at an item makes a new copy of it."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 - It lasts as long as we do.
        weakref.finalize(self, self._file.close)
        self._offsets: dict[int, int] = {}

    def put(self, place: int, item: T) -> None:
        """Store an item. Places may be filled in any order."""
        try:
            self._offsets[place] = self._file.seek(0, io.SEEK_END)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise OutputError(
                f"cannot keep the scenes in {gettempdir()}: {error.strerror};"
                " free some space there, or set TMPDIR"
            ) from error

    def append(self, item: T) -> None:
        self.put(len(self), item)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, place: int) -> T:
        self._file.seek(self._offsets[place])
        item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return (self[place] for place in range(len(self)))
