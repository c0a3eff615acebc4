"""A saved model of several targets."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.errors import InputError
from leanfit.prediction import predictor as single
from leanfit.prediction.model_file import dump_model, load_model

QUICK = {"model": "ridge", "outer": "3-fold", "search": {"generations": 0}, "per_target": {"quality.model": "logistic"}}


def trials(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)), columns=["speed", "feed", "angle", "room"])
    return table.assign(
        depth=3 * table.speed + 0.1 * random.normal(size=rows), quality=np.where(table.feed > 0, "GOOD", "BAD")
    )


@pytest.fixture(scope="module")
def model():
    return leanfit.run(trials(50, 0), ["depth", "quality"], max_size=2, **QUICK)


def test_each_column_carries_its_targets_name_and_its_own_models_values(model, monkeypatch):
    fresh = trials(30, 1).set_axis(range(100, 130))
    frame = model.predict_frame(fresh, carry="room")
    assert list(frame) == [
        *("row", "depth_prediction", "depth_low", "depth_high", "depth_outside"),
        *("quality_prediction", "quality_p_BAD", "quality_p_GOOD", "quality_outside", "room"),
    ]
    assert frame.depth_prediction.to_numpy() == pytest.approx(3 * fresh.speed.to_numpy(), abs=0.5)
    assert frame.quality_p_GOOD.tolist() == model.targets["quality"].predict_proba(fresh)[:, 1].tolist()
    assert model.predict(fresh).quality.equals(frame.quality_prediction)
    monkeypatch.setattr(single, "MOST_CHUNK_ROWS", 7)
    streamed = b"".join(model.predictor.predict(fresh, carry=["room"]).json())
    assert json.loads(streamed) == frame.to_dict("records")


def test_one_folder_opens_to_the_same_model(model, tmp_path):
    model.save(tmp_path)
    model.save(tmp_path)
    loaded, fresh = leanfit.load(tmp_path), trials(10, 1)
    assert loaded.result == model.result
    assert loaded.predict_frame(fresh).equals(model.predict_frame(fresh))
    assert dump_model(loaded.predictor) == (tmp_path / "model.leanfit").read_bytes()


def test_a_file_that_lacks_a_target_is_damaged(model):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(dump_model(model.predictor))) as whole, zipfile.ZipFile(packed, "w") as part:
        for name in whole.namelist():
            if not name.startswith("targets/2/"):
                part.writestr(name, whole.read(name))
    with pytest.raises(InputError, match="is damaged"):
        load_model(packed.getvalue())


def test_every_absent_column_is_named(model):
    with pytest.raises(InputError, match='no column "speed", "feed"'):
        model.predict(trials(3, 1)[["room"]])


def test_the_targets_that_a_table_has_are_scored(model):
    fresh = trials(30, 1)
    scores = model.score(fresh.drop(columns="quality"))
    error = np.sqrt(np.mean((model.predict(fresh).depth - fresh.depth) ** 2))
    assert {name: each.estimate.value for name, each in scores.targets.items()} == {"depth": pytest.approx(error)}
    assert scores.notes == ['"quality" is not scored, as the table has no value of it.']
    with pytest.raises(InputError, match="has none of"):
        model.score(fresh[["speed", "feed"]])


def test_each_target_has_its_formula(model):
    assert model.formula().targets == {name: each.formula() for name, each in model.targets.items()}


def test_targets_that_lack_a_formula_for_one_reason_are_told_so_once():
    model = leanfit.run(trials(40, 0), ["depth", "quality"], model="knn", outer="none", workers=1)
    with pytest.raises(InputError, match=r'^For "depth", "quality": The model "knn" has no short formula[^:]*$'):
        model.formula()


def test_what_belongs_to_one_target_says_where_it_is(model):
    with pytest.raises(AttributeError, match=r"targets\['quality'\].estimate"):
        _ = model.estimate
    with pytest.raises(InputError, match=r"targets\['quality'\].predict_proba"):
        model.predict_proba(trials(3, 1))


def test_outcomes_may_come_as_a_frame(model):
    table = trials(50, 0)
    apart = leanfit.run(table.iloc[:, :4], table.iloc[:, 4:], max_size=2, **QUICK)
    assert apart.predict_frame(table).equals(model.predict_frame(table))
