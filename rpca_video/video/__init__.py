"""Frames in and out: videos, stacks, frame folders and arrays."""

from rpca_video.video.opening import array_source, channels_of, open_source
from rpca_video.video.paths import (
    CLIP_SUFFIXES,
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_frame_folder,
    is_hidden_or_system,
    natural_key,
)
from rpca_video.video.source import Source
from rpca_video.video.writers.formats import (
    open_array_writer,
    open_cutout_writer,
    open_numbers_writer,
    open_writer,
    to_rgb8,
    write_still,
)
from rpca_video.video.writers.writer import ArrayWriter, Writer

__all__ = [
    "CLIP_SUFFIXES",
    "IMAGE_SUFFIXES",
    "VIDEO_SUFFIXES",
    "ArrayWriter",
    "Source",
    "Writer",
    "array_source",
    "channels_of",
    "is_frame_folder",
    "is_hidden_or_system",
    "natural_key",
    "open_array_writer",
    "open_cutout_writer",
    "open_numbers_writer",
    "open_source",
    "open_writer",
    "to_rgb8",
    "write_still",
]
