import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanfit.data.folds import TrainingRows, locate, make_folds
from leanfit.errors import InputError
from leanfit.models.network.levenberg_marquardt import training_rows
from leanfit.spec.schemes import Split
from tests.problems import problem_of

seeded = settings(derandomize=True, deadline=None, max_examples=60)
schemes = st.sampled_from(["2-fold", "5-fold", "10-fold", "5x2", "3x4", "loo"])


def folds_for(scheme, y, seed=0, **design):
    problem = problem_of(np.zeros((len(y), 1)), y, **design)
    return make_folds(problem, np.arange(len(y)), Split.parse(scheme, seed))


@seeded
@given(schemes, st.integers(0, 999), st.integers(12, 60), st.sampled_from([0, 2, 3]))
def test_each_repetition_tests_every_row_once_and_never_splits_a_unit(scheme, seed, rows, classes):
    random = np.random.default_rng(seed)
    units = np.concatenate([np.arange(4), random.integers(rows // 2, size=rows - 4)])
    folds = folds_for(scheme, random.integers(max(classes, 1), size=rows), seed, classes=classes, units=units)
    for tested in folds.test_rows.reshape(len(folds.block_of), rows):
        assert sorted(tested) == list(range(rows))
    for fold in range(folds.total):
        train, test = folds.train(fold), folds.test(fold)
        assert len(test) > 0
        assert sorted([*train, *test]) == list(range(rows))
        assert not set(units[train]) & set(units[test])
        assert np.array_equal(training_rows(folds, fold), train)


def test_classes_are_spread_as_evenly_as_their_counts_allow():
    y = np.repeat([0, 1, 2], [53, 21, 6])
    folds = folds_for("5-fold", y, classes=3)
    counts = np.array([np.bincount(y[folds.test(fold)], minlength=3) for fold in range(5)])
    assert np.ptp(counts, axis=0).max() == 1
    assert set(counts.sum(axis=1)) == {16}


def test_repetitions_and_seeds_give_other_folds():
    first, second = (folds_for("5x2", np.zeros(40), seed).block_of for seed in (0, 1))
    assert len({row.tobytes() for row in [*first, *second]}) == 10


@seeded
@given(st.integers(0, 999), st.integers(2, 8), st.booleans())
def test_folds_in_time_train_on_the_past_only(seed, count, grouped):
    random = np.random.default_rng(seed)
    times = random.integers(15, size=50)
    units = (times + random.integers(2, size=50)) if grouped else np.arange(50)
    folds = folds_for(f"{count}-fold", np.zeros(50), times=times, units=units)
    for fold in range(folds.total):
        train, test = folds.train(fold), folds.test(fold)
        assert times[train].max() < times[test].min()
        assert not set(units[train]) & set(units[test])
        assert np.array_equal(training_rows(folds, fold), train)


def test_groups_that_span_all_times_are_refused():
    with pytest.raises(InputError, match="every group is there from the start"):
        folds_for("3-fold", np.zeros(40), times=np.arange(40), units=np.arange(40) % 2)


def test_no_group_is_on_both_sides_of_a_nested_split():
    units = np.repeat(np.arange(12), 4)
    problem = problem_of(np.zeros((48, 1)), np.zeros(48), units=units)
    outer = TrainingRows().within(Split(4), 1)
    held_out = set(units[locate(problem, outer)[1]])
    for fold in range(3):
        train, test = (set(units[rows]) for rows in locate(problem, outer.within(Split(3), fold)))
        assert (len(train), len(test), len(train | test | held_out)) == (6, 3, 12)


def test_a_subsample_keeps_the_rare_class_and_stays_within_the_training_rows():
    y = np.repeat([0, 1], [990, 10])
    problem, rows = problem_of(np.zeros((1000, 1)), y, classes=2), TrainingRows().within(Split(5), 0)
    sample = locate(problem, rows.at_most(100))[0]
    assert set(sample) < set(locate(problem, rows)[0])
    assert np.bincount(y[sample]).tolist() == [99, 5]


def test_repetitions_differ_though_no_two_groups_have_one_size():
    units = np.repeat(np.arange(12), np.arange(10, 22))
    block_of = folds_for("5x3", np.zeros(len(units)), units=units).block_of
    assert len({row.tobytes() for row in block_of}) == 5
    assert max(np.ptp(np.bincount(row)) for row in block_of) < 21


def test_the_first_third_only_trains_though_a_long_tie_runs_across_its_end():
    times = np.concatenate([np.arange(4), np.full(16, 4), np.arange(5, 25)])
    assert folds_for("5-fold", np.zeros(40), times=times).train(0).tolist() == list(range(20))


def test_a_sample_can_be_split_though_one_group_dwarfs_the_others():
    problem = problem_of(np.zeros((1000, 1)), np.zeros(1000), units=np.repeat([0, 1], [999, 1]))
    sample = locate(problem, TrainingRows(most=10))[0]
    assert len(sample) <= 12
    assert make_folds(problem, sample, Split(5)).total == 2
