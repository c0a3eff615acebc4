import itertools

import numpy as np
import pandas as pd
import pytest

from benchmarks.related.tables import RELATED, UNRELATED
from leanfit.data.dataset import build_dataset, read_for_job
from leanfit.data.related.scores import unexplained
from leanfit.spec.job import parse_spec


@pytest.fixture
def random():
    return np.random.default_rng(0)


def build(frame, **keys):
    spec = parse_spec({"target": "y", **keys})
    return build_dataset(read_for_job(frame, spec), spec)


def names(dataset):
    return [column.name for column in dataset.columns]


def found(dataset):
    return bool(dataset.related.grouping or dataset.related.drift)


def same_partition(a, b):
    return len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True)))


def clustered(random, unit, spread, columns=12):
    """Inputs and an outcome that each scatter about their unit's own level, and have nothing else in common."""
    centres = random.normal(size=(unit.max() + 1, columns + 1))
    cells = centres[unit] + np.r_[np.full(columns, spread), 0.2] * random.normal(size=(len(unit), columns + 1))
    return pd.DataFrame(cells, columns=[*(f"x{column}" for column in range(columns)), "y"])


def walks(random, rows=120):
    return pd.DataFrame(random.normal(size=(rows, 7)).cumsum(axis=0), columns=[*"abcdef", "y"])


@pytest.mark.parametrize("spread", [0, 0.01, 0.15])
@pytest.mark.parametrize("units", [25, 700])
def test_repeats_with_no_label_are_kept_together_in_any_order(random, spread, units):
    unit = random.permutation(np.repeat(np.arange(units), random.integers(1, 6, units)))
    frame = clustered(random, unit, spread)
    dataset = build(frame)
    kept_together = pd.Series(dataset.problem.units).groupby(unit).nunique() == 1
    assert kept_together.mean() >= 0.98
    assert dataset.problem.units.max() + 1 >= 0.9 * units
    assert (dataset.spec.groups, dataset.spec.time) == (None, "none")
    assert 'groups="none"' in dataset.notes[0]
    assert build(frame, groups="none").problem.units.max() == len(unit) - 1


@pytest.mark.parametrize("shape", ["overlapping", "rounded", "spectra"])
def test_repeats_that_leave_no_clear_gap_are_mostly_kept_together(random, shape):
    unit = random.permutation(np.repeat(np.arange(40), 3))
    frame = clustered(random, unit, {"overlapping": 0.5, "rounded": 0.1, "spectra": 0.02}[shape], columns=10)
    x = frame.drop(columns="y").to_numpy()
    if shape == "spectra":
        peaks = np.exp(-(((np.linspace(0, 1, 200) - np.linspace(0, 1, 10)[:, None]) / 0.08) ** 2))
        x = x @ peaks + 1.5 * random.normal(size=(120, 1))
    frame = pd.DataFrame(x.round() if shape == "rounded" else x).add_prefix("x").assign(y=frame.y)
    assert (pd.Series(build(frame).problem.units).groupby(unit).nunique() == 1).mean() > 0.75


def test_clusters_that_are_the_classes_or_the_cells_of_two_factors_are_no_specimens(random):
    kind, (a, b) = random.integers(6, size=150), random.integers(10, size=(2, 150))
    assert not found(build(clustered(random, kind, 0.2).assign(y=[f"k{each % 3}" for each in kind])))
    one_hot = pd.DataFrame(np.c_[np.eye(10)[a], np.eye(10)[b], random.normal(size=(150, 2))]).add_prefix("x")
    assert not found(build(one_hot.assign(y=np.sin(a) * np.cos(b) + 0.1 * random.normal(size=150))))


def test_equal_settings_are_found_beside_columns_that_were_measured_anew(random):
    unit = random.permutation(np.repeat(np.arange(30), 3))
    frame = clustered(random, unit, 0, columns=3).join(pd.DataFrame(random.normal(size=(90, 8))).add_prefix("m"))
    assert same_partition(build(frame).problem.units, unit)


