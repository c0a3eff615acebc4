import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import leanfit
from leanfit.decisions.optimizing import optimize
from leanfit.decisions.window import operating_window
from leanfit.outputs import read_predictor
from leanfit.prediction.joint import without_unchosen
from leanfit.spec.goals import OptimizeSpec
from leanfit_cli.main import run_command
from tests.lives import hazards, lives
from tests.spectra import mixtures

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.AdviceWarning", "error::RuntimeWarning")
RELEASES = Path(__file__).parents[1] / "releases"
NOISE = 0.5


def depth(t):
    return 20 + 0.1 * t.heat + 0.8 * t.tool + 2 * t.passes + 3 * (t.oil == "=thick")


def wear(t):
    return 0.05 * t.heat + 2 * t.passes


def fit(table, target, model="ridge", **keys):
    return leanfit.run(table, target, model=model, workers=1, groups="none", time="none", **keys)


def said(best):
    return " ".join(best.attrs["notes"])


@pytest.fixture(scope="module")
def trials():
    random, rows = np.random.default_rng(0), 120
    table = pd.DataFrame(
        {
            "heat": random.uniform(100, 200, rows).round(1),
            "tool": random.choice([8, 10, 12, 16], rows),
            "passes": random.integers(1, 13, rows),
            "oil": random.choice(["thin", "=thick", "none at all"], rows),
            "room": random.uniform(17, 26, rows).round(1),
            "shift": random.choice(["day", "night"], rows),
        }
    )
    noise = random.normal(0, NOISE, (2, rows))
    return table.assign(depth=depth(table) + noise[0], wear=wear(table) + noise[1])


@pytest.fixture(scope="module")
def model(trials):
    return fit(trials, ["depth", "wear"], keep=["heat", "passes"], max_size=4)


def test_the_best_is_the_true_corner_and_is_called_an_edge(model, trials):
    with pytest.warns(leanfit.AdviceWarning, match='edge of the trials.*highest "heat"'):
        best = model.optimize(maximize="depth")
    assert best.iloc[0, :4].tolist() == [trials.heat.max(), 16, 12, "=thick"]
    assert list(best.columns[4:]) == [
        f"{y}_{part}" for y in ("depth", "wear") for part in ("prediction", "low", "high")
    ]
    assert 'no effect of "room", "shift"' in said(best)


def test_settings_can_be_made_are_distinct_and_predict_as_given(model):
    best = model.optimize(aim="depth=55", count=8)
    assert len(best) == 8
    assert set(best.tool) <= {8, 10, 12, 16}
    assert best.passes.dtype == int
    assert best.heat.equals(best.heat.round(1))
    assert np.abs(depth(best) - 55).max() < 0.5
    spans = pd.Series({"heat": 100, "tool": 8, "passes": 11})
    for place, row in best.iterrows():
        others = best.drop(place)
        assert (
            ((others[spans.index] - row[spans.index]).abs() / spans).max(axis=1).gt(0.145) | others.oil.ne(row.oil)
        ).all()
    plain = model.predict_frame(best)
    np.testing.assert_allclose(best[["depth_prediction", "wear_high"]], plain[["depth_prediction", "wear_high"]])


def test_a_requirement_is_met_as_often_as_said_and_costs_no_more_than_it_must(model):
    best = model.optimize(maximize="depth", require="wear<=20")
    assert best.chance.between(0.9, 1).all()
    assert best.depth_prediction.is_monotonic_decreasing
    assert norm.cdf(20, wear(best), NOISE).min() > 0.85
    # Heat buys twice the depth for its wear that passes do, so it goes to the top, and four passes are then too many.
    assert depth(best)[0] > 20 + 19.5 + 12.8 + 8 + 3 - 0.5
    assert (
        depth(model.optimize(maximize="depth", require="wear<=18.3", chance=0.2))[0]
        > depth(model.optimize(maximize="depth", require="wear<=18.3", chance=0.99))[0]
    )


def test_luck_widens_only_the_side_that_would_disappoint(model):
    best = model.optimize(maximize="depth", count=1)
    plain = model.predict_frame(best)
    assert best.depth_low[0] < plain.depth_low[0]
    assert best.depth_high[0] == pytest.approx(plain.depth_high[0])


def test_limits_hold_also_on_columns_that_the_model_ignores(model):
    limits = {"fix": {"tool": 10, "shift": "night"}, "range": {"heat": (103, 150), "room": (24, 30), "oil": ["thin"]}}
    best = model.optimize(maximize="depth", step={"heat": 5}, require="passes<7", **limits)
    assert best.iloc[0, :6].to_dict() == {
        "heat": 148,
        "tool": 10,
        "passes": 6,
        "oil": "thin",
        "room": 24,
        "shift": "night",
    }
    assert "edge" not in said(best)
    assert set(model.optimize(maximize="depth", range="shift=night,day")["shift"]) == {"night"}


