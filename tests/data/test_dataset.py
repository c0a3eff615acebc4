import numpy as np
import pandas as pd
import pytest

from leanfit.data.dataset import build_dataset, read_for_job
from leanfit.data.leaks import Suspects
from leanfit.errors import InputError
from leanfit.spec.job import parse_spec

ROWS = 60


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame(random):
    frame = pd.DataFrame(random.normal(size=(ROWS, 4)), columns=list("abcd"))
    return frame.assign(y=frame["a"] + random.normal(size=ROWS))


def build(frame, as_file=True, **keys):
    spec = parse_spec({"target": "y", **keys})
    return build_dataset(read_for_job(frame.to_csv(index=False).encode() if as_file else frame, spec), spec)


def names(dataset):
    return [column.name for column in dataset.columns]


def noted(dataset, *parts):
    return any(all(part in note for part in parts) for note in dataset.notes)


def partition(codes):
    return {tuple(np.flatnonzero(codes == code)) for code in np.unique(codes)}


def test_an_ordinary_table_passes_unchanged_and_without_notes(frame):
    dataset = build(frame)
    np.testing.assert_array_equal(dataset.problem.x, frame[list("abcd")].T)
    np.testing.assert_array_equal(dataset.problem.y, frame["y"])
    assert (dataset.spec.task, dataset.spec.groups, dataset.spec.time) == ("regression", "none", "none")
    assert (dataset.notes, dataset.suspects) == ((), Suspects())
    assert dataset.problem.digest == build(frame, as_file=False).problem.digest


def test_row_numbers_identifiers_dates_text_constant_and_empty_columns_are_left_out_with_notes(frame, random):
    extra = {
        "n": np.arange(1, ROWS + 1),
        "code": [f"K{i}" for i in range(ROWS)],
        "when": random.permutation(pd.date_range("2024-01-01", periods=ROWS)),
        "remark": [f"a remark on part {i}" for i in range(ROWS)],
        "same": 3,
        "blank": np.nan,
    }
    dataset = build(frame.assign(**extra))
    assert names(dataset) == list("abcd")
    assert all(noted(dataset, "Left out", f'"{name}"') for name in extra)
    assert names(build(frame.assign(**extra), keep="n"))[-1] == "n"


def test_rows_without_a_target_are_dropped_and_missing_cells_are_left_to_impute(frame):
    frame.loc[[0, 5], "y"] = frame.loc[[7, 8, 9], "b"] = np.nan
    dataset = build(frame)
    assert dataset.rows.tolist() == [row for row in range(1, ROWS + 1) if row not in (1, 6)]
    assert np.isnan(dataset.problem.x).sum() == 3
    assert noted(dataset, "Dropped 2 rows")
    assert noted(dataset, "3 missing cells", '"b"')


@pytest.mark.parametrize(
    ("cells", "printed"),
    [
        (["0", "1"], ["0", "1"]),
        (["1.0", "2.0"], ["1.0", "2.0"]),
        (["01", "02"], ["01", "02"]),
        (["True", "False"], ["False", "True"]),
        (["TRUE", "FALSE"], ["FALSE", "TRUE"]),
        (["Good", "good ", "GOOD", "Good", "Bad"], ["Bad", "Good"]),
        (["NA", "EU"], ["EU", "NA"]),
        (["None", "Some"], ["None", "Some"]),
    ],
)
def test_classes_are_spelt_as_the_users_labels(frame, cells, printed):
    dataset = build(frame.assign(y=np.resize(cells, ROWS)))
    assert list(map(str, dataset.classes)) == printed
    assert len(dataset.rows) == ROWS


