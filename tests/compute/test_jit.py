import os
import subprocess
import sys

PROGRAM = """
import logging, sys
import numpy as np
from rpca_video.separation.model.seams import distance
logging.basicConfig(level=logging.INFO)
print(distance(np.zeros((3, 1, 1), "f"), np.ones((3, 1, 1), "f")), "numba.np.linalg" in sys.modules)
"""


def run(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_second_run_loads_its_kernels_without_setting_up_the_compiler(tmp_path):
    first, second = run(tmp_path), run(tmp_path)
    assert (first.stdout, "compiling" in first.stderr) == ("[[4]] True\n", True)
    assert (second.stdout, second.stderr) == ("[[4]] False\n", "")
