import threading
import time
from fractions import Fraction

import numpy as np
import pytest

from rpca_video.frames import Frame
from rpca_video.live.feed import MOST_WAITING, Arrival, Backlog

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