@pytest.mark.parametrize("cells", [[0, 1], [1.0, 2.0], [False, True], ["0", "1"], ["NA", "yes"]])
def test_classes_from_python_keep_their_type(frame, cells):
    classes = build(frame.assign(y=cells * (ROWS // 2)), as_file=False).classes
    assert [(type(label), label) for label in classes] == [(type(cell), cell) for cell in cells]


def test_the_rarer_class_is_positive_unless_another_is_named(frame):
    frame["y"] = ["ash", "oak", "oak"] * 20
    assert (build(frame).spec.positive, build(frame).problem.task.positive) == ("ash", 0)
    assert (build(frame, positive="OAK").spec.positive, build(frame, positive="OAK").problem.task.positive) == (
        "oak",
        1,
    )


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        *[("normal", "tumour"), ("Control", "AD"), ("healthy", "PD"), ("no", "yes"), (0, 1), (-1, 1), (False, True)],
        *[("non-responder", "responder"), ("noband", "defect"), ("not spam", "spam"), ("ER neg", "ER pos")],
    ],
)
@pytest.mark.parametrize("common", [0, 1])
def test_a_label_that_names_a_lack_is_negative_however_rare(frame, negative, positive, common):
    labels = [negative, positive, (negative, positive)[common]] * 20
    assert build(frame.assign(y=labels)).spec.positive == str(positive)


def test_task_overrides_the_guess(frame):
    assert build(frame.assign(y=[1, 2, 3] * 20), task="classification").classes == (1, 2, 3)
    assert build(frame.assign(y=[4, 9] * 30), task="regression").problem.y[:2].tolist() == [4, 9]


def test_a_rare_class_is_named(frame):
    assert noted(build(frame.assign(y=["a"] * 30 + ["b"] * 29 + ["c"])), '"c" (1 row)')


def test_lists_split_at_commas_and_ranges_unless_a_name_holds_them(frame):
    frame = frame.assign(**{"a,b": frame["a"] ** 2, "c..d": frame["c"] ** 2})
    assert names(build(frame, drop="a,b")) == ["a", "b", "c", "d", "c..d"]
    assert names(build(frame, drop="c..d, b,a")) == ["c", "d", "a,b"]
    assert names(build(frame, drop="b..a,b")) == ["a", "c..d"]


def test_columns_of_a_file_without_header_go_by_number(frame):
    spec = parse_spec({"target": 5, "drop": "2..3"})
    dataset = build_dataset(read_for_job(frame.to_csv(index=False, header=False).encode(), spec), spec)
    assert names(dataset) == ["1", "4"]


def test_keep_together_and_costs_line_up_with_the_usable_columns(frame):
    dataset = build(frame.assign(e=frame["a"] ** 2), together=["b,d", "d,e"], keep="e", costs={"b": 7, "a..c": 2})
    assert dataset.together.tolist() == [0, 1, 2, 1, 1]
    assert dataset.keep.tolist() == [False, True, False, True, True]
    assert dataset.costs.tolist() == [2, 7, 2, 1, 1]


@pytest.mark.parametrize("costs", [{"B": 7, "a..d": 1}, {"a..d": 1, " b": 7}, {"b..b": 7, "A..D": 1}])
def test_a_named_cost_wins_over_a_range_however_it_is_spelt(frame, costs):
    assert build(frame, costs=costs).costs.tolist() == [1, 7, 1, 1]


def test_weights_have_mean_one_and_weightless_rows_are_dropped(frame):
    dataset = build(frame.assign(w=[0, 1, 3] * 20), weights="w")
    assert dataset.problem.weights.tolist() == pytest.approx([0.5, 1.5] * 20)
    assert "w" not in names(dataset)


def test_times_are_ranks_with_ties(frame):
    dataset = build(frame.assign(t=[30, 10, 20.5] * 20), time="t")
    assert dataset.problem.times.tolist() == [2, 0, 1] * 20
    assert "t" not in names(dataset)


def test_copies_of_a_row_are_one_unit_and_join_their_groups(frame):
    frame.loc[0, "b"] = np.nan
    frame.iloc[59] = frame.iloc[0]
    assert partition(build(frame).problem.units) == {(0, 59), *((row,) for row in range(1, 59))}
    units = build(frame.assign(g=np.arange(ROWS) // 3), groups="g").problem.units
    assert partition(units) == {(0, 1, 2, 57, 58, 59), *(tuple(range(row, row + 3)) for row in range(3, 57, 3))}


def test_rows_that_coincide_for_want_of_columns_stay_separate_units(random):
    frame = pd.DataFrame(random.integers(0, 2, (200, 4)), columns=list("abcy"))
    assert len(partition(build(frame).problem.units)) == 200


@pytest.mark.parametrize(
    ("name", "spell", "shuffled"),
    [("who", "P{}".format, True), ("patient", int, True), ("batch", int, True), ("g", int, False)],
)
@pytest.mark.parametrize("classes", [True, False])
def test_subjects_with_a_constant_target_become_groups(frame, random, name, spell, shuffled, classes):
    subject = np.arange(ROWS) // 3
    outcome = random.integers(0, 2, 20) if classes else random.normal(size=20)
    frame = frame.assign(y=outcome[subject], **{name: list(map(spell, subject))})
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    dataset = build(frame)
    assert dataset.spec.groups == name
    assert partition(dataset.problem.units) == partition(frame[name].to_numpy())
    assert noted(dataset, name, 'groups="none"')
    ignored = build(frame, groups="none")
    assert len(partition(ignored.problem.units)) == ROWS
    assert names(dataset) == names(ignored) == list("abcd")


def test_a_column_named_as_subjects_becomes_groups_though_the_target_varies(frame):
    assert build(frame.assign(subject_id=np.arange(ROWS) % 12), as_file=False).spec.groups == "subject_id"
    assert build(frame.assign(subject=["art", "maths", "music", "law", "history"] * 12)).spec.groups == "none"


def test_a_category_or_a_setting_that_decides_the_target_stays_a_feature(frame, random):
    level = random.integers(0, 12, ROWS)
    assert "k" in names(build(frame.assign(k=[f"L{i}" for i in level], y=level % 2)))
    dose = np.arange(ROWS) // 5
    assert "dose" in names(build(frame.assign(dose=dose, y=dose > 5)))


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_rows_in_date_order_with_like_neighbours_get_a_time(frame, classes, step):
    wave = np.sin(np.arange(ROWS) / 5) + frame["a"] / 10
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=ROWS), y=wave > 0 if classes else wave)[::step]
    dataset = build(frame)
    assert dataset.problem.times.tolist() == list(range(ROWS))[::step]
    assert noted(dataset, '"day"', 'time="none"')
    assert build(frame, time="none").problem.times is None


def test_dates_alone_or_sorting_by_the_target_give_no_time(frame):
    frame["day"] = pd.date_range("2024-01-01", periods=ROWS)
    assert build(frame).spec.time == build(frame.sort_values("y")).spec.time == "none"


@pytest.mark.parametrize("code", [-200, -999, 9999, 99])
def test_a_code_in_the_target_stops_the_job_until_it_is_explained(frame, code):
    frame.loc[[3, 30, 40], "y"] = code
    with pytest.raises(InputError, match=f'missing="{code}" '):
        build(frame)
    assert len(build(frame, missing=code).rows) == ROWS - 3
    assert len(build(frame, missing="none").rows) == ROWS


@pytest.mark.parametrize(
    "y",
    [[0] * 30 + list(range(50, 80)), [*range(45, 100), 100, 100, 100, 100, 100], [1, 10, 100, 1000] * 15],
    ids=["zeros", "ceiling", "scale"],
)
def test_real_extremes_of_the_target_do_not_stop_the_job(frame, y):
    assert build(frame.assign(y=y)).problem.y.tolist() == y


def test_codes_in_features_stop_the_job_until_they_are_explained(frame):
    frame.loc[[3, 30], "b"], frame.loc[[4, 9], "c"] = 999, 9999
    with pytest.raises(InputError, match=r'"b".*missing="999".*"c".*missing="9999"'):
        build(frame)
    assert np.isnan(build(frame, missing="999,9999").problem.x).sum() == 4
    assert build(frame, missing="none").problem.x.max() == 9999
    assert build(frame, drop="b,c").notes == ()


def test_a_small_code_in_one_of_very_many_columns_is_taken_for_chance(frame):
    frame.loc[[3, 30], "b"] = 99
    wide = frame.join(pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 200))).add_prefix("z"))
    assert build(wide).problem.x.max() == 99
    with pytest.raises(InputError, match='missing="9999"'):
        build(wide.replace(99, 9999))


