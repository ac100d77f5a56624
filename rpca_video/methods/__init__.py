"""Frames in, backgrounds and masks out. No paths and no codecs."""

from __future__ import annotations

from rpca_video.methods.matrix import MatrixMethod
from rpca_video.methods.method import Method
from rpca_video.methods.offline import OfflineMethod
from rpca_video.methods.online import OnlineMethod
from rpca_video.options import SOLVER_SETTINGS

__all__ = ["METHODS", "Method"]

METHODS: dict[str, type[Method]] = {
    "auto": OfflineMethod,
    "online": OnlineMethod,
    **dict.fromkeys(SOLVER_SETTINGS, MatrixMethod),
}
