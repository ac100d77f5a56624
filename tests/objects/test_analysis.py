"""Objects, events and zones, from masks that are exact."""

from fractions import Fraction

import numpy as np
import pytest

from rpca_video.frames import UINT8, Frame, Layout
from rpca_video.objects.analysis import Analysis, Origin
from rpca_video.options import EventOptions, Zone
from rpca_video.steps import Step

WIDTH, HEIGHT, RATE, SIDE = 200, 100, 25, 16
RED, BLUE = (220, 30, 30), (30, 30, 220)


def follow(count, *things, hidden=np.s_[:0], **options):
    """A thing is a colour, and a function from a frame's index to its left and top, or None."""
    origin = Origin(1, 0.0, 1 / RATE, WIDTH, HEIGHT)
    analysis = Analysis(Layout("rgb", WIDTH, HEIGHT, UINT8), origin, EventOptions(**options))
    rows = []
    analysis.listeners.append(rows.extend)
    for index in range(count):
        pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        for colour, path in things:
            if place := path(index):
                pixels[place[1] : place[1] + SIDE, place[0] : place[0] + SIDE] = colour
        pixels[:, hidden] = 0
        analysis.add(Step(Frame(index, Fraction(index, RATE), pixels.copy), pixels, pixels.any(2)))
    analysis.finish()
    return rows, analysis


def spans(analysis):
    return [(event.first_frame, event.last_frame) for event in analysis.events.ended]


@pytest.mark.parametrize("other", [RED, BLUE], ids=["alike", "unlike"])
def test_ids_and_centroids_survive_a_head_on_crossing(other):
    paths = (lambda n: (10 + 2 * n, 40)), (lambda n: (170 - 2 * n, 43))
    rows, _ = follow(80, (RED, paths[0]), (other, paths[1]))

    assert [row.id for row in rows] == [1, 2] * 80
    for row in rows:
        true = np.add(paths[row.id - 1](row.frame - 1), (SIDE - 1) / 2)
        assert np.hypot(*(true - (row.x, row.y))) <= 1.5


def test_colours_tell_who_turned_back():
    left, right = (lambda n: (90 - 2 * abs(n - 40), 40)), (lambda n: (96 + 2 * abs(n - 40), 40))
    rows, _ = follow(80, (RED, left), (BLUE, right))
    assert [(row.id, row.x < 100) for row in rows[-2:]] == [(1, True), (2, False)]


@pytest.mark.parametrize("width", [4, 50])
def test_an_id_survives_a_pole_or_a_wall(width):
    rows, analysis = follow(85, (RED, lambda n: (5 + 2 * n, 40)), hidden=np.s_[80 : 80 + width])
    assert {row.id for row in rows} == {1}
    assert spans(analysis) == [(1, 85)]


def test_an_id_survives_a_rest_in_which_the_mask_loses_it():
    def path(n):
        return None if 50 <= n < 300 else (10 + 2 * min(n, 30) + 2 * max(n - 300, 0), 40)

    rows, analysis = follow(340, (RED, path))
    assert {row.id for row in rows} == {1}
    assert spans(analysis) == [(1, 50), (301, 340)]


def test_a_thing_that_waits_before_it_moves_counts_from_its_first_frame():
    rows, analysis = follow(120, (RED, lambda n: (10 + 2 * max(n - 100, 0), 40)))
    assert (len(rows), spans(analysis)) == (120, [(1, 120)])


def test_a_lamp_a_flash_and_rain_are_no_objects():
    drops = np.random.default_rng(0).integers(10, (WIDTH - 30, HEIGHT - 30), (100, 2)).tolist()
    lamp, flash = (lambda n: n > 20 and (20, 20)), (lambda n: 50 <= n < 60 and (3 * n - 60, 60))
    for path in (lamp, flash, drops.__getitem__):
        assert follow(100, (RED, path))[0] == []
    assert spans(follow(100, (RED, flash), min_duration=0.4)[1]) == [(51, 60)]
    assert follow(100, (RED, flash), min_duration=0.4, min_size=SIDE**2 + 1)[0] == []


def test_a_thing_below_the_least_size_is_no_part_of_the_object_that_it_passes():
    corners = np.mgrid[:48:SIDE, :48:SIDE].reshape(2, -1).T.tolist()
    lorry = [(RED, lambda n, x=x, y=y: (10 + x + n, 10 + y)) for x, y in corners]
    rows, _ = follow(80, *lorry, (BLUE, lambda n: (180 - 2 * n, 62)), min_size=1000)
    assert [(row.id, row.area) for row in rows] == [(1, 48 * 48)] * 80


@pytest.mark.parametrize(("gap", "expected"), [(1, [(1, 25), (51, 75)]), (1.04, [(1, 75)])])
def test_only_a_shorter_pause_than_the_gap_joins_events(gap, expected):
    path = (RED, lambda n: n % 50 < 25 and (10 + 4 * (n % 50), 10 + n // 50 * 60))
    assert spans(follow(100, path, gap=gap)[1]) == expected


def test_zones_count_time_and_entries_but_not_trembling_on_the_line():
    def path(n):  # Twice into the right half, and then along its edge.
        return (2 * abs((n + 60) % 120 - 60), 40) if n < 168 else (92 + n % 2, 40)

    zones = Zone("right", (100, 0, 100, 100)), Zone("never", (0, 0, 50, 0, 0, 20))
    rows, analysis = follow(200, (RED, path), zones=zones)
    right, never = analysis.zones.uses()

    inside = [row for row in rows if row.x + 0.5 >= 100]
    assert inside == [row for row in rows if row.zone == "right"]
    assert right == ("right", pytest.approx(len(inside) / RATE), 2, 1)
    assert never == ("never", 0, 0, 0)
    assert analysis.events.ended[0].zones == ("right",)
