import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern

from leanfit.models.family import Sample
from leanfit.models.kernel import evidence, posterior
from leanfit.models.kernel.gaussian_process import FAMILY
from leanfit.models.kernel.matern import LEAST_NOISE, OFFSET
from leanfit.models.kernel.posterior import fit_process
from leanfit.models.settings import encode_settings

FIXED = np.log([0.8, 2.0, 5.0, 1.7, 0.3, 0.05])


def table(rows, seed=0, inputs=3, classes=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(inputs, rows))
    y = np.sin(1.5 * x[0]) + 0.5 * x[1] + 0.15 * rng.normal(size=rows)
    if classes:
        y = np.digitize(y + 0.3 * rng.normal(size=rows), np.linspace(-1.5, 1.5, classes + 1)[1:-1]).astype(float)
    return x, y


def points(x, parameters):
    return x.T / np.exp(parameters[:-3])


def kernel(parameters):
    """scikit-learn's, on inputs that are already divided by their length scales."""
    signal, linear = np.exp(parameters[-3:-1])
    return signal * Matern(nu=2.5) + 5 * linear * DotProduct(0.0, "fixed") + ConstantKernel(OFFSET)


def reference(x, y, parameters, weights=1.0, classes=0):
    if classes:
        return GaussianProcessClassifier(kernel(parameters), optimizer=None).fit(points(x, parameters), y)
    noise = (np.exp(parameters[-1]) + LEAST_NOISE) / weights
    return GaussianProcessRegressor(kernel(parameters), alpha=noise, optimizer=None).fit(points(x, parameters), y)


def settings(**params):
    return encode_settings(FAMILY.settings, params)


@pytest.mark.parametrize("rows", [1, 8, 17, 50, 170, 270])
def test_with_fixed_parameters_it_is_scikit_learns_process(rows):
    (x, y), new = table(rows), table(300, seed=1)[0]
    weights = np.random.default_rng(2).uniform(0.3, 2, rows)
    process, theirs = fit_process(x, y, weights, start=FIXED, steps=0), reference(x, y, FIXED, weights)
    mean, covariance = theirs.predict(points(new, FIXED), return_cov=True)
    np.testing.assert_allclose(process.mean(new), mean, atol=1e-8)
    np.testing.assert_allclose(process.moments(new), [mean, covariance.diagonal()], atol=1e-8)
    np.testing.assert_allclose(process.covariance(new, new[:, :7]), covariance[:, :7], atol=1e-8)
    assert process.log_likelihood == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-7)


@pytest.mark.parametrize("classes", [2, 4])
def test_classes_have_scikit_learns_laplace_likelihood_and_modes(classes):
    x, y = table(60, classes=classes)
    process, theirs = fit_process(x, y, start=FIXED, steps=0, classes=classes), reference(x, y, FIXED, classes=classes)
    each = getattr(theirs.base_estimator_, "estimators_", [theirs.base_estimator_])
    assert process.log_likelihood == pytest.approx(sum(one.log_marginal_likelihood_value_ for one in each), abs=5e-3)
    modes = np.column_stack([one.kernel_(one.X_train_) @ (one.y_train_ - one.pi_) for one in each])
    np.testing.assert_allclose(process.means(x), modes, atol=2e-3)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_climbs_to_the_top_of_an_independent_posterior(classes):
    from scipy.optimize import minimize

    x, y = table(40, classes=classes)
    centre = np.repeat(np.log([posterior.SCALE * 3**0.5, *posterior.VARIANCES[classes > 0]]), [3, 1, 1, 1])
    prior = np.diag([1.5**2] * 3 + list(posterior.DEVIATIONS[1:] ** 2))
    prior[:3, :3] += posterior.DEVIATIONS[0] ** 2

    def loss(parameters):
        # With several classes scikit-learn gives the mean of their likelihoods.
        likelihood = reference(x, y, parameters, classes=classes).log_marginal_likelihood_value_
        gap = parameters - centre
        return gap @ np.linalg.solve(prior, gap) / 2 - likelihood * (classes if classes > 2 else 1)

    found = fit_process(x, y, prior_deviation=1.5, classes=classes).parameters
    best = minimize(loss, found, method="L-BFGS-B", options={"maxiter": 8, "eps": 1e-5})
    assert loss(found) < best.fun + 0.1 < loss(centre) - 1