def test_a_range_beyond_the_trials_is_followed_and_flagged(model):
    with pytest.warns(leanfit.AdviceWarning, match='"heat" is set beyond the trials'):
        best = model.optimize(maximize="depth", range="heat=100..215", count=1)
    assert (best.heat[0], best.outside[0]) == (215, "heat")


def test_two_goals_give_both_ends_and_the_balance_first(model):
    best = model.optimize(maximize="depth", minimize="wear")
    ordered = best.sort_values("depth_prediction")
    assert ordered.wear_prediction.is_monotonic_increasing
    assert ordered.passes.iloc[[0, -1]].tolist() == [1, 12]
    assert ordered.index[2] == 0
    assert set(best.tool) == {16}
    assert "pull apart" in said(best)


def test_it_says_when_nothing_is_likely(model):
    with pytest.warns(leanfit.AdviceWarning, match="No setting is likely"):
        best = model.optimize(require=["depth>=70", "wear<=12"])
    assert best.chance.max() < 0.01
    assert len(best) == 5


def test_a_space_with_few_settings_gives_few(model):
    best = model.optimize(maximize="depth", fix="heat=150,tool=8,passes=2")
    assert best.oil[0] == "=thick"
    assert len(best) == 3
    assert "Only 3 settings" in said(best)


@pytest.mark.parametrize(
    ("goals", "sentence"),
    [
        ({"maximize": "dept"}, 'No column "dept". Did you mean "depth"?'),
        ({"maximize": None, "fix": "heat=150"}, "Say what is wanted"),
        ({"maximize": "heat"}, "is a setting"),
        ({"minimize": "depth"}, "two goals"),
        ({"maximize": None, "aim": "depth"}, 'needs a value, as in "depth=40"'),
        ({"require": ["wear<=3", "wear>=4"]}, '"wear>=4" contradicts "wear<=3"'),
        ({"require": "wear=3"}, "one exact value"),
        ({"require": "wear<=low"}, 'needs a number in place of "low"'),
        ({"require": "wear<=1,200"}, "ambiguous"),
        ({"require": "wear<=nan"}, "needs a number"),
        ({"require": "heat>=500"}, "outside the trials"),
        ({"fix": "wear=3"}, "names an outcome"),
        ({"fix": "oil=thinn"}, 'Did you mean "thin"?'),
        ({"fix": "heat=1,tol=8"}, 'No column "tol"'),
        ({"fix": "heat=120", "range": "heat=130..150"}, "contradicts"),
        ({"fix": "heat=120..130"}, "more than one value"),
        ({"range": "heat=150..120"}, "runs backwards"),
        ({"step": "heat=0"}, "above zero"),
        ({"step": "heat=1000"}, "No multiple of 1000"),
        ({"step": "oil=1"}, "does not hold numbers"),
        ({"mixture": "heat,tool"}, "no constant sum"),
        ({"mixture": "heat,oil=100"}, "not a number"),
        ({"mixture": "heat,tool=100"}, "cannot add up to 100: within their limits they make at least 10"),
        ({"count": 0}, '"count" cannot be 0'),
        ({"maximise": "depth"}, 'Did you mean "maximize"?'),
    ],
)
def test_a_question_with_no_answer_gets_one_sentence(model, goals, sentence):
    with pytest.raises(leanfit.InputError) as refusal:
        model.optimize(**{"maximize": "depth"} | goals)
    assert sentence in str(refusal.value)


def test_a_model_with_no_signal_gives_no_advice(trials):
    noise = fit(trials[["heat", "room"]].assign(y=np.random.default_rng(1).normal(size=len(trials))), "y")
    assert noise.verdict == "no-signal"
    with pytest.raises(leanfit.InputError, match="no better than a guess"):
        noise.optimize(maximize="y")


def test_a_model_with_no_estimate_gives_no_chance_and_says_so(trials):
    quick = {"strategy": "steady-state", "search": {"population": 4, "generations": 2}, "keep": ["heat", "passes"]}
    best = fit(trials, "wear", drop="depth", size=2, outer="none", **quick).optimize(
        maximize="wear", require="wear<=20"
    )
    assert list(best) == ["heat", "passes", "wear_prediction"]
    assert 19.9 < best.wear_prediction[0] <= 20
    assert "no interval" in said(best)


