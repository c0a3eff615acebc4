import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter, savgol_filter
from scipy.stats import zscore

import leanfit
from leanfit.data.coding import learn_coding
from leanfit.data.preprocessing.spectral import SpectralSteps
from leanfit.data.spectra import find_spectra
from leanfit.prediction.formula import formula_of
from leanfit.prediction.model_file import dump_model, load_model
from tests.prediction.equation import read_off
from tests.prediction.spreadsheet import work_out
from tests.spectra import mixtures

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
BRIEF = {"strategy": "steady-state", "search": {"population": 4, "generations": 1}, "cv": "3-fold", "outer": "2-fold"}


def spectrum(wavelengths=60, rows=40, **keys):
    return mixtures(rows, wavelengths, **keys).drop(columns="y").to_numpy().T


def noise(columns, rows=40):
    return np.random.default_rng(columns).normal(size=(columns, rows))


def found_in(*parts):
    x = np.vstack(parts)
    return find_spectra(x, np.zeros(len(x), bool))


@pytest.mark.parametrize("keys", [{}, {"scatter": 0.3, "drift": 0.1}, {"rows": 3000}, {"rows": 12}])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_spectrum_is_found_between_ordinary_columns(keys, unit):
    rows = keys.get("rows", 40)
    assert found_in(noise(3, rows), unit * spectrum(**keys), noise(2, rows)) == ((3, 63),)


def test_a_noisy_region_and_blank_cells_do_not_part_a_spectrum():
    x = spectrum(100, scatter=0.1).copy()
    x[40:50] += 0.08 * noise(10)
    x[::7, 3] = np.nan
    assert found_in(x) == ((0, 100),)


def test_a_spectrum_is_found_through_noise_that_hides_each_link():
    [(start, stop)] = found_in(spectrum(200, 60, scatter=0.03, noise=0.03))
    assert stop - start > 150


def test_columns_that_only_follow_their_neighbours_loosely_are_no_spectrum():
    assert found_in(lfilter([1], [1, -0.8], noise(200, 100), axis=0)) == ()


def test_a_short_run_among_very_many_columns_is_no_spectrum():
    assert found_in(noise(500), spectrum(30)) == ()


def test_spectra_in_different_units_are_two():
    assert found_in(spectrum(), 1000 * spectrum(50)) == ((0, 60), (60, 110))


def test_unrelated_columns_many_measures_of_one_thing_and_short_runs_are_not_spectra():
    assert found_in(noise(3000, 10)) == found_in(noise(1) + 0.1 * noise(60)) == found_in(spectrum()[:19]) == ()


def treated(x, operations, chosen=slice(None), new=None, spectra=None):
    coding, inputs = learn_coding(x, np.zeros(len(x), bool)), np.arange(len(x))[chosen]
    step = SpectralSteps(spectra or ((0, len(x)),), operations).fit(coding.apply(x)[inputs], coding.of_inputs(inputs))
    return step.apply(coding.apply(x if new is None else new)[inputs])


@pytest.mark.parametrize(("name", "order"), [("derivative", 1), ("second-derivative", 2)])
@pytest.mark.parametrize(("wavelengths", "window"), [(60, 5), (330, 11)])
def test_a_derivative_is_scipys_within_each_run(name, order, wavelengths, window):
    x, runs = spectrum(wavelengths), [np.arange(2, 20), np.arange(30, 55)]
    expected = np.vstack([*(savgol_filter(x[run], window, 2, order, axis=0) for run in runs), x[[58]]])
    np.testing.assert_allclose(treated(x, (name,), np.r_[*runs, 58]), zscore(expected, axis=1), atol=1e-8)


def test_normalising_takes_each_spectrums_chosen_wavelengths_and_leaves_other_columns():
    x, one, other = np.vstack([noise(1), spectrum(), spectrum(30)]), np.r_[5:15, 40:50], np.r_[61:70]
    found = treated(x, ("snv",), np.r_[0, one, other], spectra=((1, 61), (61, 91)))
    np.testing.assert_allclose(found, zscore(np.vstack([x[0], zscore(x[one]), zscore(x[other])]), axis=1), atol=1e-8)


