import numpy as np
import pandas as pd
import pytest

from leanfit.data.coding import learn_coding
from leanfit.prediction.combinations import MARGIN, SLACK, learn_combinations
from leanfit.prediction.model_file import dump_model, load_model
from tests.trials import run_on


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


@pytest.mark.parametrize(("rows", "columns"), [(12, 3), (20, 16), (30, 48), (200, 6)])
def test_rows_like_the_training_rows_are_hardly_ever_flagged(rows, columns):
    shares = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        x = random.normal(size=(columns, columns)) @ random.normal(size=(columns, rows + 500))
        coding = learn_coding(x[:, :rows], np.zeros(columns, bool))
        shares.append(learn_combinations(coding, x[:, :rows]).beyond(coding, x[:, rows:]).any(axis=0).mean())
    assert np.mean(shares) < 0.025


def test_the_limit_comes_from_the_farthest_row_when_that_is_left_out():
    x = np.random.default_rng(0).normal(size=(3, 15))
    coding, distances = learn_coding(x, np.zeros(3, bool)), []
    inputs = coding.apply(x)
    for row in range(15):
        others = np.delete(inputs, row, axis=1)
        offset, scatter = inputs[:, row] - others.mean(axis=1), 13 * np.cov(others)
        distances.append(offset @ np.linalg.solve(scatter / 15 + SLACK * np.eye(3), offset))
    assert learn_combinations(coding, x).limit == pytest.approx(MARGIN**2 * max(distances))
