"""Which frames show which view.

A survey glances at the clip while it is read for other reasons. Only if that finds several views
are they clustered and the clip read again to label every frame.
"""

from __future__ import annotations

from rpca_video.separation.scenes.finding import Scenes, SceneSearch

__all__ = ["SceneSearch", "Scenes"]
