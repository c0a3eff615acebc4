from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from leanfit.data.folds import TrainingRows
from leanfit.data.preprocessing.base import FittedStep, PreprocessingStep
from leanfit.data.preprocessing.components import PrincipalComponents
from leanfit.evaluation.answering import answer
from leanfit.evaluation.codec import decode, encode
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.models.family import load_family
from leanfit.prediction.model_file import dump_model, load_model
from tests.problems import plan_of, planted

MASK = np.array([[False, True, False, True]])


@dataclass(frozen=True, eq=False)
class Squares(FittedStep):
    name = "squares"
    means: np.ndarray

    def apply(self, inputs):
        return inputs**2 - self.means[:, None]

    def restricted(self, outputs):
        return Squares(self.means[outputs]), outputs

    def weights_on_inputs(self, weights):
        raise NotImplementedError


@dataclass(frozen=True)
class Squaring(PreprocessingStep):
    def fit(self, inputs, coding):
        return Squares((inputs**2).mean(axis=1))


def fit_with(*steps):
    frame = planted(50, 4, lambda x: x[:, 1] ** 2)
    request = Fit(
        TrainingRows(), Candidates(load_family("ridge"), MASK, np.full((1, 1), 1e-9), steps), 0, with_models=True
    )
    return frame.drop(columns="y").to_numpy(), frame.y, request, answer(plan_of(frame).problem, request)


def test_a_step_that_takes_each_input_alone_needs_only_the_chosen_columns():
    x, y, _, fits = fit_with(Squaring())
    inputs = scale(x[:, MASK[0]]) ** 2
    assert fits.models[0].columns.tolist() == [1, 3]
    assert fits.predictions[0, :, 0] == pytest.approx(Ridge(1e-9).fit(inputs, y).predict(inputs), abs=1e-6)


def test_steps_are_learnt_and_applied_in_their_order():
    x, y, _, fits = fit_with(Squaring(), PrincipalComponents(1))
    squares = scale(x) ** 2
    inputs = np.c_[squares[:, MASK[0]], PCA(1).fit_transform(squares * x.std(axis=0))]
    assert fits.models[0].columns.tolist() == [0, 1, 2, 3]
    assert fits.predictions[0, :, 0] == pytest.approx(Ridge(1e-9).fit(inputs, y).predict(inputs), abs=1e-6)


def test_a_request_and_a_model_with_steps_reach_a_worker_and_come_back():
    x, _, request, fits = fit_with(PrincipalComponents(2))
    assert decode(encode(request)).candidates.preprocessing == (PrincipalComponents(2),)
    assert np.array_equal(decode(encode(fits)).models[0].inputs(x.T), fits.models[0].inputs(x.T))


def test_a_model_with_components_from_0_1_0_predicts_as_it_did_and_after_it_is_saved_again():
    old = load_model((Path(__file__).parent / "components-0.1.0.leanfit").read_bytes())
    rows = {"a": [0.5, -1, None], "b": [1, 0, 2], "c": [-2, 3, 1], "d": [4, -1, 0], "alloy": ["p", "q", "r"]}
    for predictor in (old, load_model(dump_model(old))):
        predicted = [row["prediction"] for row in predictor.predict(pd.DataFrame(rows)).records()]
        assert predicted == pytest.approx([0.07917722496566273, 1.0013157056399749, 0.2378857142337082], rel=1e-9)
