import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanfit.report.axes import axis, count_axis, score_axis
from leanfit.report.labels import percent, to_within

numbers = st.just(0.0) | st.floats(1e-100, 1e100) | st.floats(-1e100, -1e-100)


@given(st.lists(numbers, min_size=1, max_size=4))
def test_an_axis_holds_its_values_and_its_labels_say_where_its_ticks_are(values):
    scale = axis("", values)
    assert all(0 < place < 100 for place in scale.at(values))
    assert 2 <= len(set(scale.ticks.values())) == len(scale.ticks) <= 8
    for tick, label in scale.ticks.items():
        assert 0 <= scale.at(tick) <= 100
        assert scale.at(float(label.replace(",", ""))) == pytest.approx(scale.at(tick), abs=0.1)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0, 1], ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        ([1e12, 1.002e12], ["1.000e12", "1.001e12", "1.002e12"]),
        ([0, 2e-9, math.inf, math.nan], ["0", "1e-9", "2e-9"]),
    ],
)
def test_ticks_are_round_at_any_magnitude(values, labels):
    assert list(axis("", values).ticks.values()) == labels


def test_counts_have_whole_ticks_and_spread_out_when_they_reach_far():
    assert list(count_axis("", [1, 2]).ticks.values()) == ["1", "2"]
    wide = count_axis("", [0, 1, 2, 48, 4000])
    assert list(wide.ticks.values()) == ["0", "1", "10", "100", "1,000"]
    assert wide.at(2) - wide.at(1) > 4


def test_a_share_is_in_percent_and_never_has_a_tick_past_its_bounds():
    assert list(score_axis("accuracy", [1.0]).ticks.values()) == ["90%", "95%", "100%"]


def test_a_prediction_keeps_the_digits_that_its_error_leaves_meaningful():
    assert [to_within(1013.254, error) for error in (0.3, 40, None)] == ["1,013.25", "1,013", "1,013"]


def test_rounding_never_makes_the_likely_certain():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
