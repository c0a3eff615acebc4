import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leanfit import InputError, PredictionWarning
from leanfit.prediction import predictor as predictor_module
from leanfit.spec.reading import ReadOptions
from tests.trials import CAUSES, forming, quick_run, run_on


@pytest.fixture(scope="module")
def depth():
    return run_on(forming(), "depth", CAUSES)


def rows_of(predictions):
    return list(csv.DictReader(io.StringIO(b"".join(predictions.csv()).decode())))


def test_predictions_are_those_of_the_same_model_in_scikit_learn(depth):
    frame = forming()
    theirs = make_pipeline(StandardScaler(), Ridge(alpha=1.0)).fit(frame[CAUSES], frame.depth)
    np.testing.assert_allclose(depth.predict(frame), theirs.predict(frame[CAUSES]), rtol=1e-9)


def test_only_the_chosen_columns_are_needed_in_any_order_and_case(depth):
    frame = forming()
    shuffled = frame[CAUSES[::-1]].rename(columns=str.upper).assign(junk="n/a words")
    np.testing.assert_array_equal(depth.predict(shuffled), depth.predict(frame))


def test_a_lacking_column_is_named(depth):
    with pytest.raises(InputError, match='no column "wall_angle_deg"'):
        depth.predict(forming().drop(columns="wall_angle_deg"))


def test_a_word_among_numbers_is_refused_by_its_row(depth):
    with pytest.raises(InputError, match='row 2 has "thick"'):
        depth.predictor.predict(b"thickness_mm,wall_angle_deg,step_down_mm\n1,60,0.5\nthick,60,0.5\n1,61,0.5\n")


def test_a_file_saved_another_way_gives_the_same_predictions(depth):
    frame = forming()
    european = frame.to_csv(sep=";", decimal=",", index=False).encode("utf-16")
    np.testing.assert_allclose(depth.predict(european), depth.predict(frame), rtol=1e-12)


def test_a_missing_cell_is_the_training_mean_with_a_note(depth):
    frame = forming()
    with pytest.warns(PredictionWarning, match='"thickness_mm" is missing in rows 1, 2'):
        lacking = depth.predict(frame.head(2).assign(thickness_mm=np.nan))
    np.testing.assert_allclose(lacking, depth.predict(frame.head(2).assign(thickness_mm=frame.thickness_mm.mean())))


def test_the_training_files_missing_codes_apply_to_new_files():
    frame = forming()
    frame.loc[[3, 9], "wall_angle_deg"] = -200
    predictions = run_on(frame, "depth", CAUSES, missing="-200").predictor.predict(frame)
    assert predictions.notes == ['"wall_angle_deg" is missing in rows 4, 10; the training average is used.']


def test_a_new_files_missing_codes_join_those_of_the_training_file():
    predictor = run_on(forming(), "depth", CAUSES[1:2], missing="-200").predictor
    predictions = predictor.reading_with(ReadOptions(missing=["lost"])).predict(b"wall_angle_deg\n60\n-200\nlost\n")
    assert predictions.notes == ['"wall_angle_deg" is missing in rows 2, 3; the training average is used.']


def test_a_word_among_dates_is_refused_by_its_row():
    frame = forming().assign(day=pd.date_range("2024-01-01", periods=40))
    with pytest.raises(InputError, match='row 2 has "2024-02-31"'):
        run_on(frame, "depth", ["day"], time="none").predict(b"day\n2024-01-05\n2024-02-31\n2024-01-09\n")


def test_a_row_far_outside_the_training_range_is_flagged_and_no_other(depth):
    frame = forming()
    frame.loc[2, "wall_angle_deg"] = 400
    frame.loc[5, ["thickness_mm", "step_down_mm"]] = -3.0
    with pytest.warns(PredictionWarning, match="outside what the model has seen"):
        outside = depth.predict_frame(frame).outside
    assert outside[outside != ""].to_dict() == {2: "wall_angle_deg", 5: "thickness_mm; step_down_mm"}


def test_a_wild_training_value_does_not_hide_wild_new_ones():
    frame = forming()
    frame.loc[0, "thickness_mm"] = 1000.0
    model = run_on(frame, "depth", CAUSES)
    assert model.predictor.predict(frame.head(1).assign(thickness_mm=100.0)).records()[0]["outside"] == "thickness_mm"
    [note] = model.predictor.predict(frame.head(1).assign(thickness_mm=100.0)).notes
    low, high = map(float, re.search(r"\((\S+) to (\S+)\)", note).groups())
    assert low == frame["thickness_mm"].min()
    assert high == frame["thickness_mm"][1:].max()


