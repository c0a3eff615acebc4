import numpy as np
from scipy.stats import ttest_rel

from leanfit.stats.rerank import SIGNIFICANCE, significantly_worse, tiers


def test_pairs_agree_with_scipys_paired_test():
    random = np.random.default_rng(0)
    losses = 1e6 + random.normal(size=8) + random.normal(size=(12, 8)) + np.linspace(0, 2, 12)[:, None]
    worse = significantly_worse(losses)
    for a, b in zip(*np.nonzero(~np.eye(12, dtype=bool)), strict=True):
        assert worse[a, b] == (ttest_rel(losses[b], losses[a], alternative="greater").pvalue < SIGNIFICANCE)
    assert 10 < worse.sum() < 60


def test_equal_losses_do_not_differ_and_an_undefined_fold_is_left_out():
    losses = np.array([[1, 2, np.nan, 3], [1, 2, np.nan, 3], [2, 3, np.nan, 4]])
    assert significantly_worse(losses)[0].tolist() == [False, False, True]


def test_the_first_candidate_that_is_worse_anchors_the_next_tier():
    losses = np.array([0, 1, 2, 3, 4, 9])
    assert tiers(losses - losses[:, None] > 2).tolist() == [0, 0, 0, 3, 3, 5]
