import numpy as np
import pytest
from scipy import stats

from leanfit.stats.estimates import Blocks, corrected_estimate, estimate
from leanfit.stats.metrics import METRICS, choice_losses
from leanfit.stats.selection import select
from leanfit.stats.stability import stability_index
from leanfit.stats.verdict import verdict
from leanfit.tasks.calibration import learn_calibration
from leanfit.tasks.held_out import HeldOutTargets
from tests.problems import task_of


def blocks_of(y, classes=0, units=None, seed=0):
    truth = HeldOutTargets(task_of(classes), np.array(y, float), np.ones(len(y)), np.array([0, len(y)]))
    return Blocks.of(truth, np.arange(len(y)) if units is None else units, None, seed)


def test_the_interval_covers_the_true_error_without_being_useless():
    random = np.random.default_rng(0)
    ends = [estimate(METRICS["rmse"], blocks_of(random.normal(size=30)), np.zeros((30, 1)))[1:] for _ in range(200)]
    low, high = np.array(ends).T
    assert np.mean((low < 1) & (high > 1)) > 0.94
    assert np.median(high / low) < 2.3


def test_no_mistakes_on_few_rows_is_not_certainty():
    y = np.arange(20) % 2
    value, low, high = estimate(METRICS["accuracy"], blocks_of(y, 2), np.eye(2)[y])
    exact = stats.binomtest(20, 20).proportion_ci().low
    assert (value, high) == (1, 1)
    assert exact - 0.12 < low < exact


def test_copies_within_a_unit_do_not_narrow_the_interval():
    y = np.random.default_rng(0).normal(size=20)
    copied = blocks_of(np.repeat(y, 10), units=np.repeat(np.arange(20), 10))
    once = estimate(METRICS["mae"], blocks_of(y), np.zeros((20, 1)))
    assert estimate(METRICS["mae"], copied, np.zeros((200, 1))) == pytest.approx(once)


def test_the_verdict_tells_a_sure_gain_from_a_lucky_one_and_from_none():
    y = np.random.default_rng(0).normal(size=40)
    guesses, lucky = np.zeros((40, 1)), np.zeros((40, 1))
    lucky[0] = y[0]
    said = [
        verdict(METRICS["rmse"], blocks_of(y), each, guesses)
        for each in (0.8 * y[:, None], lucky, guesses, -y[:, None])
    ]
    assert said == ["useful", "unclear", "no-signal", "no-signal"]


def test_one_huge_gain_does_not_hide_that_all_the_others_agree():
    y = np.r_[np.random.default_rng(0).normal(size=39), 1000]
    assert stats.ttest_1samp(y**2, 0, alternative="greater").pvalue > 0.1
    assert verdict(METRICS["rmse"], blocks_of(y), y[:, None], np.zeros((40, 1))) == "useful"


def rare_class(scores):
    """Twenty cases in 200 rows, timid probabilities from `scores`, and guesses."""
    chance = 0.1 * np.exp(0.8 * scores) / (0.9 + 0.1 * np.exp(0.8 * scores)) / 4
    return blocks_of(np.arange(200) < 20, 2), np.c_[1 - chance, chance], np.tile([0.9, 0.1], (200, 1))


def test_a_rare_class_that_is_ranked_well_is_useful_unless_the_jobs_metric_shows_no_lead():
    evidence = rare_class(np.random.default_rng(0).normal(size=200) + 1.3 * (np.arange(200) < 20))
    assert [verdict(METRICS[name], *evidence) for name in ("roc_auc", "accuracy")] == ["useful", "unclear"]


def test_balanced_classes_get_no_second_chance_from_their_ranking():
    y = np.arange(200) % 2
    chance = (np.random.default_rng(0).normal(size=200) + 0.9 * y > 0.45) * 0.98 + 0.01  # often right, far too sure
    evidence = blocks_of(y, 2), np.c_[1 - chance, chance], np.full((200, 2), 0.5)
    assert [verdict(METRICS[name], *evidence) for name in ("roc_auc", "accuracy")] == ["useful", "unclear"]


def test_a_rare_class_that_is_ranked_at_random_is_seldom_useful():
    random = np.random.default_rng(0)
    said = [verdict(METRICS["roc_auc"], *rare_class(random.normal(size=200))) for _ in range(100)]
    assert said.count("useful") <= 3
    assert 35 < said.count("no-signal") < 65


def test_a_choice_for_the_auc_counts_the_rare_class_as_much_as_the_common_one():
    blocks, _, guesses = rare_class(np.zeros(200))
    losses = choice_losses(METRICS["roc_auc"], blocks.truth, guesses[None])[0]
    assert losses[:20].sum() == pytest.approx(losses[20:].sum(), rel=0.15)


def test_choosing_among_equal_procedures_is_optimistic_until_corrected():
    random, raw, corrected = np.random.default_rng(0), [], []
    for seed in range(100):
        blocks, losses = blocks_of(np.zeros(40), seed=seed), random.normal(size=(30, 40))
        chosen, of_slot = select(blocks, lambda shares, losses=losses: (losses @ shares.T).argmin(axis=0))
        raw.append(losses[chosen].mean())
        corrected.append(losses[of_slot, blocks.of_slot].mean())
    assert np.mean(raw) < -0.25
    assert np.mean(corrected) == pytest.approx(0, abs=0.06)


def test_stability_is_one_for_agreement_and_about_zero_for_chance():
    chance = np.random.default_rng(0).random((50, 200)) < 0.1
    assert stability_index(np.tile(chance[0], (5, 1))) == 1
    assert stability_index(chance) == pytest.approx(0, abs=0.01)
    assert stability_index(np.array([[1, 1, 0, 0], [1, 0, 1, 0]], bool)) == 0
    assert stability_index(np.ones((5, 3), bool)) is None


@pytest.mark.parametrize("distortion", [0.3, 3.0])
def test_calibration_recovers_the_true_probabilities(distortion):
    random = np.random.default_rng(0)
    true = random.dirichlet([4, 3, 2], size=6000)
    y = (random.random((6000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    given = (true * [1, 1.3, 1]) ** distortion
    given /= given.sum(axis=1, keepdims=True)
    calibrated = learn_calibration(given, y, np.ones(6000)).apply(given)
    assert np.abs(calibrated - true).mean() < 0.02 < np.abs(given - true).mean() / 4


@pytest.mark.parametrize(("name", "good"), [("rmse", 1), ("r2", 2)])
def test_only_the_good_end_of_a_corrected_interval_allows_that_the_winner_was_truly_better(name, good):
    y = np.random.default_rng(0).normal(size=(40, 1))
    metric, blocks = METRICS[name], blocks_of(y[:, 0])
    expected = list(estimate(metric, blocks, 0.3 * y))
    assert list(corrected_estimate(metric, blocks, 0.3 * y, 0.1 * y)) == expected
    expected[good] = estimate(metric, blocks, 0.6 * y)[good]
    assert list(corrected_estimate(metric, blocks, 0.3 * y, 0.6 * y)) == expected
