"""Jobs on times to an event, as a user runs them."""

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit import InputError
from leanfit.interface.running import plan_for
from leanfit.report.risks import risk_figures
from leanfit.spec.messages import Remedy, parts_of
from tests.lives import SLOPES, cox, hazards, lives, pairs_in_order, signed
from tests.prediction.spreadsheet import work_out

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
KEYS = {"target": "days", "event": "died"}
SMALL = {"population": 12, "generations": 4}


def plan(frame, **keys):
    return plan_for(frame, KEYS | keys)


@pytest.fixture(scope="module")
def model():
    return leanfit.run(lives(400, 10), **KEYS, horizon=50, workers=1)


def test_the_default_job_finds_the_causes_and_reports_what_new_rows_show(model):
    fresh = lives(3000, 10, seed=1)
    true = pairs_in_order(signed(fresh), model.predict(fresh))[0]
    assert (model.task, model.metric, model.verdict, model.features) == ("survival", "concordance", "useful", [*SLOPES])
    assert (model.events, model.spec.positive, model.model.family) == (lives(400, 10).died.sum(), "1", "cox")
    assert model.estimate.low < true < model.estimate.high
    assert model.baselines.constant.value == 0.5
    assert model.scores["brier"].high < model.baselines.constant_scores["brier"]
    assert "Brier score is" in repr(model)
    assert model.score(fresh).estimate.value == pytest.approx(true)


@pytest.mark.parametrize("horizon", [None, 20, 150])
def test_chances_are_near_the_true_ones_at_any_horizon_and_risks_stay(model, horizon):
    fresh, time = lives(500, 10, seed=2), horizon or 50
    table = model.predict_frame(fresh, horizon=horizon)
    assert list(table) == ["row", "risk", f"p_event_by_{time}", "outside"]
    assert np.abs(table.iloc[:, 2] - (1 - np.exp(-time * hazards(fresh)))).mean() < 0.04
    np.testing.assert_array_equal(table.risk, model.predict(fresh))
    validation = model.score(fresh, horizon=horizon)
    assert (validation.horizon, validation.verdict) == (time, "useful")
    share = np.mean(1 - np.exp(-time * hazards(fresh)))
    assert validation.constant_scores["brier"] == pytest.approx(share * (1 - share), abs=0.025)


def test_a_saved_model_gives_the_textbook_chances(tmp_path):
    frame = lives(120, 3).assign(**{f"x{at}": np.random.default_rng(at).uniform(size=120) for at in (1, 2)})
    keys = {"strategy": "steady-state", "keep": ["x0..x2"], "params": {"alpha": 1e-8}, "search": SMALL}
    leanfit.run(frame, **KEYS, **keys, workers=1).save(tmp_path / "job")
    x = frame.filter(like="x")
    for horizon in (10, 77.5):
        found = leanfit.load(tmp_path / "job").predict_frame(x, horizon=horizon)[f"p_event_by_{horizon}"]
        np.testing.assert_allclose(found, 1 - np.exp(-cox(x.to_numpy().T, signed(frame), 0, horizon)[1]), atol=1e-5)


def test_the_held_out_table_and_the_risk_groups_are_of_the_rows_own_times(model, tmp_path):
    model.save(tmp_path / "job")
    held_out, frame = pd.read_csv(tmp_path / "job" / "held_out.csv"), lives(400, 10)
    assert (held_out.actual.tolist(), held_out.event.tolist()) == (frame.days.tolist(), frame.died.tolist())
    curves, _ = risk_figures(model._origin, model._origin.held_out)
    free = [np.interp(50, each.x, each.y) for each in curves.legend]
    thirds = np.array_split(np.sort(np.exp(-50 * hazards(frame)))[::-1], 3)
    np.testing.assert_allclose(free, [third.mean() for third in thirds], atol=0.08)


def test_the_formulas_give_what_predict_gives(model):
    fresh = lives(5, 10, seed=4)
    table = model.predict_frame(fresh)
    for row, expected in zip(fresh.to_dict("records"), table.to_dict("records"), strict=True):
        cells = work_out(model.formula().cells, row)
        assert [cells["risk"], cells["p_event_by_50"]] == pytest.approx([expected["risk"], expected["p_event_by_50"]])


def test_hazard_ratios_are_near_the_true_ones(model):
    for ratio in model.ratios:
        assert np.log(ratio.ratio) / (ratio.value - ratio.reference) == pytest.approx(SLOPES[ratio.column], abs=0.2)


