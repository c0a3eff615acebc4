import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.preprocessing import scale

import leanfit
from leanfit.errors import InputError
from leanfit.estimators import LeanClassifier
from leanfit.interface.running import plan_for
from leanfit.outputs import read_predictor
from leanfit.prediction.scoring import score_table
from leanfit.study.decision import no_surer_than_fitted
from leanfit_cli.main import run_command
from tests.prediction.spreadsheet import work_out

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
QUICK = {"workers": 1, "model": "logistic", "groups": "none", "time": "none"}
BRIEF = {"population": 6, "generations": 2}


def cohort(rows=300, seed=0, effect=1.5):
    """The odds rise with age, with each doubling of crp, and at two of three sites."""
    random = np.random.default_rng(seed)
    age, crp = random.normal(60, 10, rows).round(), np.exp(random.normal(1, 1.3, rows))
    site = random.choice(["north", "<b>east</b>", "west"], rows, p=[0.25, 0.25, 0.5])
    score = 0.08 * (age - 60) + effect * (np.log(crp) - 1) + 1.0 * (site != "west") - 2
    status = np.where(score + random.logistic(size=rows) > 0, "case", "control")
    noise = {f"m{place}": random.normal(size=rows) for place in range(4)}
    return pd.DataFrame({"age": age, "site": site, "crp": crp, **noise, "status": status})


