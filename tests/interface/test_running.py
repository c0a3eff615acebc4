import pickle
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import leanfit
from leanfit import InputError
from tests.problems import timeless
from tests.trials import CAUSES, QUICK, forming, quick_run, run_on


@pytest.fixture(scope="module")
def depth():
    return quick_run(forming(), "depth", drop="quality", max_size=3, search={"population": 30, "generations": 15})


def test_a_job_finds_the_causes_and_has_every_result_key(depth):
    assert depth.features == CAUSES
    assert all(getattr(depth, key) is getattr(depth.result, key) for key in leanfit.Result.model_fields)
    assert "estimate" in dir(depth)
    assert repr(depth).startswith('Chose 3 of 14 columns to predict "depth"')


def test_a_path_a_frame_and_any_number_of_workers_give_one_result(tmp_path):
    forming().to_csv(tmp_path / "trials.csv", index=False)
    from_path = leanfit.run(tmp_path / "trials.csv", target="depth", workers=4, **QUICK)
    assert timeless(from_path.result) == timeless(quick_run(forming(), "depth").result)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_an_array_takes_its_target_as_a_vector_and_numbers_its_columns(depth, form):
    x = form(forming()[[CAUSES[0], "clamp_bar", *CAUSES[1:]]].to_numpy())
    model = quick_run(x, list(forming().depth), size=np.int64(3), search={"population": np.int64(12), "generations": 6})
    assert model.features == ["1", "3", "4"]
    np.testing.assert_allclose(model.predict(x), depth.predict(forming()))


def test_vectors_stand_for_columns():
    frame = forming().assign(batch=np.arange(40) // 4)[[*CAUSES, "depth", "batch", "stages"]]
    by_name = quick_run(frame, "depth", groups="batch", weights="stages")
    by_value = quick_run(frame[CAUSES], frame.depth, groups=frame.batch, weights=frame.stages)
    assert timeless(by_value.result) == timeless(by_name.result)


def test_a_target_vector_that_is_in_the_table_is_no_feature_and_a_namesake_still_is():
    frame = forming()[[*CAUSES, "depth"]]
    assert "depth" not in quick_run(frame, frame.depth, size=3).features
    renamed = frame[CAUSES].rename(columns={"thickness_mm": "target"})
    assert "target" in quick_run(renamed, frame.depth.to_numpy(), size=3).features


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, 'needs "target"'),
        ({"target": [1, 2]}, "one value for each of the 40 rows"),
        ({"target": "dept"}, 'Did you mean "depth"'),
        ({"target": "depth", "maxsize": 3}, 'Did you mean "max_size"'),
        ({"target": "depth", "workers": 0}, '"workers" cannot be 0'),
        ({"target": "depth", "model": LinearRegression}, "instance"),
        ({"target": "depth", "model": KNeighborsRegressor(), "weights": "stages"}, "takes no row weights"),
    ],
)
def test_bad_keywords_are_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        leanfit.run(forming(), **QUICK | keys)


def test_a_regression_has_no_probabilities(depth):
    with pytest.raises(InputError, match="Only a classifier"):
        depth.predict_proba(forming())


def test_the_prediction_frame_keeps_the_index(depth):
    frame = forming().set_index("trial")[::-2]
    predicted = depth.predict_frame(frame)
    assert predicted.index.equals(frame.index)
    assert list(predicted) == ["row", "prediction", "low", "high", "outside"]


def test_saving_loading_and_pickling_keep_everything(depth, tmp_path):
    depth.save(tmp_path / "first")
    loaded = leanfit.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    for copy in (loaded, leanfit.load(str(tmp_path / "second")), pickle.loads(pickle.dumps(depth))):
        assert copy.result == depth.result
        assert copy.predict_frame(forming()).equals(depth.predict_frame(forming()))
    assert (tmp_path / "second/report.html").read_bytes() == (tmp_path / "first/report.html").read_bytes()


def test_loading_what_is_not_a_job_says_so(tmp_path):
    with pytest.raises(InputError, match="There is no folder"):
        leanfit.load(tmp_path / "nothing")
    with pytest.raises(InputError, match=r"holds no model\.leanfit"):
        leanfit.load(tmp_path)


class OwnRegression(LinearRegression):
    pass


def test_an_estimator_that_no_spec_can_name_runs_but_is_not_saved(tmp_path):
    frame = forming()
    model = run_on(frame, "depth", CAUSES, model=OwnRegression())
    np.testing.assert_allclose(
        model.predict(frame), LinearRegression().fit(frame[CAUSES], frame.depth).predict(frame[CAUSES])
    )
    with pytest.raises(InputError, match="OwnRegression"):
        model.save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


class Slow(LinearRegression):
    def fit(self, x, y):
        time.sleep(0.2)
        return super().fit(x, y)


def test_a_model_too_slow_for_the_time_limit_says_that_nothing_finished():
    with pytest.raises(leanfit.JobError, match="Nothing finished within the time limit"):
        quick_run(forming(), "depth", model=Slow(), time_limit=0.2)


def test_the_default_job_on_noise_gives_a_model_that_needs_no_column(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6)).round(3), columns=list("abcdey"))
    leanfit.run(frame, "y", workers=1).save(tmp_path)
    model = leanfit.load(tmp_path)
    assert (model.features, model.verdict) == ([], "no-signal")
    assert repr(model).startswith("Chose none of 5 columns")
    np.testing.assert_allclose(model.predict(pd.DataFrame({"other": [1, 2]})), [frame.y.mean()] * 2)
    assert model.score(frame).verdict == "no-signal"
    with pytest.raises(InputError, match="no formula"):
        model.formula()
