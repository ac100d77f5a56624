"""The default method: learn the background from a sample, then fit it to every frame."""
