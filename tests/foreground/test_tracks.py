import numpy as np
import pytest

from rpca_video.foreground.regions import Regions
from rpca_video.foreground.tracks import REACH, TRACK_CUES, RegionTracker, with_later_frames


def frame(*blobs):
    """Each blob is a 4 × 4 square: its left edge, its top edge and its log-odds."""
    odds = np.full((60, 90), -9, np.float32)
    for left, top, value in blobs:
        odds[top : top + 4, left : left + 4] = value
    return Regions.of(odds)


def verdicts(frames):
    judged = with_later_frames((each, each, False) for each in frames)
    return [regions.mask(tracker.shifts(age)) for regions, tracker, age in judged]


def test_a_track_s_cues_tell_travel_from_swinging_and_from_a_flash():
    tracker = RegionTracker(REACH)
    for t in range(2 * REACH + 1):
        blobs = (5 + 3 * t, 5, 2), (40 + 3 * (t % 2), 25, 2), *[(70, 50, 2)] * (t == REACH)
        tracker.add(frame(*blobs).measures)
    cues = dict(zip(TRACK_CUES, tracker.cues(REACH).T, strict=True))
    assert cues["share of the nearby frames that the track reaches"].tolist() == [1, 1, 0]
    assert cues["mean log-odds in those"].tolist() == [2, 2, 0]
    assert cues["distance travelled"] == pytest.approx([60 / 34, 0, 0])
    assert cues["straightness"] == pytest.approx([60 / 31, 0, 0])


def test_a_doubtful_region_is_an_object_only_if_it_travels_and_a_clear_one_always():
    frames = [
        frame((5 + 3 * t, 5, 0.1), *[(70, 50, 0.1), (20, 50, 6)] * (t == 8)) for t in range(16)
    ]
    mask = verdicts(frames)[8]
    assert (mask[6, 30], mask[51, 71], mask[51, 21]) == (1, 0, 1)


def test_repeated_frames_count_once():
    frames = [frame((5 + 3 * t, 5, 1), *[(70, 50, 1)] * (t == 3)) for t in range(4)]
    once, twice = (
        [
            tracker.cues(age)
            for _, tracker, age in with_later_frames(
                (0, each, n > 0) for each in frames for n in range(times)
            )
        ]
        for times in (1, 2)
    )
    assert len(twice) == 8
    np.testing.assert_array_equal(once[-1], twice[-1])
    np.testing.assert_array_equal(once[-1], twice[-2])
