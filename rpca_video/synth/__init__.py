"""A seeded street scene whose true background and masks are known."""

from rpca_video.synth.files import write_scene
from rpca_video.synth.scene import Scene, Shot, make_scene

__all__ = ["Scene", "Shot", "make_scene", "write_scene"]