def test_classes_are_goals_and_requirements(trials):
    table = trials[["heat", "passes"]].assign(part=np.where(trials.wear > 20, "BAD", "GOOD"))
    classifier = fit(table, "part", "logistic")
    assert wear(classifier.optimize(maximize="part=good")).max() < 17
    assert wear(classifier.optimize(minimize="part=GOOD")).min() > 23
    best = classifier.optimize(require="part!=BAD")
    assert (best.chance <= best.part_p_GOOD).all()
    assert best.chance.min() > 0.95
    with pytest.raises(leanfit.InputError, match="name one"):
        classifier.optimize(maximize="part")


def test_combinations_that_were_never_tried_are_not_advised():
    random = np.random.default_rng(0)
    mass = random.uniform(1, 9, 80)
    table = pd.DataFrame({"mass": mass, "volume": mass + random.uniform(-1, 1, 80)}).round(2)
    dense = fit(table.assign(y=table.mass - table.volume + random.normal(0, 0.05, 80)), "y", keep=["mass", "volume"])
    best = dense.optimize(maximize="y")
    assert (best.mass - best.volume).between(0.9, 2.5).all()
    assert "edge of the combinations" in said(best)
    assert "No trial was like" in said(dense.optimize(maximize="y", fix="mass=8,volume=2"))


@pytest.mark.parametrize("total", [1, 100])
def test_a_mixture_adds_up_though_the_model_chose_one_part(total):
    random = np.random.default_rng(0)
    parts = (random.multinomial(100, random.dirichlet(np.ones(4), 60)) * total / 100).round(2)
    table = pd.DataFrame(parts, columns=list("abcd"))
    blend = fit(table.assign(y=table.a / total + random.normal(0, 0.02, 60)), "y", size=1)
    for named in ({}, {"mixture": ["a", "b", "c", "d"]}, {"mixture": "a..d", "fix": {"b": 0.125 * total}}):
        best = blend.optimize(aim="y=0.4", **named)
        np.testing.assert_allclose(best[list("abcd")].sum(axis=1), total)
        assert best.a[0] == pytest.approx(0.4 * total, rel=0.05)
    assert list(blend.optimize(maximize="y", mixture="none"))[:2] == ["a", "y_prediction"]
    with pytest.raises(leanfit.InputError, match=f"cannot add up to {total}"):
        blend.optimize(maximize="y", fix={"a": 0.6 * total, "b": 0.6 * total})
    with pytest.raises(leanfit.InputError, match="no amounts in their steps"):
        blend.optimize(maximize="y", step=dict.fromkeys("abcd", 0.3 * total))
    window = operating_window(blend.predictor.targets, OptimizeSpec(require="y>=0.3"), best.iloc[0], ("a", "c"), 9)
    too_much = np.add.outer(window.up_values, window.across_values) > total * 1.000001
    assert (np.equal(window.chances, None) == too_much).all()


def test_a_time_to_an_event_can_be_made_long_or_required():
    lasting = leanfit.run(lives(400, 3), "days", event="died", workers=1, keep=["x0", "x1"], size=2)
    assert hazards(lasting.optimize(maximize="days")).max() < 0.1 / 100
    best = lasting.optimize(require="days>=50", fix="x0=0.5,x1=0")
    assert best.chance[0] == pytest.approx(np.exp(-50 * hazards(best))[0], abs=0.08)
    with pytest.raises(leanfit.InputError, match="require a time in that span"):
        lasting.optimize(require="days>=5000")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_models_of_earlier_releases_beat_their_own_best_trial(release):
    table = pd.read_csv(RELEASES / release / "table.csv")
    for family in ("ridge", "forest", "blend"):
        old = read_predictor(RELEASES / release / f"{family}-regression.leanfit")
        advice = optimize(old.targets, OptimizeSpec(maximize="y"))
        assert advice.rows[0]["y_prediction"] >= old.predict(table).predicted.max()
    with pytest.raises(leanfit.InputError, match="no better than a guess"):
        optimize(read_predictor(RELEASES / release / "constant-regression.leanfit").targets, OptimizeSpec(maximize="y"))
    with pytest.raises(leanfit.InputError, match="knows only the columns that it chose"):
        optimize(old.targets, OptimizeSpec(maximize="y", fix="room=20"))


