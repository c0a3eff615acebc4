import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

import leanfit
from leanfit.report.page import render_report
from leanfit.report.spectra import spectrum_figures
from leanfit.search.auto import rule
from leanfit.search.base import ProposalKey
from leanfit.tasks.regression import Regression
from tests.spectra import mixtures

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")


def spoilt(rows, seed=0):
    """With scatter and drift, and two ordinary columns, of which `heat` counts."""
    heat, idle = np.random.default_rng(seed).normal(size=(2, rows))
    table = mixtures(rows, 60, scatter=0.25, drift=0.05, seed=seed)
    return table.assign(heat=heat, idle=idle, y=table.y + 3 * heat)


@pytest.fixture(scope="module")
def model():
    return leanfit.run(spoilt(90), target="y", workers=1)


def test_the_default_job_beats_pls_on_the_whole_spectrum_and_says_by_how_much(model):
    table, new = spoilt(90), spoilt(300, seed=1)
    peers = [PLSRegression(count).fit(table.drop(columns="y"), table.y) for count in range(1, 16)]
    ours, *theirs = (np.sqrt(np.mean((each.predict(new.drop(columns="y")) - new.y) ** 2)) for each in (model, *peers))
    assert ours < 0.8 * min(theirs)
    assert 0.6 < model.estimate.value / ours < 1.6
    assert "heat" in model.features


def test_a_limit_holds_for_all_that_must_be_measured():
    small = leanfit.run(spoilt(60), target="y", max_size=21, keep="idle", workers=1)
    assert max(point.size for point in small.result.front) <= 21
    assert [column.name for column in small.predictor.metadata.columns] == small.features
    assert "idle" in small.features


@pytest.mark.parametrize("limit", [{}, {"max_size": 3}, {"max_size": 21}])
def test_the_model_of_all_columns_is_treated_as_a_spectrum_whatever_the_limit(model, limit):
    every = leanfit.run(spoilt(90), target="y", workers=1, **limit).result.baselines.all_features
    assert every.value < 1.3 * model.estimate.value


def test_with_preprocess_none_bands_are_chosen_and_left_as_they_are():
    plain = leanfit.run(mixtures(50, 200, scatter=0.1, noise=0.01), target="y", preprocess="none", model="pls")
    assert not plain.predictor.model.preprocessing
    assert min(map(len, plain.result.spectra[0].bands)) >= 8


def test_the_report_shades_the_chosen_bands_and_names_them_as_ranges(model):
    bands = model.result.spectra[0].bands
    along, _ = spectrum_figures(model._origin)
    ends = np.array([[int(band[0][2:]), int(band[-1][2:])] for band in bands])
    np.testing.assert_allclose(np.reshape(along.series[0].x, (-1, 4))[:, 1:3], ends, atol=2)
    longest = max(bands, key=len)
    assert f"{longest[0]}..{longest[-1]}" in render_report(model._origin, None)
    assert not {column.name for column in model.result.columns} & set(longest)


def test_an_error_that_is_tiny_beside_guessings_still_buys_wavelengths():
    losses, shares = np.array([60.0, 0.1, 0.06])[:, None] * np.ones(20), np.full((1, 20), 1 / 20)

    def chosen(procedure):
        keys = [ProposalKey("guess", 0), ProposalKey("bred", 8), ProposalKey(procedure, 32)]
        return rule.choose(keys, losses, shares, Regression())[0]

    assert (chosen("bred"), chosen("bands, plain")) == (1, 2)