@pytest.mark.parametrize(
    "spelling", ["S{0:03}_{1}", "{0}-rep{1}", "P{0} ({1})", "r{1}.K{0}", "A{0}_run_{1}", "S{0}r{1}"]
)
def test_the_stem_of_an_identifier_names_the_specimen(random, spelling):
    unit = np.repeat(np.arange(30), 3)
    frame = clustered(random, unit, 5).assign(qq=[spelling.format(each, row % 3) for row, each in enumerate(unit)])
    frame = frame.sample(frac=1, random_state=0)
    assert same_partition(build(frame).problem.units, unit[frame.index])


@pytest.mark.parametrize("spell", ["B{}".format, int, lambda day: pd.Timestamp(2024, 1, day + 1)])
@pytest.mark.parametrize(("count", "spread"), [(6, 1), (12, 0.5), (12, 50)])
def test_a_batch_under_any_name_becomes_the_groups(random, spell, count, spread):
    unit = random.permutation(np.arange(120) % count)
    dataset = build(clustered(random, unit, spread).assign(qq=list(map(spell, unit))))
    assert dataset.spec.groups == "qq"
    assert "qq" not in names(dataset)
    assert same_partition(dataset.problem.units, unit)


@pytest.mark.parametrize("keys", [{}, {"drop": "batch"}])
def test_a_batch_that_sways_a_class_is_the_groups_even_if_it_is_dropped(random, keys):
    unit = random.permutation(np.arange(120) % 6)
    frame = clustered(random, unit, 2, columns=100).assign(batch=[f"B{each}" for each in unit])
    dataset = build(frame.assign(y=random.random(120) < np.where(unit % 2, 0.85, 0.15)), **keys)
    assert "batch" not in names(dataset)
    assert same_partition(dataset.problem.units, unit)


def test_a_batch_that_is_kept_stays_an_input(random):
    unit = np.arange(120) % 12
    assert "qq" in names(build(clustered(random, unit, 1).assign(qq=[f"B{each}" for each in unit]), keep="qq"))


@pytest.mark.parametrize(("levels", "rows"), [(3, 60), (6, 120), (110, 600)])
def test_a_factor_that_only_moves_the_outcome_stays_an_input(random, levels, rows):
    level = random.integers(levels, size=rows)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=[*"abc", "y"]).assign(k=[f"t{each}" for each in level])
    dataset = build(frame.assign(y=frame.y + 3 * random.normal(size=levels)[level]))
    assert "k" in names(dataset)
    assert not found(dataset)


def test_a_factor_of_each_specimen_is_no_batch_for_their_repeats(random):
    unit = np.repeat(np.arange(40), 4)
    frame = clustered(random, unit, 0.02).assign(supplier=[f"S{each % 5}" for each in unit])
    dataset = build(frame.assign(y=frame.y + unit % 5))
    assert "supplier" in names(dataset)
    assert same_partition(dataset.problem.units, unit)


