from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_video.cli.notation import parse_outputs, parse_rate, parse_seconds, parse_size
from rpca_video.options import OUTPUTS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@seeded
@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_a_clock_time_is_its_seconds(hours, minutes, milliseconds):
    seconds = milliseconds / 1000
    expected = 3600 * hours + 60 * minutes + seconds
    assert parse_seconds(f"{hours}:{minutes:02d}:{seconds:06.3f}") == pytest.approx(expected)
    assert parse_seconds(f"{expected:.3f}") == pytest.approx(expected)


@seeded
@given(st.integers(1, 9999), st.integers(0, 3), st.sampled_from(["", "B", "b", "iB"]))
def test_a_size_is_in_powers_of_1024(number, power, ending):
    assert parse_size(f"{number}.5{'KMgT'[power]}{ending}") == (number + 0.5) * 1024 ** (power + 1)


@seeded
@given(st.integers(1, 60_000), st.integers(1, 1001))
def test_a_rate_may_be_a_ratio(frames, seconds):
    assert parse_rate(f"{frames}/{seconds}") == frames / seconds


@seeded
@given(st.lists(st.sampled_from(list(OUTPUTS)), min_size=1))
def test_order_and_repeats_of_outputs_do_not_matter(names):
    assert parse_outputs(", ".join(names)) == parse_outputs(",".join(sorted(set(names))))
    assert set(parse_outputs(",".join(names))) == set(names)


@pytest.mark.parametrize("parse", [parse_seconds, parse_size, parse_rate])
@seeded
@given(text=st.text() | st.text("0123456789:./-eGMB "))
def test_any_text_is_a_finite_number_or_a_value_error(parse, text):
    with suppress(ValueError):
        assert 0 <= parse(text) < float("inf")


@pytest.mark.parametrize("parse", [parse_seconds, parse_size, parse_rate])
@pytest.mark.parametrize("text", ["", "-1", "nan", "inf", "1/0", "1:2:3:4", "1e999"])
def test_nonsense_is_refused(parse, text):
    with pytest.raises(ValueError, match="is not"):
        parse(text)