def test_a_low_code_is_missing_only_in_the_feature_where_it_is_far_out(frame):
    frame.loc[[3, 9, 30], "b"], frame["c"] = -200, np.resize([-260, -200, -150.5, -30, 80], ROWS)
    dataset = build(frame)
    assert np.argwhere(np.isnan(dataset.problem.x)).tolist() == [[1, 3], [1, 9], [1, 30]]
    assert noted(dataset, '"b"', 'missing="none"')
    assert not np.isnan(build(frame, missing="none").problem.x).any()


def test_the_question_about_a_code_names_the_columns_where_it_is_an_ordinary_value(frame):
    frame.loc[[3, 30], "b"] = 99
    with pytest.raises(InputError, match='also empties it in "c":'):
        build(frame.assign(c=np.resize([97.5, 99, 101.2, 100.4], ROWS)))


def test_rows_that_hold_most_of_the_variance_are_named(frame):
    frame.loc[[9, 19], "y"] = [41.5, 47.5]
    assert noted(build(frame), "Rows 10, 20 hold")
    assert not noted(build(frame), 'transform="log"')
    assert noted(build(frame.assign(y=frame["y"] + 10)), "Rows 10, 20 hold", 'transform="log"')


def test_the_target_in_other_units_is_a_suspect_and_a_strong_predictor_is_not(frame):
    y = frame["y"]
    frame = frame.assign(f=(1.8 * y + 32).round(2), inverse=1 / (y + 9), tiny=y * -1e-200, strong=y + frame["b"] / 4)
    assert build(frame).suspects.disguises == ("f", "inverse", "tiny")
    frame = frame[list("abc")].assign(y=np.where(y > 0, "pass", "fail"), flag=(y > 0) * 1, near=(y > 0.4) * 1)
    assert build(frame).suspects.disguises == ("flag",)


