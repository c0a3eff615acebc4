import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, cross_val_predict

from leanfit.models.family import Sample, load_family
from tests.models.samples import batch_of, folds_of, sample_of, settings_of, task_of
from tests.spectra import mixtures

PLS = load_family("pls")


def spectra(rows, wavelengths):
    values = mixtures(rows, wavelengths, scatter=0.1, noise=0.01).to_numpy().T
    values = np.ascontiguousarray((values - values.mean(axis=1)[:, None]) / values.std(axis=1)[:, None])
    return Sample(values[:-1], values[-1], np.ones(rows), 0)


def fitted(sample, **params):
    return PLS.fit(sample, settings_of(PLS, len(sample.x), sample.classes, **params), 0)


def fewest_near_the_best(sample, splits):
    models = [PLSRegression(count, scale=False) for count in range(1, 13)]
    errors = np.array(
        [np.square(cross_val_predict(m, sample.x.T, sample.y, cv=splits) - sample.y).sum() for m in models]
    )
    return int(np.argmax(errors <= 1.02 * errors.min())) + 1


@pytest.mark.parametrize(("rows", "wavelengths", "components"), [(50, 8, 1), (50, 30, 7), (25, 200, 15)])
def test_the_coefficients_are_scikit_learns(rows, wavelengths, components):
    sample = spectra(rows, wavelengths)
    theirs = PLSRegression(components, scale=False).fit(sample.x.T, sample.y)
    np.testing.assert_allclose(fitted(sample, components=components)["coefficients"], theirs.coef_.T, atol=1e-8)


def test_a_weight_counts_as_copies_of_the_row():
    sample, copies = spectra(30, 20), np.arange(30) % 3 + 1
    theirs = PLSRegression(4, scale=False).fit(sample.x.T.repeat(copies, axis=0), sample.y.repeat(copies))
    ours = PLS.predict(fitted(sample._replace(weights=copies / 2), components=4), sample.x)
    np.testing.assert_allclose(ours[:, 0], theirs.predict(sample.x.T), atol=1e-8)


def test_the_components_are_those_that_cross_validation_favours():
    sample = spectra(40, 12)
    assert 1 < fitted(sample)["components"][0] == fewest_near_the_best(sample, KFold(10)) < 12


def test_unnested_folds_share_the_count_that_suits_them_best():
    sample, folds = spectra(40, 12), folds_of(40, "k-fold")
    count = fewest_near_the_best(sample, [(folds.train(fold), folds.test(fold)) for fold in range(4)])
    found, expected = (
        PLS.cross_predict(task_of(PLS, sample, folds), batch_of(PLS, [range(12)], 0, **params))
        for params in ({"nested": "no"}, {"components": count})
    )
    assert found.complexity[0] == pytest.approx(count)
    np.testing.assert_array_equal(found.predictions, expected.predictions)


def test_with_more_components_than_the_inputs_hold_it_is_least_squares_and_has_its_variance():
    sample, new = sample_of(30, 4, 0)._replace(weights=np.ones(30)), sample_of(5, 4, 0, seed=1).x
    design, rows = (np.vstack([np.ones(x.shape[1]), x]).T for x in (sample.x, new))
    arrays = fitted(sample._replace(x=np.vstack([sample.x, sample.x])), components=8)
    solution = np.linalg.lstsq(design, sample.y)[0]
    np.testing.assert_allclose(PLS.predict(arrays, np.vstack([new, new]))[:, 0], rows @ solution, atol=1e-8)
    variance = PLS.variance(fitted(sample, components=4), new)
    assert variance.noise == pytest.approx(np.square(design @ solution - sample.y).sum() / 25)
    np.testing.assert_allclose(
        variance.model, variance.noise * np.diag(rows @ np.linalg.inv(design.T @ design) @ rows.T)
    )


@pytest.mark.parametrize("name", ["coefficients", "centre", "directions", "components"])
def test_arrays_of_the_wrong_shape_fail_the_check(name):
    arrays = fitted(sample_of(30, 4, 0))
    assert not PLS.check(arrays | {name: arrays[name][..., 1:]}, 4, 1)
    assert not PLS.check({key: array for key, array in arrays.items() if key != name}, 4, 1)
