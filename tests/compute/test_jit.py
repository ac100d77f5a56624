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


@pytest.mark.parametrize("edit", [("= 2", "= 3"), ("x * 5", "x * 6")])
def test_a_kernel_is_compiled_anew_when_what_it_imports_has_changed(tmp_path, edit):
    header = "from rpca_video.compute.jit import kernel\n"
    sources = {
        "constant": "TERM = 2",
        "inner": header + "@kernel\ndef times(x): return x * 5",
        "outer": header + "from constant import TERM\nfrom inner import times\n"
        "@kernel\ndef both(x): return times(x) + TERM\nprint(both(1))",
    }
    printed = []
    for old, new in ("", ""), edit:
        for name, text in sources.items():
            if not old or old in text:
                (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        command = [sys.executable, "-B", tmp_path / "outer.py"]
        printed.append(subprocess.check_output(command, text=True))
    assert printed == ["7\n", "8\n"]