@pytest.mark.parametrize(
    "keys",
    [
        {"strategy": "steady-state", "search": SMALL},
        {"strategy": "parsimony", "search": SMALL},
        {"strategy": "rfe-pca"},
    ],
)
def test_every_other_strategy_finds_the_causes(keys):
    found = leanfit.run(lives(150, 5), **KEYS, **keys, cv="3-fold", outer="3-fold", max_size=3, workers=1)
    assert (found.verdict, found.model.family) == ("useful", "cox")
    assert set(SLOPES) <= set(found.features)


def test_effects_chosen_among_many_columns_are_shrunk_until_their_chances_hold():
    slopes = {f"x{at}": 0.35 for at in range(8)}
    found = leanfit.run(lives(100, 400, slopes=slopes), **KEYS, size=8, workers=1)
    fresh = lives(2000, 400, seed=1, slopes=slopes)
    factor, risks = found.predictor.model.target.scale, found.predict(fresh)
    [slope], _ = cox(risks[None, :300], signed(fresh)[:300], 0, 1)
    assert abs(np.log(slope)) < abs(np.log(slope * factor)) - 0.5
    assert any(f"keeps {factor:.0%}" in note for note in found.notes)
    assert work_out(found.formula().cells, fresh.iloc[0].to_dict())["risk"] == pytest.approx(risks[0])
    first = found.ratios[0]
    low, high = found.predict(fresh[:1].loc[[0, 0]].assign(**{first.column: [first.reference, first.value]}))
    assert first.ratio == pytest.approx(np.exp(high - low))


def test_noise_is_not_called_useful():
    frames = (lives(100, 8, seed, {"x0": 0.0}) for seed in range(3))
    assert "useful" not in {leanfit.run(frame, **KEYS, workers=1).verdict for frame in frames}


@pytest.mark.parametrize(
    ("censored", "event"),
    [
        *((0, 1), (1, 2), ("no", "Yes"), (False, True), ("alive", "dead"), ("Censored", "Failed")),
        *(("run-out", "broken"), ("0:LIVING", "1:DECEASED"), ("no event", "event"), ("relapse-free", "relapse")),
    ],
)
def test_the_usual_spellings_of_the_event_are_understood(censored, event):
    frame = lives(40)
    written = frame.assign(died=[event if each else censored for each in frame.died]).to_csv(index=False)
    np.testing.assert_array_equal(plan(written.encode()).problem.y, signed(frame))


@pytest.mark.parametrize(
    "name", ["event_free", "NoFailure", "not failed", "unbroken", "survivor", "Survival", "rightcensored", "passed"]
)
def test_a_name_that_may_mean_the_opposite_of_the_event_is_asked_about(name):
    frame = lives(40)
    opposite = frame.drop(columns="died").assign(**{name: 1 - frame.died})
    with pytest.raises(InputError, match="Say which value is the event"):
        plan(opposite, event=name)
    np.testing.assert_array_equal(plan(opposite, event=name, positive=0).problem.y, signed(frame))


def test_run_outs_marked_with_1_are_not_taken_for_failures_whatever_the_name():
    frame = lives(60)
    limit = np.where(np.arange(60) % 3, *frame.days.quantile([0.7, 0.5]))
    frame = frame.assign(days=np.minimum(frame.days, limit), died=1 * (frame.days < limit))
    np.testing.assert_array_equal(plan(frame).problem.y, signed(frame))
    with pytest.raises(InputError, match="outlasted the study"):
        plan(frame.assign(died=1 - frame.died))
    np.testing.assert_array_equal(plan(frame.assign(died=1 - frame.died), positive=0).problem.y, signed(frame))


def test_positive_names_the_events_among_several_values():
    frame = lives(60).assign(died=[0, 1, 2] * 20)
    one, two = plan(frame, positive=2), plan(frame, positive="1,2")
    assert [(each.problem.y > 0).sum() for each in (one, two)] == [20, 40]
    assert any("all count as censored" in note for note in one.dataset.notes)
    assert (
        plan(frame, **two.spec.model_dump(include={"positive", "horizon", "task"})).problem.digest == two.problem.digest
    )


def changed(**columns):
    return lives(40).assign(**columns)


