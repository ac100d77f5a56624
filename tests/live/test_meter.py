import numpy as np

from rpca_video.live.meter import Durations


def test_percentiles_are_within_one_percent():
    seconds = np.random.default_rng(0).lognormal(-4, 1, 20_000)
    durations = Durations()
    for each in seconds:
        durations.add(each)

    found = durations.describe()
    expected = np.percentile(1000 * seconds, [50, 90, 95, 99, 100], method="inverted_cdf")
    assert list(found) == ["p50", "p90", "p95", "p99", "max"]
    np.testing.assert_allclose(list(found.values()), expected, rtol=0.0101)
