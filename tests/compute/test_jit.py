import os
import subprocess
import sys

import pytest

PROGRAM = """
import logging, sys
import numpy as np
{prelude}
from rpca_video.background.boundary import distance
logging.basicConfig(level=logging.INFO)
print(distance(np.zeros((3, 1, 1), "f"), np.ones((3, 1, 1), "f")), "numba.np.linalg" in sys.modules)
"""
# Numba as it would be if it had given one of its members another name.
RENAME = """
import importlib.machinery, re
def get_code(self, name, original=importlib.machinery.SourceFileLoader.get_code):
    if name not in ("numba.core.caching", "numba.core.dispatcher"):
        return original(self, name)
    return compile(re.sub(r"\\b{0}\\b", "{0}_2", self.get_source(name)), self.path, "exec")
importlib.machinery.SourceFileLoader.get_code = get_code
"""


def run(cache, prelude=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", PROGRAM.format(prelude=prelude)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_second_run_loads_its_kernels_without_setting_up_the_compiler(tmp_path):
    first, second = run(tmp_path), run(tmp_path)
    assert (first.stdout, "compiling" in first.stderr) == ("[[4]] True\n", True)
    assert (second.stdout, second.stderr) == ("[[4]] False\n", "")


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 0.5)])
def test_a_damaged_cache_file_is_written_anew(tmp_path, suffix, kept):
    run(tmp_path)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    assert [run(tmp_path).stdout for _ in range(2)] == ["[[4]] True\n", "[[4]] False\n"]


@pytest.mark.parametrize("member", ["_load_overload", "_cache", "load_overload"])
def test_a_rename_in_numba_costs_only_the_quick_load(tmp_path, member):
    run(tmp_path, RENAME.format(member))
    second = run(tmp_path, RENAME.format(member))
    assert (second.stdout, second.stderr) == ("[[4]] True\n", "")