@pytest.mark.parametrize(
    ("frame", "keys", "field", "message"),
    [
        (changed(days=np.arange(-1, 39)), {}, "target", "is -1 in row 1, and a time to an event cannot be negative"),
        (changed(days=["soon", "late"] * 20), {}, "target", "holds words"),
        (changed(days=7, died=1), {}, "target", "the same"),
        (changed(died=0), {}, "event", "needs 5, and no"),
        (changed(died=[1] * 3 + [0] * 37), {}, "event", '"died" is "1" in only 3 of the 40'),
        (changed(died=[0, 1, 2, 2] * 10), {}, "positive", "Say which value is the event"),
        (changed(died=["A", "B"] * 20), {}, "positive", "Say which value is the event"),
        (changed(censored=[0, 1] * 20), {"event": "censored"}, "positive", "either for the event"),
        (changed(died=np.nan), {}, "event", "has no values"),
        (changed(), {"event": "x0"}, "event", "40 different values"),
        (changed(), {"event": "dead"}, "event", "No column"),
        (changed(), {"event": "days"}, "event", "both the target and the event"),
        (changed(), {"positive": "dead"}, "positive", 'No event "dead"'),
        (changed(), {"horizon": 1000}, "horizon", "Use an earlier"),
        (changed(), {"horizon": 0.1}, "horizon", "Use a later"),
        (changed(), {"horizon": 0}, "horizon", "0"),
        (changed(), {"event": None, "horizon": 5}, "event", "is for times to an event"),
        (changed(), {"event": None, "task": "survival"}, "event", "is for times to an event"),
        (changed(), {"task": "regression"}, "task", "makes the task survival"),
        (changed(), {"transform": "log"}, "transform", "is for regression"),
        (changed(), {"keep": "died"}, "keep", "is the event column"),
        (changed(), {"model": "forest"}, "model", "cannot do survival"),
        (changed(), {"metric": "rmse"}, "metric", "is not for survival"),
        (changed(), {"metric": "concordance", "cv": "loo"}, "cv", "undefined"),
        (changed(), {"sensitivity": 0.9}, "sensitivity", "two classes"),
    ],
)
def test_bad_input_gets_a_sentence_and_its_field(frame, keys, field, message):
    with pytest.raises(InputError, match=message) as raised:
        plan(frame, **keys)
    assert raised.value.field == field


def test_zero_times_are_kept_and_rows_without_a_status_are_dropped():
    frame = changed(died=[1, 0, np.nan, 1] * 10, days=[0, 0, *range(4, 80, 2)])
    job = plan(frame)
    assert job.problem.y[:3].tolist() == [3, -3, 6]
    assert 'Dropped 10 rows where the event "died" is missing.' in job.dataset.notes
    assert any("is 0 in 2 of the rows" in note for note in job.dataset.notes)


def test_the_default_horizon_is_the_rounded_median_of_the_events():
    frame = lives(101).assign(days=np.arange(101) * 7.0 + 1013, died=1)
    assert plan(frame).spec.horizon == 1400


def test_a_censored_time_fitted_as_a_quantity_is_offered_the_event():
    with pytest.raises(InputError) as raised:
        plan(lives(60), event=None)
    assert Remedy("event", "died") in parts_of(raised.value.args[0])


def test_copies_of_the_time_or_of_the_event_are_suspected():
    frame = lives(120)
    cause = np.where(frame.died, ["heart", "lung"] * 60, "none")
    frame = frame.assign(months=frame.days / 30.4, vital=1 - frame.died, cause=cause, rare=np.arange(120) % 50 == 0)
    assert plan(frame).dataset.suspects.disguises == ("months", "vital", "cause")


@pytest.mark.parametrize("order", [["days"], ["died"], ["died", "days"], []])
def test_neither_sorting_by_the_outcome_nor_later_entry_is_taken_for_drift(order):
    frame = lives(300)
    watched = np.linspace(300, 5, 300)  # the study ends on one day
    frame = frame.assign(days=np.minimum(frame.days, watched), died=frame.died * (frame.days <= watched))
    problem = plan(frame.sort_values(order) if order else frame).problem
    assert problem.times is None
    assert problem.units.max() == 299


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="died"), 'no column "died"'),
        (lambda frame: frame.assign(died=frame.died + 1), 'holds "2", which it did not in training'),
        (lambda frame: frame.assign(died=0), "nothing to score"),
        (lambda frame: frame[frame.days < 40], "no row of this table is known to be without the event"),
    ],
)
def test_a_table_that_cannot_test_the_model_is_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        model.score(change(lives(60, 10, seed=3)))


@pytest.mark.parametrize(("horizon", "message"), [(5000, "an earlier"), (0.01, "a later"), (-3, "above 0")])
def test_no_chance_is_given_outside_the_follow_up(model, horizon, message):
    with pytest.raises(InputError, match=message):
        model.predict_frame(lives(5, 10), horizon=horizon)
