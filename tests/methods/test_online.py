import numpy as np
import pytest

import rpca_video as rv
from rpca_video.methods.history import WHOLE_FRAMES, Sample, Window
from tests.footage import HEIGHT, WIDTH, bad_share, f_measure, film, record, walk, wall


def track(frames, **settings):
    with rv.OnlineSeparator(**settings) as separator:
        steps = [separator.update(frame) for frame in frames]
    return np.array([s.background for s in steps]), np.array([s.mask for s in steps])


def test_uses_only_the_past_and_repeats_itself():
    frames = record(film(wall(), [None] * 5 + list(walk(75)))[0])
    whole, start = track(frames, refresh=20), track(frames[:50], refresh=20)
    assert np.array_equal(whole[0][:50], start[0])
    assert np.array_equal(whole[1][:50], start[1])


def test_an_object_in_the_first_frame_leaves_no_ghost():
    frames, masks = film(wall(), walk(60))
    backgrounds, found = track(record(frames))
    assert f_measure(found[20:], masks[20:]) > 0.96
    assert bad_share(backgrounds[20:], wall()) < 0.002


def test_whoever_stops_stays_foreground_through_refreshes():
    frames, masks = film(wall(), [None] * 10 + list(walk(20)[:10]) + [50] * 130)
    _, found = track(record(frames), refresh=25)
    assert f_measure(found[-50:], masks[-50:]) > 0.97


def test_what_outstays_the_window_becomes_background():
    frames, _ = film(wall(), [None] * 10 + [50] * 110)
    _, found = track(record(frames), refresh=10, window=40)
    assert found[20].any()
    assert not found[-10:].any()


def hard_light():
    lit = wall()
    lit[:, 20:70] *= 1.6
    return lit


@pytest.mark.parametrize(
    "after",
    [wall() * 0.5, hard_light(), np.roll(wall(), (4, 7), (0, 1)), wall(3)],
    ids=["dimmed", "hard light", "bumped", "turned away"],
)
def test_a_sudden_change_is_over_within_a_second(after):
    views = np.array([wall()] * 60 + [after] * 70)
    frames, masks = film(views, [None] * 85 + list(walk(45)))
    backgrounds, found = track(record(frames))
    assert not found[80:85].any()
    assert bad_share(backgrounds[80:], after.clip(0, 255)) < 0.005
    assert f_measure(found[85:], masks[85:]) > 0.95


def test_a_lorry_is_no_sudden_change():
    lorry = wall(7, HEIGHT, 3 * WIDTH)[20:80] * [1.4, 0.5, 0.3]
    frames, masks = film(wall(), [None] * 49)
    for step in range(1, 10):
        frames[39 + step, 20:80, : 12 * step] = lorry[:, -12 * step :]
        masks[39 + step, 20:80, : 12 * step] = True
    assert f_measure(track(record(frames))[1][40:], masks[40:]) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_outliers_leak_into_least_squares_but_not_into_the_robust_fit(seed):
    rng = np.random.default_rng(seed)
    truth = (rng.normal(size=(300, 3)) @ rng.normal(size=(3, 50))).reshape(-1, 5, 10)
    outliers = (rng.random(truth.shape) < 0.05) * rng.uniform(-10, 10, truth.shape)
    frames = truth + outliers + rng.normal(0, 0.01, truth.shape)
    robust, plain = (
        np.std(track(frames, projection=name)[0][200:] - truth[200:])
        for name in ("robust", "least-squares")
    )
    assert robust < 0.01 < 0.1 < plain


def test_the_window_stays_bounded_and_evenly_spread():
    window = Window(length=500, capacity=20)
    for number in range(5000):
        window.offer(Sample(number, None, number, None))
    numbers = [sample.number for sample in window.samples]
    assert 18 <= len(numbers) <= 20
    assert 4470 < numbers[0] < 4560
    assert np.diff(numbers).max() <= 50
    assert sum(sample.pixels is not None for sample in window.samples) == WHOLE_FRAMES