@pytest.mark.parametrize("outputs", [3, 20])
def test_the_evidence_of_several_quantities_is_at_the_top_of_the_sum_of_scikit_learns(outputs):
    from scipy.optimize import minimize

    x, y = table(40)
    targets = y + 0.3 * np.random.default_rng(1).normal(size=(outputs, 40))
    rows, (prior, centre) = evidence.Rows(x, targets, np.ones(40), False), posterior.prior_for(3, False)
    spread = np.diag([prior.apart**2] * 3 + list(prior.deviations[1:] ** 2))
    spread[:3, :3] += prior.deviations[0] ** 2

    def likelihood(parameters):
        return reference(x, targets.T, parameters).log_marginal_likelihood_value_

    def loss(parameters):
        return (parameters - centre) @ np.linalg.solve(spread, parameters - centre) / 2 - likelihood(parameters)

    for steps in (0, 3, 50):
        found = evidence.learn(rows, prior, centre, steps).parameters
        assert FAMILY.evidence(x, targets, np.ones(40), settings(steps=steps)) == pytest.approx(likelihood(found))
    assert loss(found) < minimize(loss, found, method="L-BFGS-B").fun + 0.1 < loss(centre) - 1


@pytest.mark.parametrize("centres", [300, 12])
def test_left_out_means_are_those_of_refits_without_the_row(centres):
    x, y = table(40)
    process = fit_process(x, y, centres=centres)
    inner, outer = (kernel(process.parameters)(points(a, process.parameters), points(b, process.parameters))
                    for a, b in ((process.centres, process.centres), (process.centres, x)))  # fmt: skip
    covariance = outer.T @ np.linalg.solve(inner, outer)
    for row in range(0, 40, 7):
        rest = np.arange(40) != row
        dual = np.linalg.solve(covariance[rest][:, rest] + process.noise * np.eye(39), y[rest])
        assert process.left_out[row] == pytest.approx(covariance[row, rest] @ dual, abs=1e-3)


@pytest.mark.parametrize(("classes", "centres"), [(2, 300), (3, 300), (3, 25)])
def test_left_out_chances_are_near_those_of_refits(classes, centres):
    x, y = table(60, classes=classes)
    process = fit_process(x, y, classes=classes, centres=centres)
    same = {"classes": classes, "start": process.parameters, "steps": 0}
    refits = [fit_process(np.delete(x, row, 1), np.delete(y, row), **same).means(x)[row] for row in range(60)]
    assert np.abs(process.left_out_means - refits).mean() < np.abs(process.means(x) - refits).mean() / 2


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_few_centres_predict_nearly_as_all_rows_do(classes):
    (x, y), new = table(400, classes=classes), table(200, seed=1)[0] * 0.7
    exact = fit_process(x, y, classes=classes)
    sparse = fit_process(x, y, classes=classes, start=exact.parameters, steps=0, centres=100)
    assert sparse.centres.shape == (3, 100)
    assert np.abs(sparse.means(new) - exact.means(new)).mean() < 0.02 * exact.means(new).std()
    if not classes:
        assert np.median(sparse.moments(new)[1] / exact.moments(new)[1]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("classes", [0, 2])
def test_the_inputs_that_matter_rank_first_and_a_constant_one_last(classes):
    x, y = table(120, inputs=8, classes=classes)
    x[5] = 0
    ranks = np.argsort(-FAMILY.importance(FAMILY.fit(Sample(x, y, np.ones(120), classes), settings(), 0)))
    assert (set(ranks[:2]), ranks[-1]) == ({0, 1}, 5)


def test_its_variances_cover_new_rows_and_grow_away_from_the_data():
    (x, y), (new, truth) = table(80), table(2000, seed=1)
    arrays = FAMILY.fit(Sample(x, y, np.ones(80), 0), settings(), 0)
    model, noise = FAMILY.variance(arrays, new)
    assert 0.83 < np.mean(np.abs(FAMILY.predict(arrays, new)[:, 0] - truth) < 1.645 * np.sqrt(model + noise)) < 0.96
    assert FAMILY.variance(arrays, np.full((3, 1), 6.0)).model[0] > 20 * np.median(model)


@pytest.mark.parametrize("centres", [300, 5])
@pytest.mark.parametrize("y", [np.zeros(24), np.tile([-1.0, 0.0, 1.0], 8)])
def test_copies_without_noise_are_reproduced(y, centres):
    x = np.tile([[-1.0, 0.0, 1.0], [0.0, 0.0, 0.0]], 8)
    np.testing.assert_allclose(fit_process(x, y, centres=centres, steps=200).mean(x), y, atol=1e-3)


def test_the_rows_that_teach_the_scales_are_bounded(monkeypatch):
    seen = []
    monkeypatch.setattr(
        posterior, "learn", lambda rows, *rest: seen.append(rows.x.shape) or evidence.learn(rows, *rest)
    )
    fit_process(*table(5000), steps=1, centres=20)
    fit_process(*table(300, inputs=8000), steps=1, centres=20)
    assert seen == [(3, 640), (8000, 183)]
