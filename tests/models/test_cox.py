import numpy as np
import pytest

from leanfit.models.family import Family, Sample, load_family
from tests.lives import cox, lives, signed
from tests.models.samples import SCHEMES, batch_of, folds_of, settings_of, task_of
from tests.models.test_stopping import many_folds, stop_midway

COX = load_family("cox")
HORIZON = 60


def sample_of(rows, inputs, weighted=False, coarse=10):
    """Times are rounded up to multiples of `coarse`, so that many tie."""
    frame = lives(rows, inputs)
    y = signed(frame.assign(days=np.ceil(frame.days / coarse) * coarse)) / HORIZON
    weights = np.random.default_rng(1).uniform(0.3, 1.7, rows) if weighted else np.ones(rows)
    return Sample(frame.filter(like="x").to_numpy().T.copy(), y, weights, 0)


def fitted(sample, **params):
    return COX.fit(sample, settings_of(COX, len(sample.x), 0, **params), 0)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(
    ("rows", "inputs", "alpha", "weighted"), [(120, 5, 1e-8, False), (90, 11, 3.0, True), (20, 30, 5.0, False)]
)
def test_slopes_and_baseline_are_those_of_the_likelihood_written_out(ties, rows, inputs, alpha, weighted):
    sample = sample_of(rows, inputs, weighted)
    slopes, by_horizon = cox(sample.x, sample.y, alpha, 1.0, ties == "efron", sample.weights)
    arrays = fitted(sample, alpha=alpha, ties=ties)
    assert np.abs(slopes).max() > 0.2
    np.testing.assert_allclose(arrays["coefficients"][:, 0], slopes, atol=1e-6)
    np.testing.assert_allclose(np.exp(COX.predict(arrays, sample.x)[:, 0]), by_horizon, rtol=1e-5)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_batch_equals_fitting_fold_by_fold_and_each_candidate_alone(scheme):
    sample, subsets = sample_of(40, 45, weighted=True), [[0], [1, 2, 5], list(range(11)), list(range(45))]
    sample.x[2], sample.x[3] = 0.0, sample.x[0]
    cv = task_of(COX, sample, folds_of(40, scheme))
    for batch in (batch_of(COX, subsets[:3], 0), batch_of(COX, subsets, 0)):
        found = COX.cross_predict(cv, batch).predictions
        assert np.isfinite(found).all()
        np.testing.assert_allclose(found, Family.cross_predict(COX, cv, batch).predictions, atol=1e-6)
        np.testing.assert_array_equal(found[1], COX.cross_predict(cv, batch_of(COX, subsets[1:2], 0)).predictions[0])


def test_a_column_that_orders_the_events_perfectly_gives_finite_risks_in_that_order():
    sample = sample_of(60, 2, coarse=1)
    sample.x[0] = -np.abs(sample.y)
    risks = COX.predict(fitted(sample, alpha=1e-8), sample.x)[:, 0]
    assert np.isfinite(risks).all()
    assert np.corrcoef(risks, sample.x[0])[0, 1] > 0.999


def test_rows_without_an_event_give_no_slope_and_a_small_chance():
    sample = sample_of(20, 2)
    arrays = fitted(sample._replace(y=-np.abs(sample.y)))
    assert not arrays["coefficients"].any()
    assert np.exp(arrays["intercept"]) == pytest.approx(0.5 / 20)


def test_a_long_cross_validation_ends_when_it_is_stopped():
    fitted(sample_of(20, 2))  # compiles
    cv = task_of(COX, sample_of(3000, 300), many_folds(3000))
    stop_midway(lambda: COX.cross_predict(cv, batch_of(COX, [range(300)] * 20, 0)))
