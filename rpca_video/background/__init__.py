"""The low-rank background model: learned from a sample of frames, then fitted to each frame."""
