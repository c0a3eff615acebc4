import numpy as np
import pytest

from leanfit.stats.threshold import repeats_widening


def widening(rows_each, shared, seed=0, units=4000):
    """A unit's rows are called alike with the chance `shared`, which is then their correlation."""
    random, unit = np.random.default_rng(seed), np.repeat(np.arange(units), rows_each)
    classes = unit % 2
    alike, common = random.random(units) < shared, random.random(units)
    called = np.where(alike[unit], common[unit], random.random(len(unit))) < np.where(classes, 0.9, 0.4)
    return repeats_widening(1.0 * called, np.ones(len(unit)), classes, unit)


@pytest.mark.parametrize(("rows_each", "shared"), [(1, 0.0), (3, 1.0)])
def test_single_rows_and_exact_copies_widen_nothing(rows_each, shared):
    assert widening(rows_each, shared) == pytest.approx(1.0)


def test_repeats_widen_by_what_the_design_effect_leaves():
    assert widening(3, 0.5) == pytest.approx(np.sqrt(3 / (1 + 2 * 0.5)), rel=0.03)


def test_large_batches_of_unlike_rows_widen_by_the_root_of_two():
    assert widening(50, 0.0, units=40) == pytest.approx(np.sqrt(2))


def test_calls_that_never_vary_widen_nothing():
    assert repeats_widening(np.ones(4), np.ones(4), np.array([0, 0, 1, 1]), np.arange(4)) == 1.0
