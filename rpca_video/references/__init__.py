"""The user's masks and pictures of the empty scene, matched to a clip."""
