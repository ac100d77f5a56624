"""What a user knows about a scene: regions to ignore, the empty scene, and the truth."""