def test_a_category_is_chosen_whole_and_a_thirteenth_level_predicts_with_a_note():
    random = np.random.default_rng(0)
    codes = np.arange(120) % 12
    alloys = np.array([f"alloy {letter}" for letter in "abcdefghijkl"])
    frame = pd.DataFrame({"alloy": alloys[codes], "noise": random.normal(size=120)})
    model = quick_run(frame.assign(y=codes + random.normal(0, 0.1, 120)), "y", max_size=1)
    assert model.features == ["alloy"]
    with pytest.warns(
        PredictionWarning, match=r'"alloy" has a level that the model does not know \("brass"\) in row 2'
    ):
        predicted = model.predict_frame(pd.DataFrame({"alloy": ["ALLOY L", "brass"]}))
    assert predicted.prediction[0] > 8.5
    assert predicted.prediction[1] == pytest.approx(5.5, abs=0.1)
    assert list(predicted.outside) == ["", "alloy"]


@pytest.mark.parametrize(
    "labels",
    [("0", "1"), ("1.0", "2.0"), ("False", "True"), ("NA", "EU"), ("None", "Mild"), ("-1", "+1"), ("01", "02")],
)
def test_labels_come_back_spelt_as_the_file_has_them(labels):
    x = np.concatenate([np.linspace(-2, -1, 15), np.linspace(1, 2, 15)])
    text = "x,y\n" + "".join(f"{value},{labels[int(value > 0)]}\n" for value in x)
    model = quick_run(text.encode(), "y")
    predictions = model.predictor.predict(b"x\n-1.5\n1.5\n")
    assert [row["prediction"] for row in rows_of(predictions)] == list(labels)
    assert [str(label) for label in model.predict(b"x\n-1.5\n1.5\n")] == list(labels)


@pytest.mark.parametrize("labels", [(0, 1), (1.0, 2.0), (False, True), ("NA", "None")])
def test_labels_from_python_keep_their_type(labels):
    x = np.concatenate([np.linspace(-2, -1, 15), np.linspace(1, 2, 15)])
    y = np.array(labels)[(x > 0).astype(int)]
    predicted = quick_run(x[:, None], y).predict(x[:, None])
    assert predicted.dtype == y.dtype
    np.testing.assert_array_equal(predicted, y)


def test_spellings_of_one_label_come_back_as_the_commonest():
    labels = ["Good"] * 10 + ["good ", "GOOD"] + ["Bad"] * 12
    frame = pd.DataFrame({"x": np.arange(24.0) + 20 * (np.arange(24) > 11) + 0.5, "y": labels})
    assert set(quick_run(frame, "y").predict(frame)) == {"Good", "Bad"}


def test_probabilities_are_in_the_order_of_the_classes():
    frame = forming(120)
    model = run_on(frame, "quality", CAUSES[:2])
    probabilities = model.predict_proba(frame)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(np.array(model.classes)[probabilities.argmax(axis=1)], model.predict(frame))
    assert list(model.predict_frame(frame)) == ["row", "prediction", "p_BAD", "p_GOOD", "outside"]
    assert (model.predict(frame) == frame.quality).mean() > 0.85


def test_a_balanced_metric_calls_the_rare_class_below_even_odds():
    frame = forming(300).query("quality == 'GOOD' or trial % 4 == 0")
    predicted = run_on(frame, "quality", CAUSES[:1], metric="balanced_accuracy").predict_frame(frame)
    share = (frame.quality == "BAD").mean()
    assert ((predicted.prediction == "BAD") == (predicted.p_BAD > share)).all()
    assert (predicted.p_BAD[predicted.prediction == "BAD"] < 0.5).any()


@pytest.mark.parametrize("carry", [["id", "thickness_mm"], ["id,thickness_mm"], ["id..thickness_mm"]])
def test_carried_columns_stay_as_written_and_rows_keep_their_numbers(depth, carry):
    data = b"id,thickness_mm,wall_angle_deg,step_down_mm\n007,1.10,60,0.5\n\n,1.00,61,0.5\n"
    rows = rows_of(depth.predictor.predict(data, carry=carry))
    assert [(row["row"], row["id"], row["thickness_mm"]) for row in rows] == [("1", "007", "1.10"), ("3", "", "1.00")]


def test_a_carried_column_never_replaces_the_prediction(depth):
    frame = forming().assign(prediction="old")
    predicted = depth.predict_frame(frame, carry="prediction")
    np.testing.assert_array_equal(predicted["prediction"], depth.predict(frame))
    assert set(predicted["prediction (2)"]) == {"old"}


