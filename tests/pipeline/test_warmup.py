import numpy as np
import psutil
import pytest

from rpca_video.compute.jit import kernel
from rpca_video.frames import Layout
from rpca_video.pipeline import warmup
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
WARM_UP = """
import runpy, pickle, sys
from pathlib import Path
from rpca_video.video import open_source
sys.argv[1] = pickle.dumps(open_source(Path("clip.mp4"), planar=True).layout).hex()
runpy.run_module("rpca_video.pipeline.warmup", run_name="__main__")
sys.exit()
"""


def compile_something():
    def double(value):
        return 2 * value

    compiled = kernel(double)
    compiled._cache.flush()
    compiled(1)


def second_processes():
    children = (child for child in psutil.Process().children() if child.status() != "zombie")
    return sum(warmup.__name__ in child.cmdline() for child in children)


@pytest.mark.parametrize(("cores", "count"), [(1, 0), (2, 1)])
def test_a_spare_core_helps_only_once_something_is_compiled(monkeypatch, cores, count):
    monkeypatch.setattr(warmup, "thread_count", lambda: cores)
    with warmup.compiling_ahead(LAYOUT):
        assert second_processes() == 0
        compile_something()
        compile_something()
        assert second_processes() == count
    assert second_processes() == 0


def test_the_second_process_compiles_most_of_what_the_command_needs(hopping_video):
    needed = run_process("separate", hopping_video, "-q", prelude=LISTING).out.splitlines()
    ahead = run_process("separate", hopping_video, "-q", prelude=LISTING + WARM_UP).out.splitlines()
    assert len(set(ahead) & set(needed)) > 0.7 * len(needed) > 10
