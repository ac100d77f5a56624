"""Whether the kernels are vectorised

The kernels that the methods use on a small and a large clip are compiled afresh, and their x86
assembly is searched for arithmetic on 256- or 512-bit registers, and for masked stores, which are
slow on some processors.
"""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np

import rpca_video as rv
from benchmarks.harness import Table, load_frames, main

VECTOR = re.compile(r"\tvp?(add|sub|mul|div|fn?m|min|max|cmp|cvt|shuf|perm|unpck)\w*\t.*%[yz]mm")
MASKED_STORE = re.compile(r"\tvp?maskmov\w+\t%\w+, %\w+, .*\(")


def use_kernels(data: Path) -> None:
    clip = data / "clips/car-detection.mp4"
    rv.separate(clip, duration=3)
    frames = load_frames(clip, 30, first=60, width=96)
    for method in ("auto", "online", "rirpca"):
        rv.separate(frames, method, drop=0.3)
    for method in ("apg", "ist"):
        rv.decompose(frames.reshape(len(frames), -1).astype(np.float32), method, max_iter=2)


def tables(data: Path) -> Iterator[Table]:
    use_kernels(data)
    kinds: dict[str, list[str]] = {"vectorised": [], "scalar": [], "with masked stores": []}
    for kernel in gc.get_objects():
        if type(kernel) is numba.core.registry.CPUDispatcher and kernel.signatures:
            if not kernel.__module__.startswith("rpca_video"):
                continue
            types = kernel.signatures[0]  # Code from the cache cannot be inspected.
            fresh = numba.jit(types, **kernel.targetoptions)(kernel.py_func)
            code = fresh.inspect_asm(types)
            kind = "vectorised" if VECTOR.search(code) else "scalar"
            name = f"`{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}`"
            kinds["with masked stores" if MASKED_STORE.search(code) else kind].append(name)
    rows = [
        [kind, len(names), "the others" if kind == "vectorised" else ", ".join(sorted(names))]
        for kind, names in kinds.items()
    ]
    yield Table("Kernels", ["Kind", "Count", "Which"], rows)


if __name__ == "__main__":
    main(tables, __doc__)
