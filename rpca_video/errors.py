"""Expected failures. Each message is one line that names the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DAMAGED_EXIT_CODE = 3  # A result was written, but from an input that could be read only in part.


class RpcaVideoError(Exception):
    """Base of every expected failure; carries the command's exit code."""

    exit_code = 1


class InputError(RpcaVideoError, ValueError):
    """A file or array that cannot be separated as it is."""


class OutputError(RpcaVideoError):
    """A result that cannot be written."""


class OptionError(RpcaVideoError, ValueError):
    """A senseless option, or one that does not apply to the chosen method."""

    exit_code = 2


def about(path: Path, message: str) -> str:
    """Return the message with the path before it, unless it names that already."""
    return message if str(path) in message else f"{path}: {message}"


def explain(error: Exception) -> RpcaVideoError:
    """Return any failure as an expected one, with a line that a user can act on."""
    if isinstance(error, RpcaVideoError):
        return error
    if isinstance(error, MemoryError):
        return RpcaVideoError("out of memory; lower --max-memory, --scale or --jobs")
    if isinstance(error, OSError) and error.filename and error.strerror:
        return RpcaVideoError(f"{error.filename}: {error.strerror}; check the path and its rights")
    return RpcaVideoError(f"unexpected {type(error).__name__}: {error}; please report this")


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Turn the system's refusals to write into an `OutputError` about `place`."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "free some space and run again" if full else "choose another -o"
        raise OutputError(f"cannot write {place}: {error.strerror or error}; {remedy}") from error
