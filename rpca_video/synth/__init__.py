"""A seeded street scene whose true background and masks are known."""

from rpca_video.synth.scene import LabelledFrame, Scene, make_scene, write_scene

__all__ = ["LabelledFrame", "Scene", "make_scene", "write_scene"]
