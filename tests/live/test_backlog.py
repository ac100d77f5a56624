import threading
import time
from fractions import Fraction

import numpy as np
import pytest

from rpca_video.frames import Frame
from rpca_video.live.feed import MOST_WAITING, Arrival, Backlog
from rpca_video.live.meter import Durations

HOUR = 3600


def fill(backlog, count, due_in):
    for index in range(count):
        now = time.monotonic()
        backlog.put(Arrival(Frame(index, Fraction(index), np.empty), now, now + due_in))
    backlog.end()


def drain(backlog):
    return [arrival.frame.index for arrival in iter(lambda: backlog.take(HOUR), None)]


@pytest.mark.parametrize("count", [3, 5 * MOST_WAITING])
def test_late_frames_give_way_to_the_newest(count):
    backlog = Backlog()
    fill(backlog, count, due_in=-1)

    assert drain(backlog) == [count - 1]
    assert backlog.dropped == count - 1


def test_frames_ahead_of_their_time_wait_for_room():
    backlog = Backlog()
    threading.Thread(target=fill, args=(backlog, 100, HOUR), daemon=True).start()

    assert drain(backlog) == list(range(100))
    assert backlog.dropped == 0


def test_percentiles_are_within_one_percent():
    seconds = np.random.default_rng(0).lognormal(-4, 1, 20_000)
    durations = Durations()
    for each in seconds:
        durations.add(each)

    found = durations.describe()
    expected = np.percentile(1000 * seconds, [50, 90, 95, 99, 100], method="inverted_cdf")
    assert list(found) == ["p50", "p90", "p95", "p99", "max"]
    np.testing.assert_allclose(list(found.values()), expected, rtol=0.0101)
