import numpy as np
import pytest

from leanfit.search.auto.rule import FAVOURITE, choose
from leanfit.search.base import ProposalKey
from leanfit.tasks.regression import Regression


def chosen(losses, limits, favourite=None):
    keys = [ProposalKey(FAVOURITE.procedure if at == favourite else "bred", limit) for at, limit in enumerate(limits)]
    return choose(keys, np.array(losses), np.full((1, 100), 0.01), Regression())[0]


def about(loss, noise):
    return loss + np.tile([noise, -noise], 50)


@pytest.mark.parametrize(
    ("gain", "noise", "expected"),
    [(0.02, 1.0, 0), (0.2, 2.0, 1), (0.02, 0.05, 1)],
    ids=["a small, doubtful gain", "a large, doubtful gain", "a small, sure gain"],
)
def test_twice_the_columns_must_bring_a_gain_that_is_large_or_sure(gain, noise, expected):
    assert chosen([np.ones(100), about(1 - gain, noise)], [4, 8]) == expected


def test_halving_a_loss_that_is_next_to_nothing_buys_no_column():
    assert chosen([np.ones(100), np.full(100, 2e-9), np.full(100, 1e-9)], [0, 1, 2]) == 1


@pytest.mark.parametrize(("noise", "expected"), [(2.0, 0), (0.5, 1)])
def test_the_favourite_yields_only_to_a_clear_lead(noise, expected):
    losses = [np.ones(100), about(0.8, noise)]
    assert chosen(losses, [4, 2], favourite=0) == expected
    assert chosen(losses, [4, 2]) == 1


@pytest.mark.parametrize(("loss", "expected"), [(0.98, 1), (1.02, 0)])
def test_the_favourite_must_be_ahead_of_guessing(loss, expected):
    assert chosen([np.ones(100), about(loss, 2.0)], [0, 3], favourite=1) == expected


def test_a_sure_lead_of_a_trifle_buys_no_column():
    assert chosen([np.ones(100), np.full(100, 0.1), np.full(100, 0.0999)], [0, 3, 4]) == 1


def test_the_favourite_adds_no_column_to_a_model_that_is_all_but_perfect():
    assert chosen([np.ones(100), np.full(100, 0.002), about(0.002, 0.01)], [0, 1, 2], favourite=2) == 1