def test_a_second_derivative_and_normalising_remove_scatter_and_a_tilted_baseline():
    x = spectrum(scatter=0.2, drift=0.05)
    changed, steps = 1.05 * x + np.linspace(-0.02, 0.01, 60)[:, None], ("second-derivative", "snv")
    np.testing.assert_allclose(treated(x, steps, new=changed), treated(x, steps), atol=1e-8)


def test_a_blank_wavelength_takes_its_neighbours_value():
    x = spectrum(scatter=0.3, noise=0)
    blank = x.copy()
    blank[20] = np.nan
    assert abs(treated(x, ("snv",), new=blank) - treated(x, ("snv",))).max() < 0.5


def test_blanks_are_interpolated_within_their_own_row_and_spectrum():
    x, spectra = np.vstack([spectrum(30), spectrum(40)]), ((0, 30), (30, 70))
    blank = np.random.default_rng(0).random(x.shape) < 0.4
    blank[:30, 0] = True
    mean, deviation = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
    parts = np.split(np.where(blank, np.nan, (x - mean) / deviation), [30])
    filled = np.vstack([pd.DataFrame(part).interpolate(limit_direction="both").fillna(0) for part in parts])
    found, expected = (
        treated(x, ("snv",), new=new, spectra=spectra)
        for new in (np.where(blank, np.nan, x), filled * deviation + mean)
    )
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_flat_spectra_give_finite_inputs():
    assert not treated(np.ones((30, 1)) * np.arange(1.0, 12.0), ("derivative", "snv")).any()


@pytest.mark.parametrize("steps", ["derivative", "snv", "derivative, snv", "snv,second-derivative"])
def test_a_model_with_steps_is_saved_needs_only_its_own_columns_and_has_a_formula(steps):
    table, new = (mixtures(rows, 30, 0.1, 0.02, seed=rows).assign(heat=noise(1, rows)[0]) for rows in (50, 5))
    keep = ["heat", "nm1108..nm1140", "nm1160..nm1184", "nm1200"]
    model = leanfit.run(table, target="y", model="pls", preprocess=steps, keep=keep, size=18, **BRIEF)
    [found], predictions = model.result.spectra, model.predict(new)
    assert (found.first, found.wavelengths, list(map(len, found.bands))) == ("nm1100", 30, [9, 7, 1])
    assert found.steps == steps.replace(" ", "").split(",")
    loaded = load_model(dump_model(model.predictor))
    assert [row["prediction"] for row in loaded.predict(new[model.features]).records()] == list(predictions)
    formula = formula_of(loaded)
    for entries, expected in zip(new.to_dict("records"), predictions, strict=True):
        assert work_out(formula.cells, entries)["prediction"] == pytest.approx(expected, rel=1e-8)
        assert read_off(formula, entries)["prediction"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("steps", "message"),
    [("svn", 'Did you mean "snv"'), ("none,snv", "cannot be none and also"), ("snv", "3 or more columns of numbers")],
)
def test_steps_that_cannot_be_taken_are_refused_by_field(steps, message):
    with pytest.raises(leanfit.InputError, match=message) as raised:
        leanfit.run(mixtures(20, 2), target="y", preprocess=steps)
    assert raised.value.field == "preprocess"


def test_the_formula_of_a_whole_long_spectrum_fits_a_spreadsheets_cells():
    table = mixtures(30, 90, 0.1)
    model = leanfit.run(table, target="y", model="pls", preprocess="snv", size=90, **BRIEF)
    cells = formula_of(model.predictor).cells
    assert max(len(cell.formula or "") for cell in cells) <= 8192
    assert work_out(cells, table.iloc[0].to_dict())["prediction"] == pytest.approx(model.predict(table)[0])


def test_a_baseline_beyond_the_training_rows_is_not_cut_off_and_a_spike_is_not_learnt():
    table, new = mixtures(40, 30, drift=0.1), mixtures(20, 30, seed=1)
    tilted = new.drop(columns="y") + np.linspace(0, 0.8, 30)
    model = leanfit.run(table, target="y", model="pls", size=30, **BRIEF)
    assert np.abs(model.predict(tilted) - new.y).mean() < 1
    table.iloc[7, 12] = 55.0
    model = leanfit.run(table, target="y", model="pls", preprocess="snv", size=30, **BRIEF)
    assert model.predictor.model.coding.scale[12] < 0.2
