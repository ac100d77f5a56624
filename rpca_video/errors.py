"""Expected failures. Each message is one line that names the cause and the remedy."""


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
