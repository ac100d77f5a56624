"""Frames in, backgrounds and masks out. No paths and no codecs."""
