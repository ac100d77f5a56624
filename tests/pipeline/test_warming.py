import numpy as np
import psutil
import pytest

from rpca_video.clip import Layout
from rpca_video.compute.jit import kernel
from rpca_video.pipeline import warming
from tests.application import run_process

LAYOUT = Layout("yuv420", 64, 48, np.dtype(np.uint8))
# Prints the kernels that the process has used, with their types.
LISTING = """
import atexit, gc, numba
@atexit.register
def list_kernels():
    gc.unfreeze()
    for kernel in gc.get_objects():
        if type(kernel) is numba.core.registry.CPUDispatcher and "rpca" in kernel.__module__:
            for types in kernel.signatures:
                print(kernel.__module__, kernel.__name__, types)
"""
BACKWARDS = """
from pathlib import Path
from rpca_video.pipeline.warming import work_backwards
from rpca_video.video import open_source
work_backwards(open_source(Path("clip.mp4"), planar=True).layout)
"""


def compile_something():
    def double(value):
        return 2 * value

    compiled = kernel(double)
    compiled._cache.flush()
    compiled(1)


def helpers():
    children = (child for child in psutil.Process().children() if child.status() != "zombie")
    return sum(warming.__name__ in child.cmdline() for child in children)


@pytest.mark.parametrize(("cores", "count"), [(1, 0), (2, 1)])
def test_a_spare_core_helps_only_once_something_is_compiled(monkeypatch, cores, count):
    monkeypatch.setattr(warming, "thread_count", lambda: cores)
    with warming.compiling_ahead(LAYOUT):
        assert helpers() == 0
        compile_something()
        compile_something()
        assert helpers() == count
    assert helpers() == 0


def test_the_helper_compiles_only_what_the_command_needs(hopping_video):
    needed = run_process("separate", hopping_video, "-q", prelude=LISTING).out.splitlines()
    ahead = run_process(
        "separate", hopping_video, "-q", prelude=LISTING + BACKWARDS
    ).out.splitlines()
    assert len(ahead) >= 10
    assert set(ahead) <= set(needed)