def test_a_stray_word_blocks_the_job_only_if_its_column_is_used(frame):
    frame = frame.astype({"b": object})
    frame.loc[4, "b"] = "broken"
    with pytest.raises(InputError, match=r'row 5 has "broken".*missing='):
        build(frame)
    assert names(build(frame, drop="b")) == list("acd")
    assert names(build(frame, missing="broken")) == list("abcd")


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({}, {"target": "yy"}, 'No column "yy". Did you mean "y"'),
        ({}, {"drop": "a..e"}, 'No column "e"'),
        ({}, {"drop": "c..a"}, "backwards"),
        ({}, {"costs": {"e": 1}}, 'No column "e"'),
        ({}, {"drop": "a..d"}, "No usable column"),
        ({}, {"drop": "y"}, "is the target"),
        ({}, {"keep": "y"}, "is the target"),
        ({}, {"keep": "a", "drop": "a"}, "both"),
        ({}, {"groups": "y"}, "both the target and the groups"),
        ({}, {"transform": "log"}, "above zero"),
        ({}, {"positive": "1"}, "names a class"),
        ({}, {"task": "classification"}, "too many to be classes"),
        ({}, {"weights": "a"}, "negative"),
        ({"a": 1}, {"keep": "a"}, "constant"),
        ({"a": ["u", "v"] * 30}, {"groups": "a"}, "at least 3"),
        ({"a": ["u", "v"] * 30}, {"time": "a"}, "order is unknown"),
        ({"a": ["u", "v"] * 30}, {"weights": "a"}, "must be numbers"),
        ({"y": 2.5}, {}, "is constant"),
        ({"y": "ok"}, {}, "only one class"),
        ({"y": np.nan}, {}, "no values"),
        ({"y": [1, 2, 4] + [np.nan] * 57}, {}, "Too few rows"),
        ({"y": ["u", "v"] * 30}, {"task": "regression"}, "holds words"),
        ({"y": ["u", "v"] * 30}, {"transform": "log"}, "is for regression"),
        ({"y": ["u", "v"] * 30}, {"positive": "w"}, 'No class "w"'),
    ],
)
def test_a_job_that_cannot_run_is_refused_with_the_cause(frame, columns, keys, message):
    with pytest.raises(InputError, match=message):
        build(frame.assign(**columns), **keys)


def test_groups_written_only_on_their_first_row_are_refused(frame):
    with pytest.raises(InputError, match="fill it down"):
        build(frame.assign(batch=[None if row % 5 else f"B{row}" for row in range(ROWS)]), groups="batch")


def test_columns_without_a_cost_are_named(frame):
    assert noted(build(frame, costs={"a": 5, "b": 0}), 'No cost is given for "c", "d"')
    assert build(frame, costs={"a..d": 5}).notes == ()


@pytest.mark.parametrize(("unit", "word"), [(1e200, "large"), (1e-200, "small")])
def test_a_target_whose_errors_cannot_be_squared_is_refused(frame, unit, word):
    with pytest.raises(InputError, match=f"too {word}"):
        build(frame.assign(y=frame["y"] * unit))


def test_thousands_points_that_pass_for_decimals_get_a_note(frame, random):
    rates = random.integers(100, 1500, ROWS)
    assert noted(build(frame.assign(a=[f"{rate:,}".replace(",", ".") for rate in rates])), '"a"', 'decimal=","')
    assert build(frame.assign(a=rates, b=(rates / 7).round(3))).notes == ()