def test_columns_known_by_number_are_refused_if_they_have_shifted():
    frame = forming()[["depth", *CAUSES, "clamp_bar"]]
    model = quick_run(frame.to_csv(header=False, index=False).encode(), "1", size=2, keep="2,3")
    assert len(model.predict(frame.to_csv(header=False, index=False).encode())) == 40
    with pytest.raises(InputError, match="by number"):
        model.predict(frame.drop(columns="depth").to_csv(header=False, index=False).encode())


def bare(frame, columns):
    return frame[columns].to_csv(header=False, index=False).encode()


@pytest.mark.parametrize(
    ("last", "keys"),
    [(1.0, {"drop": "5"}), (1.0, {"weights": "5"}), (np.arange(40) % 8, {"groups": "5"}), (7.0, {}), (np.nan, {})],
    ids=["dropped", "weights", "groups", "constant", "empty"],
)
def test_an_unused_last_column_does_not_hide_that_the_first_is_lacking(last, keys):
    frame, columns = forming().assign(last=last), ["depth", *CAUSES, "last"]
    model = quick_run(bare(frame, columns), "1", size=2, keep="2,3", **keys)
    with pytest.raises(InputError, match="no column 5"):
        model.predict(bare(frame, columns[1:]))
    blanked = frame.assign(depth=np.nan, last=np.nan)
    np.testing.assert_allclose(model.predict(bare(blanked, columns)), model.predict(bare(frame, columns)))


@pytest.mark.parametrize(("columns", "target"), [(["depth", *CAUSES], "1"), ([*CAUSES, "depth"], "4")])
def test_an_extra_column_without_a_header_is_refused_as_it_may_shift_the_others(columns, target):
    frame = forming().assign(sample=np.arange(40))
    model = quick_run(bare(frame, columns), target, size=2, keep="2,3")
    for new in (frame, frame.assign(depth=np.nan)):
        with pytest.raises(InputError, match="has 5 columns, not 4"):
            model.predict(bare(new, ["sample", *columns]))


def test_lines_that_end_in_a_separator_after_the_target_are_not_too_wide():
    frame = forming().assign(end=np.nan)
    model = quick_run(bare(frame, [*CAUSES, "depth", "end"]), "4", size=2)
    assert len(model.predict(bare(frame, [*CAUSES, "depth", "end"]))) == 40


def test_an_array_with_an_extra_column_is_refused():
    x = forming()[CAUSES].to_numpy()
    model = quick_run(x, forming()["depth"].to_numpy(), size=2)
    assert len(model.predict(x)) == 40
    with pytest.raises(InputError, match="has 4 columns, not 3"):
        model.predict(np.column_stack([np.arange(40), x]))


def test_a_target_in_the_last_place_may_be_left_out_but_nothing_more():
    frame, columns = forming().assign(batch=7.0), [*CAUSES, "batch", "depth"]
    model = quick_run(bare(frame, columns), "5", size=2, keep="2,3")
    np.testing.assert_allclose(model.predict(bare(frame, columns[:-1])), model.predict(bare(frame, columns)))
    with pytest.raises(InputError, match="no column 4"):
        model.predict(bare(frame, columns[1:-1]))


def test_names_from_0_and_places_from_1_are_never_mixed_up():
    array = forming()[["clamp_bar", *CAUSES, "depth"]].to_numpy()
    from_0 = quick_run(pd.DataFrame(array), "4", size=2, keep="1,2", drop="0")
    with pytest.raises(InputError, match="by name"):
        from_0.predict(array)
    from_1 = quick_run(array, "5", size=2, keep="2,3")
    with pytest.raises(InputError, match="from 0"):
        from_1.predict(pd.DataFrame(array))
    np.testing.assert_allclose(from_0.predict(pd.DataFrame(array)), from_1.predict(array))


def test_a_new_file_that_lacks_a_header_as_the_training_file_did_gets_no_note():
    content = forming()[[*CAUSES, "depth"]].to_csv(header=False, index=False).encode()
    assert quick_run(content, "4").predictor.predict(content).notes == []


def test_predicting_in_pieces_changes_nothing(depth, monkeypatch):
    whole = depth.predict(forming())
    monkeypatch.setattr(predictor_module, "MOST_CHUNK_ROWS", 7)
    np.testing.assert_allclose(depth.predict(forming()), whole, rtol=1e-14)
