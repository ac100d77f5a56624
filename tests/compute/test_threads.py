import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from rpca_video.compute import limits, threads
from rpca_video.compute.threads import map_ahead, map_rows, serial_blas


def blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_overlapping_solves_give_blas_its_threads_back():
    before, first, second = blas_threads(), serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000", "pod/app/cpu.max": "max 100000"}, 4),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "5000", "cpu/cpu.cfs_period_us": "10000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10000"}, 64),
    ],
)
def test_a_container_s_quota_limits_the_threads(tmp_path, monkeypatch, groups, files, cores):
    for name, text in (files | {"groups": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr(limits, "CGROUP_MEMBERSHIPS", tmp_path / "groups")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "_cpu_quota", limits.cpu_quota)
    monkeypatch.setattr(threads, "_limit", None)
    assert threads.thread_count() == cores


def test_mapping_ahead_keeps_order_and_takes_only_a_few_items_early():
    items = iter(range(1000))
    results = map_ahead(lambda item: -item, items)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) < 30


def test_bands_cover_each_row_once():
    for height in (1, 7, 270):
        assert np.concatenate(map_rows(np.arange, height)).tolist() == list(range(height))
