"""Separate fixed-camera video into background and foreground with Robust PCA."""
