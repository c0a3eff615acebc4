import numpy as np
import pandas as pd
import pytest

from leanfit.data.coding import learn_coding
from leanfit.prediction.combinations import SLACK, learn_region
from leanfit.prediction.model_file import dump_model, load_model
from tests.prediction.experiments import composite, spectra
from tests.trials import quick_run, run_on


def parts(rows, seed=0):
    random = np.random.default_rng(seed)
    volume, speed = random.uniform(1, 9, (2, rows))
    mass = 7.8 * volume + random.normal(size=rows)
    frame = pd.DataFrame({"alloy": random.choice(["p", "q"], rows), "volume": volume, "mass": mass, "speed": speed})
    return frame.assign(y=mass + speed + random.normal(size=rows))


def test_ordinary_values_that_never_occur_together_flag_their_row_also_once_saved():
    predictor = run_on(parts(40), "y", ["alloy", "volume", "mass", "speed"]).predictor
    rows = pd.DataFrame({"alloy": "p", "volume": [2, 2, 8, 2, 80], "mass": [16, 60, 62, None, 16], "speed": 5})
    predictions = load_model(dump_model(predictor)).predict(rows)
    assert predictions.novelty.outside.array().tolist() == ["", "volume; mass", "", "mass", "volume"]
    assert '"volume", "mass" together with the other values in row 2.' in predictions.notes[-1]


@pytest.mark.parametrize(("rows", "columns"), [(12, 3), (20, 16), (30, 48), (200, 6), (40, 300)])
def test_rows_like_the_training_rows_are_hardly_ever_flagged(rows, columns):
    shares = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=(columns, columns)) @ random.normal(size=(columns, rows + 500))
        coding = learn_coding(x[:, :rows], np.zeros(columns, bool))
        region = learn_region(coding, x[:, :rows], np.arange(rows))[0]
        shares.append(region.beyond(coding, x[:, rows:]).any(axis=0).mean())
    assert np.mean(shares) < 0.025


def test_each_training_row_is_measured_as_if_it_were_left_out():
    x = np.random.default_rng(0).normal(size=(3, 15))
    coding, distances = learn_coding(x, np.zeros(3, bool)), []
    inputs = coding.apply(x)
    for row in range(15):
        others = np.delete(inputs, row, axis=1)
        offset, scatter = inputs[:, row] - others.mean(axis=1), 13 * np.cov(others)
        distances.append(offset @ np.linalg.solve(scatter / 15 + SLACK * np.eye(3), offset))
    region, found = learn_region(coding, x, np.arange(15))
    np.testing.assert_allclose(found, distances)
    assert 1.15**2 * max(distances) <= region.limit <= 1.5001**2 * max(distances)


def test_a_composite_designs_far_corner_is_flagged_and_its_cube_is_not():
    predictor = run_on(composite(), "y", ["a", "b", "c"]).predictor
    cube = np.vstack([np.random.default_rng(0).uniform(-1, 1, (200, 3)), composite()[["a", "b", "c"]]])
    assert predictor.supported(cube.T).all()
    corner = pd.DataFrame({"a": [2], "b": -2, "c": -2})
    assert predictor.predict(corner).novelty.outside.array().tolist() == ["a; b; c"]


def test_two_factors_that_were_only_changed_one_at_a_time_are_flagged_together():
    x = np.vstack([np.diag([step] * 3) for step in (-1, -0.5, 0.5, 1)] * 2)
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=x.sum(axis=1) + np.sin(np.arange(24)) / 10)
    supported = run_on(frame, "y", ["a", "b", "c"]).predictor.supported(np.array([[1, 0, 0], [1, 1, 0]], float).T)
    assert supported.tolist() == [True, False]


def test_a_level_is_flagged_with_a_number_that_only_another_level_had():
    frame = parts(60)
    frame["speed"] = frame.speed / 4 + 6 * (frame.alloy == "q")
    predictor = run_on(frame, "y", ["alloy", "speed"]).predictor
    outside = predictor.predict(pd.DataFrame({"alloy": ["q", "p"], "speed": 7})).novelty.outside.array()
    assert outside.tolist() == ["", "alloy; speed"]


def test_supported_rows_are_those_that_predict_does_not_flag():
    predictor, rows = run_on(parts(40), "y", ["alloy", "volume", "mass", "speed"]).predictor, parts(300, seed=1)
    rows = rows.assign(mass=rows.mass.sample(frac=1, random_state=0).to_numpy() * 1.1, alloy=["p", "q", "r"] * 100)
    predictions = predictor.predict(rows.assign(speed=rows.speed.where(rows.index % 7 > 0)))
    supported = predictor.supported(np.array(predictions.values))
    assert supported.tolist() == (predictions.novelty.outside.array() == "").tolist()
    assert 10 < supported.sum() < 150


@pytest.mark.parametrize("step", [1, 8])
def test_a_shifted_spectrum_is_flagged_and_gets_a_wider_interval(step):
    training = spectra(60, step)
    predictor = load_model(dump_model(run_on(training, "y", list(training.columns[:-1])).predictor))
    usual, shifted = (predictor.predict(spectra(200, step, seed=1, shift=shift)).columns() for shift in (0, 1.5))
    assert np.mean(usual["outside"].array() != "") < 0.08
    assert np.mean(shifted["outside"].array() != "") > 0.95
    assert np.median(shifted["high"] - shifted["low"]) > 3 * np.median(usual["high"] - usual["low"])


def test_a_model_of_two_wavelengths_flags_a_shift_in_the_rest_of_the_spectrum_if_it_is_given():
    chosen = ["c36", "c56"]
    predictor = load_model(dump_model(quick_run(spectra(60, 2), "y", keep=chosen, size=2).predictor))
    usual, shifted = (spectra(100, 2, seed=1, shift=shift) for shift in (0, 1.5))
    assert np.mean(predictor.predict(usual).novelty.outside.array() != "") < 0.1
    whole, part = predictor.predict(shifted), predictor.predict(shifted[chosen])
    assert set(whole.novelty.outside.array()) == {"c36; c56"}
    assert whole.notes[0].startswith('The spectrum from "c0" to "c118"')
    assert np.mean(part.novelty.outside.array() != "") < 0.1
    assert (whole.columns()["high"] > part.columns()["high"]).all()
    for spoilt in ("broken", None):
        assert predictor.predict(shifted.assign(c0=spoilt)).records() == part.records()
