import numpy as np
import pytest

from leanfit.stats.estimates import Blocks, estimate
from leanfit.stats.metrics import METRICS
from leanfit.tasks.held_out import HeldOutTargets
from leanfit.tasks.survival import Survival
from tests.lives import hazards, kaplan_meier, lives, pairs_in_order, signed

TASK = Survival(horizon=60.0)


def truth_of(y, weights=None, starts=None):
    return HeldOutTargets(TASK, y, np.ones(len(y)) if weights is None else weights, np.array(starts or [0, len(y)]))


def value(metric, truth, risks):
    return METRICS[metric].evaluate(truth, risks[None, :, None])[0][0]


def tied_case(seed, rows=90):
    frame = lives(rows, seed=seed)
    return signed(frame.assign(days=np.ceil(frame.days / 20) * 20)), np.log(60 * hazards(frame)).round(1)


@pytest.mark.parametrize("seed", range(4))
def test_concordance_in_each_fold_equals_a_count_of_pairs_with_tied_times_and_risks(seed):
    y, risks = tied_case(seed)
    starts = [0, 25, 50, 90]
    pooled, by_fold = METRICS["concordance"].evaluate(truth_of(y, starts=starts), np.stack([risks, -risks])[..., None])
    shares, pairs = np.transpose([pairs_in_order(y[at], risks[at]) for at in map(slice, starts, starts[1:])])
    np.testing.assert_allclose(by_fold, [shares, 1 - shares])
    assert pooled[0] == pytest.approx(np.average(shares, weights=pairs))


@pytest.mark.parametrize("metric", ["concordance", "brier", "deviance"])
def test_a_weight_counts_as_that_many_copies_of_the_row(metric):
    (y, risks), counts = tied_case(0), np.random.default_rng(0).integers(1, 4, 90)
    copied = value(metric, truth_of(y.repeat(counts)), risks.repeat(counts))
    assert value(metric, truth_of(y, counts.astype(float)), risks) == pytest.approx(copied)


def test_the_brier_score_is_near_what_it_would_be_without_censoring():
    random = np.random.default_rng(0)
    risks = random.normal(size=20_000)
    life, watched = 60 * random.exponential(np.exp(-risks)), random.uniform(0, 90, len(risks))
    y, errors = np.where(life <= watched, life, -watched), (1 - np.exp(-np.exp(risks)) - (life <= 60)) ** 2
    assert value("brier", truth_of(y), risks) == pytest.approx(errors.mean(), abs=0.004)
    assert abs(errors[(y > 0) | (y < -60)].mean() - errors.mean()) > 0.008


def test_the_ideal_predictions_average_to_kaplan_meier_also_when_follow_up_ends_at_the_horizon():
    y = tied_case(1)[0]
    for ended in (y, np.where(np.abs(y) > 60, -60.0, y)):
        assert TASK.ideal(ended).mean() == pytest.approx(1 - kaplan_meier(y, 60))
        assert value("brier", truth_of(ended), np.full(90, 50.0)) == pytest.approx(kaplan_meier(y, 60))


def test_the_deviance_is_the_partial_likelihood_over_that_of_equal_risks():
    y, risks = tied_case(2)

    def loss(risks):
        shares = (np.exp(own) / np.exp(risks[np.abs(y) >= time]).sum() for time, own in zip(y, risks, strict=True))
        ties = (y == y[:, None]).sum(axis=1)
        return -np.log(np.fromiter(shares, float) * ties)[y > 0].sum()

    assert value("deviance", truth_of(y), risks + 3) == pytest.approx(loss(risks) / loss(0 * risks))


def test_the_interval_of_concordance_is_as_wide_as_its_spread_over_tables():
    values, widths = [], []
    for seed in range(60):
        y, risks = tied_case(seed, 150)
        blocks = Blocks.of(truth_of(y), np.arange(150), None, 0)
        found, low, high = estimate(METRICS["concordance"], blocks, risks[:, None])
        values.append(found), widths.append((high - low) / 2 / blocks.deviations)
    assert np.mean(widths) == pytest.approx(np.std(values), rel=0.25)
