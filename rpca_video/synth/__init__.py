"""Seeded scenes whose true background and masks are known: a street, and random troubles."""

from rpca_video.synth.scene import Scene, make_scene, write_scene
from rpca_video.synth.troubled import LabelledFrame, TroubledScene

__all__ = ["LabelledFrame", "Scene", "TroubledScene", "make_scene", "write_scene"]