def test_the_window_maps_the_true_chance(model):
    spec = OptimizeSpec(maximize="depth", require="wear<=20", fix="passes=5")
    window = operating_window(
        model.predictor.targets, spec, optimize(model.predictor.targets, spec).rows[0], ("heat", "passes")
    )
    assert window.up_values == list(range(1, 13))
    truth = norm.cdf(20, np.add.outer(2 * np.array(window.up_values), 0.05 * np.array(window.across_values)), NOISE)
    assert np.abs(np.array(window.chances) - truth).max() < 0.25
    assert np.mean(window.supported) > 0.5
    found = operating_window(model.predictor.targets, OptimizeSpec(require="wear<=20"), {"heat": 150, "passes": 6})
    assert {found.across, found.up} == {"heat", "passes"}
    assert json.loads(found.model_dump_json())["chances"] == found.chances


def test_the_command_gives_what_python_does_with_labels_as_text(model, tmp_path, capsys):
    model.save(tmp_path / "job")
    for saved in (tmp_path / "job", tmp_path / "job" / "model.leanfit"):
        assert (
            run_command(["optimize", str(saved), "--maximize", "depth", "--require", "wear<=20", "--count", "2"]) == 0
        )
        out, err = capsys.readouterr()
        expected = model.optimize(maximize="depth", require=["wear<=20"], count=2).assign(oil="'=thick")
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, rtol=0.005)
        assert "use --step" in err


def test_a_class_that_a_goal_pulls_against_over_many_columns_comes_as_often_as_said():
    truths = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.uniform(-1, 1, (100, 12)).round(3)).add_prefix("x")
        strain, other = random.uniform(0.25, 0.75, 12), random.normal(0, 0.5, 12)
        part = np.where(table @ strain + random.normal(0, NOISE, 100) > 0, "BAD", "GOOD")
        trials = table.assign(depth=table @ (strain + other) + random.normal(0, 0.2, 100), part=part)
        model = fit(trials, ["depth", "part"], model=None)
        best = model.optimize(maximize="depth", require="part=GOOD", count=1)
        likely = best[best.chance >= 0.9].reindex(columns=table.columns, fill_value=0.0)
        truths.extend(norm.cdf(0, likely @ strain, NOISE))
    assert len(truths) >= 6
    assert np.mean(truths) >= 0.85


def test_a_percent_sign_is_refused_where_the_column_counts_percent(model, trials):
    with pytest.raises(leanfit.InputError, match=r'"depth>=60%".*divided by 100.*such as \d\d'):
        model.optimize(require="depth>=60%")
    with pytest.raises(leanfit.InputError, match="no % sign"):
        model.optimize(maximize="depth", fix="room=20%")
    with pytest.raises(leanfit.InputError, match="no % sign"):
        leanfit.suggest(trials.assign(**{"haze (%)": trials.wear / 100}), require="haze (%)<=0.2%")


def test_a_requirement_out_of_reach_gets_the_nearest_predictions_and_not_the_least_known():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (40, 2)).round(2), columns=["a", "b"])
    model = fit(table.assign(y=10 - table.a**2 - table.b**2 + random.normal(0, 0.1, 40)), "y", "quadratic")
    best = model.optimize(require="y>=25")
    assert np.hypot(best.a[0], best.b[0]) < 0.15
    assert "the best chance here is under 1%" in said(best)


def test_no_column_is_called_free_to_set_where_a_limit_left_out_one_that_matters(trials):
    notes = said(fit(trials, "depth", drop="wear", max_size=2).optimize(maximize="depth"))
    assert 'predicts "depth" clearly better' in notes
    assert "no effect" not in notes


def test_a_column_that_the_folds_often_chose_is_not_called_free_to_set():
    missed = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        half = pd.DataFrame(random.uniform(-1, 1, (20, 4)).round(2), columns=["a", "b", "c", "d"])
        half["y"] = 3 * half.a + 0.5 * (half.b + half.c) + random.normal(0, 0.6, 20)
        table = pd.concat([half, half.rename(columns={"b": "c", "c": "b"})])  # so that "b" and "c" tie
        model = fit(table, "y", size=2)
        notes = said(model.optimize(maximize="y"))
        (loser,) = {"b", "c"}.difference(model.features)
        missed.append(model.stability.frequency.get(loser, 0) >= 0.4)
        assert (f'"{loser}", which may still matter' in notes) == missed[-1]
        assert not (missed[-1] and f'no effect of "{loser}"' in notes)
        to_others = optimize(without_unchosen(model.predictor).targets, OptimizeSpec(maximize="y"))
        assert f'"{loser}"' not in " ".join(to_others.notes)
    assert any(missed)


def test_wavelengths_are_not_passed_off_as_settings(model):
    with pytest.warns(leanfit.AdviceWarning, match="looks like a spectrum"):
        fit(mixtures(60, 30), "y", max_size=3).optimize(maximize="y", count=1)
    assert "spectrum" not in said(model.optimize(maximize="depth", count=1))