TABLE, FRESH = cohort(), cohort(4000, 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study") / "job"
    leanfit.run(TABLE, "status", keep=["age", "site"], sensitivity=0.9, **QUICK).save(folder)
    return leanfit.load(folder), folder


def chance(model, rows):
    return model.predict_proba(rows)[:, model.classes.index("case")]


def test_the_saved_model_and_its_formulas_decide_by_the_threshold(study):
    model = study[0]
    called = model.predict(FRESH)
    assert np.array_equal(called == "case", chance(model, FRESH) > model.threshold.value)
    assert 0.85 < sk.recall_score(FRESH.status, called, pos_label="case") < 0.97
    assert (called[chance(model, FRESH) < 0.5] == "case").any()
    formula = model.formula()
    assert formula.equation[-1].startswith("status = case if p(case) > ")
    for row, expected in zip(FRESH[:40].to_dict("records"), called, strict=False):
        assert work_out(formula.cells, row)["prediction"] == expected


def test_the_rates_are_those_of_the_held_out_decisions(study):
    model, folder = study
    held_out = pd.read_csv(folder / "held_out.csv", encoding="utf-8-sig")
    for name, score, label in (
        ("sensitivity", sk.recall_score, "case"),
        ("specificity", sk.recall_score, "control"),
        ("ppv", sk.precision_score, "case"),
        ("npv", sk.precision_score, "control"),
    ):
        own = model.scores[name]
        assert own.value == pytest.approx(score(held_out.actual, held_out.predicted, pos_label=label))
        assert own.low < score(FRESH.status, model.predict(FRESH), pos_label=label) < own.high


def test_a_fold_has_no_say_in_the_threshold_that_calls_it():
    model = leanfit.run(TABLE, "status", sensitivity=0.9, strategy="steady-state", search=BRIEF, **QUICK)
    held_out = model._origin.held_out
    truth, positive = held_out.truth, held_out.truth.task.positive
    for fold, weights in enumerate(truth.fold_class_weights):
        others = np.sort(held_out.predictions[(truth.fold != fold) & (truth.y == positive), positive])
        below = int(0.1 * (len(others) + 1) - 0.4)
        assert others[below - 1] - 1e-6 <= weights[1 - positive] <= others[below]
    assert len(np.unique(truth.fold_class_weights[:, 0])) > 1
    assert model.metric == "roc_auc"


@pytest.mark.parametrize("keys", [{"outer": "none", "strategy": "parsimony", "search": BRIEF}, {"positive": "control"}])
def test_a_specificity_is_reached_by_the_estimator(keys):
    fitted = LeanClassifier(specificity=0.95, **QUICK, **keys).fit(TABLE.drop(columns="status"), TABLE.status)
    others = FRESH[FRESH.status != fitted.result_.positive]
    assert 0.89 < (fitted.predict(others) == others.status).mean() < 0.995


def test_too_few_cases_are_counted_by_subject(study):
    visits = TABLE[:90].assign(subject=np.arange(90)).loc[np.arange(90).repeat(3)]
    visits["crp"] *= np.random.default_rng(0).uniform(0.8, 1.2, 270)
    model = leanfit.run(visits, "status", sensitivity="90%", **QUICK | {"groups": "subject"})
    assert model.threshold.cases == (TABLE.status[:90] == "case").sum() < 50 < (visits.status == "case").sum()
    assert "too few to promise a sensitivity of 90%" in repr(model)
    assert "too few" not in repr(study[0])


def test_an_interval_reaches_down_to_what_the_model_gives_on_its_own_rows(study):
    plan = plan_for(TABLE, {"target": "status", "sensitivity": 0.9})
    flat = np.full((len(TABLE), 2), 0.5)  # above the threshold, so every row is called a case
    scores = no_surer_than_fitted(plan, study[0].scores, study[0].predictor.model, flat)
    assert (scores["specificity"].low, scores["sensitivity"]) == (0, study[0].scores["sensitivity"])


def test_no_case_is_missed_for_nothing_where_the_classes_lie_apart():
    table, fresh = (each.assign(age=each.age + 100 * (each.status == "case")) for each in (TABLE[:100], FRESH))
    called = leanfit.run(table, "status", sensitivity=0.9, **QUICK).predict(fresh)
    assert (called == fresh.status).mean() > 0.999


def test_a_model_that_only_guesses_calls_every_row_positive():
    noise = TABLE[["m0", "m1", "m2", "status"]]
    model = leanfit.run(noise, "status", sensitivity=0.9, **QUICK)
    assert not model.features
    assert set(model.predict(noise)) == {"case"}
    assert (model.scores["specificity"].value, "npv" in model.scores) == (0, False)


@pytest.mark.parametrize(
    ("target", "keys", "cause"),
    [
        ("status", {"sensitivity": 90}, "above 0 and below 1"),
        ("status", {"specificity": 1}, "above 0 and below 1"),
        ("status", {"sensitivity": "most%"}, "sensitivity"),
        ("status", {"sensitivity": 0.9, "specificity": 0.9}, "cannot be set for both"),
        ("status", {"sensitivity": 0.9, "metric": "f1"}, "threshold of its own"),
        ("site", {"sensitivity": 0.9}, "two classes, and not for 3 classes"),
        ("age", {"specificity": 0.9}, "two classes, and not for regression"),
        ("years", {"metric": "mape"}, "is 0 in some rows"),
    ],
)
def test_what_cannot_be_done_is_refused(target, keys, cause):
    with pytest.raises(InputError, match=cause):
        leanfit.run(TABLE.assign(years=TABLE.age - 60), target, **keys)


def test_a_real_marker_adds_to_the_kept_columns(study):
    model = study[0]
    folds = PredefinedSplit(pd.read_csv(study[1] / "held_out.csv").fold)
    inputs = scale(pd.get_dummies(TABLE[["age", "site"]], dtype=float))
    alone = cross_val_score(LogisticRegression(), inputs, TABLE.status, cv=folds, scoring="roc_auc").mean()
    assert model.baselines.kept.value == pytest.approx(alone, abs=0.01)
    assert model.added_value.gain.value == pytest.approx(model.estimate.value - model.baselines.kept.value)
    assert model.added_value.shown
    assert model.added_value.gain.low > 0
    assert "crp" in model.added_value.columns
    assert "to that beyond reasonable doubt" in repr(model)


@pytest.mark.parametrize("seed", range(4))
def test_noise_that_is_forced_in_does_not_add(seed):
    model = leanfit.run(cohort(150, seed, effect=0), "status", keep=["age", "site"], size=4, **QUICK)
    assert (len(model.added_value.columns), model.added_value.shown) == (2, False)
    assert "were not shown to add" in repr(model)


def test_a_marker_that_only_straightens_a_kept_columns_curve_does_not_add():
    dose, error, noise = np.random.default_rng(0).normal(size=(3, 150))
    table = pd.DataFrame({"dose": dose, "echo": dose**2 + 0.5 * error, "y": dose**2 + 0.5 * noise})
    model = leanfit.run(table, "y", keep="dose", **QUICK | {"model": "ridge"})
    assert (model.verdict, model.added_value.columns, model.added_value.shown) == ("useful", ["echo"], False)


def test_components_of_all_columns_are_no_part_of_the_kept_ones():
    keys = QUICK | {"model": None, "strategy": "rfe-pca", "search": {"tuning": "none"}, "params": {"trees": 20}}
    table = TABLE.assign(crp=np.log(TABLE.crp))[["m0", "crp", "m1", "status"]]
    model = leanfit.run(table, "status", keep="m0", metric="roc_auc", **keys)
    assert model.baselines.kept.value < 0.6
    assert model.added_value.shown


def test_odds_ratios_are_those_of_the_saved_models_predictions(study):
    model = study[0]
    typical = TABLE[:1].assign(age=60.0, site="west", crp=6.0)

    def between(column, value, reference):
        one, other = (logit(chance(model, typical.assign(**{column: each})))[0] for each in (value, reference))
        return pytest.approx(np.exp(one - other), rel=0.02 * abs(one - other) + 1e-9)

    for each in model.ratios:
        assert each.ratio == between(each.column, each.value, each.reference)
    by_name = {each.column: each for each in model.ratios}
    assert {(each.value, each.reference) for each in model.ratios if each.column == "site"} == {
        ("north", "west"),
        ("<b>east</b>", "west"),
    }
    age, crp = by_name["age"], by_name["crp"]
    assert (age.per, age.step, age.each) == ("step", 10, between("age", 65, 55))
    assert (crp.per, crp.each) == ("doubling", between("crp", 8, 4))
    assert age.within == (TABLE.age.min(), TABLE.age.max())


def test_the_rows_by_outcome_are_those_that_pandas_counts(study):
    holed = FRESH[:500].assign(age=FRESH.age[:500].mask(np.arange(500) % 7 == 0))
    for rows, table in ((TABLE, study[0].appraisal.by_outcome), (holed, study[0].score(holed).appraisal.by_outcome)):
        columns = {column.name: column for column in table.columns}
        for place, outcome in enumerate(table.outcomes):
            own = rows[rows.status == outcome]
            assert table.rows[place] == len(own)
            assert columns["age"].quartiles[place] == pytest.approx(own.age.quantile([0.25, 0.5, 0.75]).tolist())
            assert columns["age"].missing[place] == own.age.isna().sum()
            assert {level: each[place] for level, each in columns["site"].levels.items()} == dict(
                own.site.value_counts()
            )


def test_a_score_uses_the_threshold_and_sees_that_cases_have_become_rarer(study):
    model = study[0]
    rarer = FRESH[(FRESH.status == "control") | (np.arange(len(FRESH)) % 4 == 0)]
    scored = model.score(rarer)
    expected = sk.precision_score(rarer.status, model.predict(rarer), pos_label="case")
    assert scored.scores["ppv"].value == pytest.approx(expected)
    before = model.score(FRESH).appraisal.calibration.intercept.value
    assert scored.appraisal.calibration.intercept.value - before == pytest.approx(np.log(1 / 4), abs=0.2)


@pytest.mark.parametrize(
    ("change", "column", "what"),
    [
        ({"age": FRESH.age + 8}, "age", "centre"),
        ({"crp": FRESH.crp * 10}, "crp", "centre"),
        ({"age": 60 + (FRESH.age - 60) * 2.5}, "age", "spread"),
        ({"age": 60}, "age", "spread"),
        ({"site": FRESH.site.replace("west", "a new one")}, "site", "share"),
    ],
)
def test_a_score_names_the_column_that_shifted(study, change, column, what):
    [shift] = study[0].score(FRESH.assign(**change)[:300]).shifts
    assert (shift.column, shift.what) == (column, what)
    if (column, what) == ("age", "centre"):
        assert (shift.before, shift.now) == pytest.approx((TABLE.age.mean(), FRESH.age[:300].mean() + 8))


def test_like_rows_are_seldom_called_shifted_and_a_few_are_not_judged(study):
    assert sum(bool(study[0].score(FRESH[start::40]).shifts) for start in range(40)) <= 4
    assert study[0].score(FRESH[:6]).shifts is None


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_earlier_models_see_a_shift_too(release):
    folder = Path(__file__).parents[1] / "releases" / release
    table = pd.read_csv(folder / "table.csv")
    for file in sorted(folder.glob("*.leanfit"))[:3]:
        predictor = read_predictor(file)
        name = next(column.name for column in predictor.metadata.columns if column.kind == "number")
        assert score_table(predictor, table).shifts == []
        moved = table.assign(**{name: table[name] + 2 * table[name].std()})
        assert [shift.column for shift in score_table(predictor, moved).shifts] == [name]


def test_the_report_and_the_score_command_say_it_all(study, tmp_path, capsys):
    report = (study[1] / "report.html").read_text("utf-8")
    for part in ("Decision curve", "Odds ratios", "The rows, by outcome", "calibration slope", "Kept columns alone"):
        assert part in report
    assert "<b>east" not in report
    FRESH.assign(age=FRESH.age + 8)[:300].to_csv(tmp_path / "other.csv", index=False)
    run_command(["score", str(study[1]), str(tmp_path / "other.csv")])
    said = " ".join(capsys.readouterr().out.split())
    for part in ('"age" has shifted', "negative predictive value", "calibration slope", "Net benefit", "site: north"):
        assert part in said
    run_command(["score", str(study[1]), str(tmp_path / "other.csv"), "--json"])
    assert json.loads(capsys.readouterr().out)["threshold"]["value"] == study[0].threshold.value


@pytest.mark.parametrize(("visits", "least", "most"), [(1, 1.0, 1.0), (3, 1.05, 1.42)])
def test_only_repeated_rows_widen_the_rates_intervals(visits, least, most, monkeypatch):
    table = TABLE.iloc[:150].assign(subject=range(150)).loc[np.repeat(range(150), visits)].reset_index(drop=True)
    table["crp"] *= np.exp(np.random.default_rng(0).normal(size=len(table)))

    def width():
        keys = QUICK | {"groups": "subject", "size": 1, "keep": ["crp"], "sensitivity": 0.9}
        score = leanfit.run(table, "status", **keys).scores["specificity"]
        return score.high - score.low

    widened = width()
    monkeypatch.setattr("leanfit.study.decision.repeats_widening", lambda *_: 1.0)
    assert least <= round(widened / width(), 6) <= most
