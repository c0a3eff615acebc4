import numpy as np
import pytest

from leanfit.search.auto.rule import FAVOURITE, REFERENCES, choose
from leanfit.search.base import ProposalKey
from leanfit.tasks.regression import Regression


def chosen(losses, limits, procedures=REFERENCES[:1] * 3):
    keys = list(map(ProposalKey, procedures, limits))
    return choose(keys, np.array(losses), np.full((1, 100), 0.01), Regression())[0]


@pytest.mark.parametrize(
    ("gain", "noise", "expected"),
    [(0.02, 1.0, 0), (0.2, 2.0, 1), (0.02, 0.05, 1)],
    ids=["a small, doubtful gain", "a large, doubtful gain", "a small, sure gain"],
)
def test_twice_the_columns_must_bring_a_gain_that_is_large_or_sure(gain, noise, expected):
    assert chosen([np.ones(100), 1 - gain + np.tile([noise, -noise], 50)], [4, 8]) == expected


def test_halving_a_loss_that_is_next_to_nothing_buys_no_column():
    assert chosen([np.ones(100), np.full(100, 2e-9), np.full(100, 1e-9)], [0, 1, 2]) == 1


def test_one_procedures_luck_does_not_win_for_its_size():
    wobble = np.tile([3.0, -3.0], 50)
    lucky, sure = 0.8 + wobble, 0.8 + wobble / 30
    for rival, expected in ((lucky, 0), (sure, 2)):
        assert chosen([np.ones(100), np.ones(100), rival], [1, 4, 4], [*REFERENCES[:2], "rival"]) == expected


@pytest.mark.parametrize(("noise", "expected"), [(2.0, 0), (0.5, 1)])
def test_the_favourite_yields_only_to_a_lead_of_a_standard_error(noise, expected):
    losses = [np.ones(100), 0.9 + np.tile([noise, -noise], 50)]
    assert chosen(losses, [4, 4], [FAVOURITE, REFERENCES[0]]) == expected
    assert chosen(losses, [4, 4], ["rival", REFERENCES[0]]) == 1
