import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from rpca_video.compute.threads import map_ahead, map_rows, serial_blas


def blas_threads():
    return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_overlapping_solves_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == 1
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_mapping_ahead_keeps_order_and_takes_only_a_few_items_early():
    items = iter(range(1000))
    results = map_ahead(lambda item: -item, items)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) < 30


def test_bands_cover_each_row_once():
    for height in (1, 7, 270):
        assert np.concatenate(map_rows(np.arange, height)).tolist() == list(range(height))
