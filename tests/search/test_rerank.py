import numpy as np
from scipy.stats import ttest_rel

from leanfit.search.parsimony.rerank import SIGNIFICANCE, tiers_by_test, tiers_by_tolerance


def test_tiers_agree_with_scipys_paired_test():
    random = np.random.default_rng(0)
    losses = 1e6 + random.normal(size=8) + random.normal(size=(60, 8)) + np.linspace(0, 6, 60)[:, None]
    expected = [0]
    for candidate in range(1, 60):
        worse = ttest_rel(losses[candidate], losses[expected[-1]], alternative="greater").pvalue < SIGNIFICANCE
        expected.append(candidate if worse else expected[-1])
    assert tiers_by_test(losses).tolist() == expected
    assert 4 < len(set(expected)) < 30


def test_equal_losses_do_not_differ_and_an_undefined_fold_is_left_out():
    losses = np.array([[1, 2, np.nan, 3], [1, 2, np.nan, 3], [2, 3, np.nan, 4]])
    assert tiers_by_test(losses).tolist() == [0, 0, 2]


def test_one_fold_shows_no_two_candidates_to_be_equal():
    assert tiers_by_test(np.array([[1, np.nan], [1.001, np.nan]])).tolist() == [0, 1]


def test_the_first_candidate_that_is_worse_anchors_the_next_tier():
    assert tiers_by_tolerance(np.array([10, 11, 12, 13, 14, 19]), 0.25).tolist() == [0, 0, 0, 3, 3, 5]
