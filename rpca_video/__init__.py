"""Separate video into background and foreground with Robust PCA."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from rpca_video.errors import InputError, OptionError, OutputError, RpcaVideoError

__version__ = "0.1.0"
__all__ = [
    "Decomposition",
    "InputError",
    "OnlineSeparator",
    "OnlineStep",
    "OptionError",
    "OutputError",
    "RpcaVideoError",
    "SeparatedFrame",
    "SeparatedFrames",
    "Separation",
    "decompose",
    "iterate",
    "separate",
]

# Imported on first use, so that `--help` does not wait for NumPy and Numba.
_HOMES = {
    "Decomposition": "rpca_video.solvers",
    "decompose": "rpca_video.solvers",
    "OnlineSeparator": "rpca_video.api.online",
    "OnlineStep": "rpca_video.api.online",
    "SeparatedFrame": "rpca_video.api.iteration",
    "SeparatedFrames": "rpca_video.api.iteration",
    "iterate": "rpca_video.api.iteration",
    "Separation": "rpca_video.api.offline",
    "separate": "rpca_video.api.offline",
    "RobustPCA": "rpca_video.api.estimator",  # Not in __all__: it needs scikit-learn.
}

if TYPE_CHECKING:
    from rpca_video.api.estimator import RobustPCA as RobustPCA
    from rpca_video.api.iteration import SeparatedFrame, SeparatedFrames, iterate
    from rpca_video.api.offline import Separation, separate
    from rpca_video.api.online import OnlineSeparator, OnlineStep
    from rpca_video.solvers import Decomposition, decompose
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