def test_batches_of_specimens_are_the_groups(random):
    specimen = np.repeat(np.arange(60), 2)
    frame = clustered(random, np.arange(60) // 6, 0.7).iloc[specimen] + 0.01 * random.normal(size=(120, 13))
    assert same_partition(build(frame.assign(qq=[f"L{each // 6}" for each in specimen])).problem.units, specimen // 6)


def test_random_walks_are_tested_forward_along_the_rows(random):
    frame = walks(random)
    dataset = build(frame)
    assert dataset.problem.times.tolist() == dataset.problem.units.tolist() == list(range(120))
    assert (dataset.spec.groups, dataset.spec.time) == ("none", None)
    assert 'time="none"' in dataset.notes[0]
    assert build(frame, time="none").problem.times is None


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "clock",
    [pd.date_range("2024-01-01", periods=120), np.arange(120), 7.5 + 3 * np.arange(120), np.arange(120) ** 1.3],
    ids=["date", "count", "even", "uneven"],
)
def test_a_date_or_a_rising_number_gives_the_order(random, clock, shuffled):
    frame = walks(random).assign(qq=clock)
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame[::-1]
    dataset = build(frame)
    assert dataset.spec.time == "qq"
    assert dataset.problem.times.tolist() == frame.index.tolist()
    assert "qq" not in names(dataset)


def test_groups_that_drift_are_tested_forward_and_subjects_followed_side_by_side_are_not(random):
    unit = np.repeat(np.arange(40), 3)
    dataset = build(walks(random, 40).iloc[unit].assign(g=unit) + 0.0, groups="g")
    assert dataset.problem.times is not None
    panel = walks(random).assign(g=np.arange(120) % 8, day=pd.date_range("2024-01-01", periods=120))
    assert build(panel, groups="g").problem.times is None


@pytest.mark.parametrize("key", [["y"], ["a"], ["k", "a"]])
@pytest.mark.parametrize("shape", [np.sign, np.square, lambda a: np.sin(3 * a)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_table_sorted_by_its_outcome_or_a_setting_has_no_drift(random, key, shape, noise):
    frame = pd.DataFrame(random.uniform(-2, 2, (150, 4)), columns=list("abcd")).assign(
        k=random.choice(list("uvw"), 150)
    )
    frame["y"] = shape(frame.a) * np.where(frame.k == "u", 2, 1) + noise * random.normal(size=150)
    assert not found(build(frame.sort_values(key)))


def test_a_replicated_factorial_is_grouped_only_if_its_settings_differ_at_random(random):
    settings = np.array(list(itertools.product([1.5, 2.5, 3.5], repeat=4)))
    cell = random.permutation(np.arange(162) % 81)
    frame, noise = pd.DataFrame(settings[cell], columns=list("abcd")), 0.1 * random.normal(size=162)
    assert not found(build(frame.assign(y=frame.a * frame.b * frame.c + noise)))
    assert same_partition(build(frame.assign(y=random.normal(size=81)[cell] + noise)).problem.units, cell)


@pytest.mark.parametrize("kind", UNRELATED)
def test_a_structure_is_seldom_imposed_on_rows_that_have_none(kind):
    assert sum(found(build(UNRELATED[kind](np.random.default_rng(seed)))) for seed in range(60)) <= 2


@pytest.mark.parametrize("kind", RELATED)
def test_related_rows_of_any_shape_are_seldom_missed(kind):
    assert sum(found(build(RELATED[kind](np.random.default_rng(seed), False)[0])) for seed in range(40)) >= 36


def test_a_name_that_says_factor_breaks_the_tie_with_a_batch(random):
    unit = np.arange(120) % 12
    frame, codes = clustered(random, unit, 3), [f"K{each}" for each in unit]
    assert build(frame.assign(qq=codes)).spec.groups == "qq"
    assert "supplier" in names(build(frame.assign(supplier=codes)))


@pytest.mark.parametrize("seed", range(12))
def test_a_label_wins_over_the_rough_clusters_that_its_batches_form(seed):
    unit = np.arange(120) // 10
    frame = clustered(np.random.default_rng(seed), unit, 0.5, columns=10).assign(qq=[f"B{each}" for each in unit])
    assert build(frame).spec.groups == "qq"


def kept_together(frame, unit):
    return (pd.Series(build(frame).problem.units).groupby(unit).nunique() == 1).mean()


@pytest.mark.parametrize(("columns", "repeats"), [(2, 3), (2, 10), (3, 6), (4, 10)])
def test_tight_repeats_in_a_few_columns_are_kept_together(random, columns, repeats):
    unit = random.permutation(np.arange(120) // repeats)
    assert kept_together(clustered(random, unit, 0.02, columns), unit) > 0.8


@pytest.mark.parametrize(("columns", "noise"), [(5, 15), (10, 70)])
def test_repeats_are_found_among_columns_of_noise(random, columns, noise):
    unit = random.permutation(np.arange(120) // 4)
    frame = clustered(random, unit, 0.05, columns).join(pd.DataFrame(random.normal(size=(120, noise))).add_prefix("m"))
    assert kept_together(frame, unit) > 0.8


def test_letters_after_a_number_name_repeats_and_are_no_unit(random):
    unit = np.repeat(np.arange(60), np.arange(60) % 2 + 1)
    letters = np.where(np.diff(unit, prepend=-1), "a", "b")
    frame = clustered(random, unit, 5).assign(
        qq=[f"{each}{letter}" for each, letter in zip(unit, letters, strict=True)]
    )
    assert same_partition(build(frame).problem.units, unit)


@pytest.mark.parametrize(
    ("labels", "spread"),
    [
        (["B1", "B2", "B3", "B4"], 1),
        (["alder", "birch", "cedar", "elm", "fir", "oak"], 1),
        ([4172, 8903, 1266, 5531, 7048, 2917, 6384, 3759], 50),
    ],
)
def test_a_few_uneven_batches_become_the_groups(random, labels, spread):
    unit = random.integers(len(labels), size=160)
    frame = clustered(random, unit, spread, columns=8).assign(qq=np.array(labels)[unit])
    assert build(frame).spec.groups == "qq"


def test_a_numbered_label_gives_the_order_and_may_be_named_as_time(random):
    frame = walks(random).assign(qq=[f"R{each}" for each in range(120)]).sample(frac=1, random_state=0)
    for dataset in build(frame), build(frame, time="qq"):
        assert dataset.spec.time == "qq"
        assert dataset.problem.times.tolist() == frame.index.tolist()


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("columns", [6, 90])
@pytest.mark.parametrize("seed", range(3))
def test_slow_waves_along_uneven_hours_are_drift_even_with_the_newest_first(seed, columns, classes):
    random = np.random.default_rng(seed)
    hours = random.exponential(3, 120).cumsum()
    turns = np.outer(hours / hours[-1], random.uniform(1.2, 3, columns + 1)) + random.random(columns + 1)
    waves = np.sin(2 * np.pi * turns) + 0.1 * random.normal(size=turns.shape)
    frame = pd.DataFrame(waves[:, 1:]).add_prefix("x").assign(qq=hours, y=waves[:, 0] > 0 if classes else waves[:, 0])
    assert build(frame[::-1]).problem.times.tolist() == list(range(120))[::-1]


def test_runs_made_day_by_day_in_the_order_of_a_setting_have_no_drift(random):
    frame = pd.DataFrame(random.uniform(-2, 2, (150, 2)), columns=list("ab")).sort_values("a")
    frame = frame.assign(c=frame.a**3, y=np.sin(2 * frame.a) + 0.1 * random.normal(size=150))
    assert not found(build(frame.assign(qq=pd.date_range("2024-01-01", periods=150))))


@pytest.mark.parametrize("levels", [(-1, 1), (-1, 0, 1)])
@pytest.mark.parametrize("seed", range(4))
def test_a_factorial_that_holds_the_settings_reached_is_left_alone(seed, levels):
    random = np.random.default_rng(seed)
    x = np.repeat(list(itertools.product(levels, repeat=4)), 3, axis=0)
    frame = pd.DataFrame(80 + 10 * x + 0.2 * random.normal(size=x.shape), columns=list("abcd"))
    assert not found(build(frame.assign(y=x[:, 0] * (1 + 2 * x[:, 1]) + 0.1 * random.normal(size=len(x)))))


def test_errors_can_be_had_where_all_rows_form_one_cluster(random):
    y = random.normal(size=(1, 20))
    assert np.allclose(unexplained(random.normal(size=(3, 20)), y, np.zeros(20, np.int64)), y - y.mean())


def test_a_slow_wave_in_the_outcome_alone_is_drift_along_days_and_an_effect_along_doses(random):
    steps = 3 + 2 * np.arange(100)
    frame = pd.DataFrame(random.normal(size=(100, 4)), columns=[*"abc", "y"])
    frame["y"] = np.sin(steps / 25) + 0.2 * frame.y
    assert build(frame.assign(day=steps)).spec.time == "day"
    assert not found(build(frame.assign(dose=steps)))


@pytest.mark.parametrize("clock", [None, "qq"])
@pytest.mark.parametrize("seed", range(3))
def test_a_straight_trend_that_the_inputs_share_is_drift(seed, clock):
    random = np.random.default_rng(seed)
    cells = np.outer(np.linspace(0, 3, 100), np.linspace(0.6, 1.4, 13)) + 0.4 * random.normal(size=(100, 13))
    frame = pd.DataFrame(cells, columns=[*"abcdefghijkl", "y"])
    assert not found(build(frame.sort_values("a")))
    assert not found(build(frame.sort_values("y")))
    dataset = build(frame.assign(qq=random.uniform(0, 300, 100).cumsum()) if clock else frame)
    assert dataset.problem.times.tolist() == list(range(100))
    assert (dataset.related.drift.column and dataset.related.drift.column.name) == clock
