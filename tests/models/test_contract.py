"""What every installed family promises."""

import numpy as np
import pytest

from leanfit.evaluation.codec import decode, encode
from leanfit.models.family import Family, load_family
from leanfit.spec.registry import FAMILIES
from tests.models.samples import SCHEMES, batch_of, folds_of, sample_of, settings_of, task_of

TOLERANCE = {"logistic": 2e-4, "svm": 2e-2}
"""Iterative solvers stop near the optimum, at a point that depends on where they began. Others agree to rounding."""
SUBSETS = [[0], [0, 1], [0, 1], [1, 2, 5], [0, 1, 2, 3, 4, 5]]


def cases(without=()):
    return [
        pytest.param(family, classes, id=f"{name}-{classes}")
        for name in FAMILIES
        if name not in without
        for family in [load_family(name)]
        for classes in (0, 2, 3)
        if ("classification" if classes else "regression") in family.tasks
    ]


every_family = pytest.mark.parametrize(("family", "classes"), cases())


def assert_batch_equals_single_fits(family, sample, folds, subsets):
    task, batch = task_of(family, sample, folds), batch_of(family, subsets, sample.classes)
    found, expected = family.cross_predict(task, batch), Family.cross_predict(family, task, batch)
    assert not expected.failure
    assert np.isfinite(found.predictions).all()
    assert np.isfinite(found.complexity).all()
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=TOLERANCE.get(family.name, 1e-8))
    if sample.classes:
        assert found.predictions.min() >= 0
        np.testing.assert_allclose(found.predictions.sum(axis=2), 1)


@every_family
@pytest.mark.parametrize("scheme", SCHEMES)
def test_batch_predictions_equal_fitting_fold_by_fold(family, classes, scheme):
    rows = 14 if scheme == "loo" else 45
    assert_batch_equals_single_fits(family, sample_of(rows, 6, classes), folds_of(rows, scheme), SUBSETS[2:])


@every_family
def test_constant_and_identical_inputs_and_absent_classes_are_fitted(family, classes):
    sample, folds = sample_of(24, 4, classes), folds_of(24, "k-fold")
    sample.x[2], sample.x[3] = 0.0, sample.x[0]
    if classes:
        sample.y[:] = np.minimum(sample.y, classes - 2)
        sample.y[0] = classes - 1
    assert_batch_equals_single_fits(family, sample, folds, [[2], [0, 3], [0, 1, 2, 3]])


@every_family
@pytest.mark.parametrize("scheme", ["k-fold", "forward"])
def test_more_inputs_than_rows_are_fitted(family, classes, scheme):
    assert_batch_equals_single_fits(family, sample_of(18, 40, classes), folds_of(18, scheme), [range(40), [1]])


@every_family
def test_a_candidate_scores_the_same_to_the_bit_in_any_batch(family, classes):
    task = task_of(family, sample_of(30, 40, classes), folds_of(30, "k-fold"))
    subsets = [range(40), *SUBSETS]
    batch = batch_of(family, subsets, classes)
    if family.settings and family.settings[0].tuned:
        batch.settings[2, 0] = family.settings[0].tuned[1]
    together = family.cross_predict(task, batch)
    for at, subset in enumerate(subsets):
        alone = family.cross_predict(task, batch_of(family, [subset], classes)._replace(settings=batch.settings[[at]]))
        np.testing.assert_array_equal(alone.predictions[0], together.predictions[at])
        assert alone.complexity[0] == together.complexity[at]


@every_family
def test_heavy_rows_outvote_light_ones(family, classes):
    x, heavy = np.tile(sample_of(30, 2, 0).x, 2), np.arange(60) < 30
    means = []
    for weights in (np.where(heavy, 1.9, 0.1), np.where(heavy, 0.1, 1.9)):
        sample = sample_of(60, 2, classes)._replace(x=x, y=heavy * 1.0, weights=weights)
        arrays = family.fit(sample, settings_of(family, 2, classes), 0)
        means.append(family.predict(arrays, x)[:, 1 if classes else 0].mean())
    assert means[0] - means[1] > 0.3


@every_family
def test_forward_folds_learn_nothing_from_later_rows(family, classes):
    sample, folds = sample_of(45, 6, classes), folds_of(45, "forward")
    later = folds.block_of[0] >= 1
    other = sample._replace(y=np.where(later, sample.y[::-1], sample.y))
    batch = batch_of(family, [[0, 1]], classes)
    before, after = (
        family.cross_predict(task_of(family, each, folds), batch).predictions[0] for each in (sample, other)
    )
    unaffected = folds.test_starts[2]
    np.testing.assert_allclose(before[:unaffected], after[:unaffected], atol=1e-8)
    assert not np.allclose(before[unaffected:], after[unaffected:])


@every_family
def test_a_fit_leaves_its_sample_alone(family, classes):
    sample = sample_of(40, 3, classes)
    family.fit(sample, settings_of(family, 3, classes), 0)
    np.testing.assert_equal(sample, sample_of(40, 3, classes))


@every_family
def test_a_model_survives_the_codec_and_its_own_check(family, classes):
    sample = sample_of(40, 3, classes)
    arrays = family.fit(sample, settings_of(family, 3, classes), 0)
    restored, new = decode(encode(arrays)), sample_of(7, 3, classes, seed=1).x
    assert family.check(restored, 3, max(classes, 1))
    np.testing.assert_array_equal(family.predict(restored, new), family.predict(arrays, new))
    assert family.predict(restored, new).shape == (7, max(classes, 1))


@pytest.mark.parametrize(("family", "classes"), cases(without=["constant"]))
def test_a_planted_signal_is_learnt(family, classes):
    sample = sample_of(150, 4, classes)
    task = task_of(family, sample, folds_of(150, "k-fold"))
    signal, noise = family.cross_predict(task, batch_of(family, [[0, 1], [2, 3]], classes)).predictions
    y = sample.y[task.folds.test_rows, None]
    actual = y == np.arange(classes) if classes else y
    assert np.square(signal - actual).mean() < 0.6 * np.square(noise - actual).mean()
    importance = family.importance(family.fit(sample, settings_of(family, 4, classes), 0))
    assert importance is None or importance[:2].min() > importance[2:].max()
