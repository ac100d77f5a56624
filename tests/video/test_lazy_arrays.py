"""Arrays that live on disk are read piece by piece, and other objects are told what to pass."""

import sys

import dask.array
import h5py
import numpy as np
import psutil
import pytest
from scipy import sparse

from rpca_video.errors import InputError
from rpca_video.video import array_source
from tests.video.clips import read

FRAMES = np.random.default_rng(0).integers(256, size=(30, 10, 12)).astype(np.uint8)


class Chunked:
    """Like a Zarr array, but it notes what is read and cannot be converted whole."""

    shape, dtype, chunks = FRAMES.shape, FRAMES.dtype, (8, 5, 12)

    def __init__(self):
        self.reads = []

    def __getitem__(self, frames):
        self.reads.append(frames.start)
        return FRAMES[frames]


def test_each_chunk_is_read_once_and_only_when_it_is_needed():
    array = Chunked()
    assert np.array_equal(read(array_source(array, start=1, fps=10)), FRAMES[10:])
    assert array.reads == [8, 16, 24]


@pytest.mark.parametrize("chunks", [None, (7, 5, 6)])
def test_hdf5_and_dask(tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("frames", data=FRAMES.astype(">u2"), chunks=chunks)
        assert np.array_equal(read(array_source(stored)), FRAMES)
    assert np.array_equal(read(array_source(dask.array.from_array(FRAMES, chunks or -1))), FRAMES)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count mapped pages otherwise")
def test_a_memory_map_does_not_stay_resident(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (200, 500, 1000))
    before = psutil.Process().memory_info().rss
    assert not any(frame.pixels.any() for frame in array_source(mapped[1:]).frames())
    assert psutil.Process().memory_info().rss - before < mapped.nbytes / 4


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_changes_to_a_memory_map_are_kept(tmp_path, mode):
    np.save(tmp_path / "a.npy", np.zeros_like(FRAMES))
    mapped = np.load(tmp_path / "a.npy", mmap_mode=mode)
    mapped[:] = FRAMES
    assert np.array_equal(read(array_source(mapped)), FRAMES)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (iter(FRAMES), "np.stack"),
        (sparse.csr_array(FRAMES[0]), "toarray"),
        ([FRAMES[0], FRAMES[1, 1:]], "one shape"),
    ],
)
def test_what_is_no_array_is_told_what_to_pass(given, advice):
    with pytest.raises(InputError, match=advice):
        array_source(given)
