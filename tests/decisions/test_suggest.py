import io
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm, yeojohnson

import leanfit
from leanfit.decisions.acquisition import _log_closeness, _log_gain
from leanfit.decisions.scales import Power
from leanfit.decisions.suggesting import suggest
from leanfit.reading import read_table
from leanfit.spec.goals import SuggestSpec
from leanfit_cli.main import run_command
from tests.lives import lives

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.AdviceWarning", "error::RuntimeWarning")


def settings(rows, seed=0, columns="ab"):
    return pd.DataFrame(np.random.default_rng(seed).uniform(size=(rows, len(columns))).round(3), columns=list(columns))


def dome(t):
    return 10 - 20 * ((t.a - 0.7) ** 2 + (t.b - 0.3) ** 2)


def measured(table):
    return table.assign(y=dome(table))


def said(batch):
    return " ".join(batch.attrs["notes"])


@pytest.mark.parametrize("seed", range(3))
def test_a_campaign_from_five_rows_finds_the_top_among_idle_columns(seed):
    table = measured(settings(5, seed, "abcdef"))
    for _ in range(6):
        batch = leanfit.suggest(table, maximize="y", range=dict.fromkeys("abcdef", (0, 1)))
        table = pd.concat([table, measured(batch[list("abcdef")])])
    assert table.y.max() > 9.9  # one blind trial in 64 is


def test_a_batch_varies_in_the_columns_that_matter():
    table = settings(30, columns="abcde")
    batch = leanfit.suggest(table.assign(y=table.a + table.b), maximize="y")
    assert pdist(batch[["a", "b"]], "chebyshev").min() > 0.04
    assert (batch.a + batch.b).min() > 1.6


def test_rows_under_way_send_the_next_batch_elsewhere():
    table = measured(settings(8))
    first = leanfit.suggest(table, maximize="y")
    second = leanfit.suggest(pd.concat([table, first]), maximize="y")
    assert first.equals(leanfit.suggest(table, maximize="y"))
    assert cdist(first[["a", "b"]], second[["a", "b"]]).min() > 0.02
    assert "under way, having no outcome yet: 4 rows" in said(second)
    assert 'The settings are "a", "b".' in said(second)


def test_with_no_goal_it_goes_where_nothing_was_tried():
    table = settings(20).assign(a=lambda t: t.a * 0.4)
    batch = leanfit.suggest(table.assign(y=np.sin(9 * table.a) + table.b), target="y", range="a=0..1")
    assert batch.a.min() > 0.45
    assert pdist(batch[["a", "b"]]).min() > 0.1


def test_an_aim_and_requirements_on_a_quantity_and_a_class_are_heeded():
    table = settings(60)
    table = table.assign(y=table.a + table.b, cost=table.b * 10, part=np.where(table.a > 0.6, "BAD", "GOOD"))
    batch = leanfit.suggest(table, maximize="y", require=["cost<=5", "part=GOOD"])
    assert batch.b.between(0.35, 0.53).all()
    assert 0.45 < batch.a[0] < 0.65
    assert batch.chance[0] > 0.3
    near = leanfit.suggest(table, aim="y=1.2")
    assert (near.a + near.b - 1.2).abs().max() < 0.05
    assert leanfit.suggest(table, maximize="part=BAD", target="y,cost").a.min() > 0.6


def test_two_goals_get_trials_along_their_trade_off():
    table = settings(25)
    batch = leanfit.suggest(table.assign(y=table.a + table.b, cost=table.a**2), maximize="y", minimize="cost")
    assert batch.b.min() > 0.85
    assert np.ptp(batch.a) > 0.5


def test_it_explores_while_every_trial_has_failed():
    table = settings(8)
    for outcome, goal in ((0.0, {"maximize": "y"}), ("BAD", {"require": "y=GOOD"})):
        batch = leanfit.suggest(table.assign(y=outcome), **goal)
        assert pdist(batch[["a", "b"]]).min() > 0.1
        assert "do not yet predict" in said(batch)


def test_identifiers_dates_and_other_outcomes_are_left_blank():
    table = measured(settings(12)).assign(purity=lambda t: t.a * 90, remark="")
    table.insert(0, "run", range(1, 13))
    table.insert(1, "day", pd.date_range("2024-01-01", periods=12))
    table.insert(4, "yield", table.b * 50)
    batch = leanfit.suggest(table, maximize="y")
    assert list(batch.columns[:8]) == list(table)
    assert [name for name in table if batch[name].notna().any()] == ["a", "b"]
    assert leanfit.suggest(table, maximize="y", keep="purity", drop="b")[["purity", "b"]].count().tolist() == [4, 0]


def set_by(table, **goals):
    return suggest(read_table(table), SuggestSpec(count=1, **goals)).settings


@pytest.mark.parametrize("goal", ["hardness", "gloss", "odour", "mass"])
@pytest.mark.parametrize("lacking", [[], ["odour"], ["gloss", "odour"]])
def test_outcomes_are_known_by_following_the_settings_whichever_has_the_goal(goal, lacking):
    table, noise = settings(24), np.random.default_rng(1).normal(0, 0.3, (4, 24))
    made = {"hardness": 9 * table.a, "gloss": dome(table), "odour": 20 * table.a * table.b, "mass": 9 * table.b}
    table = table.assign(**{name: (made[name] + each).round(1) for name, each in zip(made, noise, strict=True)})
    table.loc[22:, [goal, *lacking] if lacking else []] = np.nan
    assert set_by(table, maximize=goal) == ["a", "b"]


def test_the_last_part_of_a_mixture_is_a_setting_and_so_is_one_that_a_campaign_has_tied_to_another():
    parts = settings(20).mul(50).round().assign(c=lambda t: 100 - t.a - t.b)
    assert set_by(parts.assign(y=parts.a), maximize="y") == ["a", "b", "c"]
    roughly = (parts + 200).assign(c=lambda t: t.c + np.random.default_rng(0).integers(-5, 5, 20))
    assert set_by(roughly.assign(y=parts.a), maximize="y") == ["a", "b", "c"]
    closing_in = pd.concat([settings(6), settings(60, 1).assign(b=lambda t: 1 - t.a)])
    assert set_by(closing_in.assign(y=closing_in.a + closing_in.b), aim="y=1") == ["a", "b"]


def test_a_percentage_without_its_sign_gets_a_warning():
    table = measured(settings(12)).assign(a=lambda t: (100 * t.a).round().astype(str) + "%")
    with pytest.warns(leanfit.AdviceWarning, match='"a" is set to 45, .* % sign'):
        leanfit.suggest(table, maximize="y", fix="a=45")
    assert "% sign" not in said(leanfit.suggest(table, maximize="y", fix="a=45%"))


def test_a_requirement_names_an_outcome_unless_that_is_known_for_a_setting():
    assert 'Taken as measured: "a"' in said(leanfit.suggest(measured(settings(12)), maximize="y", require="a<=0.5"))
    batch = leanfit.suggest(measured(settings(12)), maximize="y", require="a<=0.5", keep="a")
    assert batch.a.between(0, 0.5).all()
    assert "chance" not in batch
    assert (
        leanfit.suggest(measured(settings(12)), maximize="y", require="a<=50%", candidates=settings(99)).a.max() <= 0.5
    )


def test_five_different_words_are_a_category_and_five_codes_are_not():
    table = measured(settings(5))
    table.insert(0, "solvent", ["water", "ethanol", "THF", "toluene", "acetone"])
    table.insert(0, "page", ["p12", "p12b", "p14", "q3", "q4"])
    batch = leanfit.suggest(table, maximize="y")
    assert set(batch.solvent) <= set(table.solvent)
    assert batch.page.isna().all()


def test_categories_mixtures_and_constants_are_set_as_the_table_has_them():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.multinomial(10, random.dirichlet(np.ones(3), 18)) * 10, columns=list("abc"))
    table = table.assign(salt=np.resize(["Na", "K", "Li"], 18), heat=60)
    batch = leanfit.suggest(table.assign(y=table.a + 80 * (table.salt == "K")), maximize="y", step="a=20")
    assert set(batch[list("abc")].sum(axis=1)) == {100}
    assert set(batch.a % 20) | set(batch.b % 10) == {0}
    assert (batch.salt[0], set(batch.heat)) == ("K", {60})
    assert not len(batch.merge(table, on=list(table)))


def test_a_length_of_time_is_limited_and_written_as_one():
    table = measured(settings(12)).assign(a=[f"1:{5 * n:02}:00" for n in range(12)]).rename(columns={"a": "duration"})
    batch = leanfit.suggest(table, maximize="y", range="duration=1:10:00..1:40:00", step="duration=0:15:00")
    assert set(batch.duration) <= {"1:10:00", "1:25:00", "1:40:00"}


def test_candidates_keep_their_index_and_names_and_the_limits():
    table = measured(settings(15)).assign(sample_id=[f"S{n}" for n in range(15)])
    pool = settings(20_000, 1).assign(sample_id=[f"N{n}" for n in range(20_000)]).rename(index="row {}".format)
    batch = leanfit.suggest(table, maximize="y", candidates=pool[["sample_id", "b", "a"]], range="a=..0.6")
    pd.testing.assert_frame_equal(batch[list(pool)], pool.loc[batch.index])
    assert batch.a.max() <= 0.6
    assert dome(batch).max() > 9.5
    with pytest.raises(leanfit.InputError, match='No candidate keeps to "a=7"'):
        leanfit.suggest(table, maximize="y", candidates=pool[:50], fix="a=7")


def test_candidates_may_have_reading_keys_of_their_own():
    table, spec = read_table(measured(settings(9))), SuggestSpec(maximize="y", count=1)
    advice = suggest(table, spec, b"a;b\n0,7;0,3\n0,125;0,25\n", own={"skip": 1})
    assert (advice.rows[0]["a"], advice.rows[0]["b"]) == (0.125, 0.25)


def test_a_trial_that_was_run_or_is_under_way_comes_only_when_nothing_else_is_left():
    pool = settings(10)
    table = measured(pool[:8]).assign(y=lambda t: t.y.where(t.index < 7))
    assert set(leanfit.suggest(table, maximize="y", candidates=pd.concat([pool, pool]), count=2).index) == {8, 9}
    with pytest.warns(leanfit.AdviceWarning, match="2 of these repeat"):
        batch = leanfit.suggest(table, maximize="y", candidates=pool)
    assert set(batch.index[:2]) == {8, 9}
    assert 7 not in batch.index
    assert len(leanfit.suggest(table, maximize="y", candidates=pool[7:], count=5)) == 3


def test_a_small_space_is_used_up_before_a_trial_is_repeated():
    grid = pd.DataFrame(itertools.product("xyz", "uvw"), columns=["p", "q"])
    table = grid[:7].assign(y=[1.5, 2, 3, 4, 5, 6, 9])
    batch = leanfit.suggest(table, maximize="y", count=3)
    assert set(batch.p[:2] + batch.q[:2]) == {"zv", "zw"}
    assert "1 of these repeats" in said(batch)


def test_candidates_show_that_labels_which_have_not_yet_repeated_are_a_category():
    pool = pd.DataFrame(itertools.product([f"L{n}" for n in range(8)], range(20, 80, 10)), columns=["ligand", "heat"])
    table = pool[::8].assign(y=[3.5, 1, 4, 1, 5, 9])
    batch = leanfit.suggest(table, maximize="y", candidates=pool)
    pd.testing.assert_frame_equal(batch[list(pool)], pool.loc[batch.index])
    assert not set(batch.index) & set(table.index)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ",")])
def test_the_output_can_be_pasted_under_the_file(tmp_path, capsys, separator, decimal):
    table = measured(settings(12)).round(3)
    table.insert(0, "oil", np.resize(["=1+1", "a;b, c"], 12))
    table.to_csv(file := tmp_path / "trials.csv", sep=separator, decimal=decimal, index=False)
    command = ["suggest", str(file), "--maximize", "y", "--fix", "oil=a;b, c"]
    assert run_command(command) == 0
    out = capsys.readouterr().out
    batch = pd.read_csv(io.StringIO(out), sep=separator, decimal=decimal)
    expected = leanfit.suggest(table, maximize="y", fix={"oil": "a;b, c"})
    pd.testing.assert_frame_equal(batch, expected, rtol=0.005)
    assert run_command([*command, "--bare"]) == 0
    as_text = file.read_text() + capsys.readouterr().out
    from_a_spreadsheet = file.read_text().replace("\n", separator * 3 + "\n") + out.split("\n", 1)[1]
    for content in (as_text, from_a_spreadsheet):
        file.write_text(content)
        assert run_command([*command[:-1], "oil= =1+1"]) == 0
        out, err = capsys.readouterr()
        assert "no outcome yet: 4 rows" in err
        assert out.splitlines()[1].startswith(f"'=1+1{separator}")
        assert out.splitlines()[0].split(separator) == list(batch)


@pytest.mark.parametrize(
    ("rows", "goals", "sentence"),
    [
        (4, {"maximize": "y"}, 'Too few trials: "y" is known in 4'),
        (9, {}, "Name the outcome"),
        (9, {"maximize": "z"}, 'No column "z"'),
        (9, {"maximize": "y", "drop": "y"}, 'is in "drop"'),
        (9, {"maximize": "y", "drop": "a,b"}, "No column is left"),
        (9, {"maximize": "y", "fix": "y=1"}, "names an outcome"),
        (9, {"maximize": "y", "mixture": "a,b=5"}, "cannot add up to 5"),
        (9, {"maximize": "y", "candidates": settings(5, columns="uv")}, "none of the settings"),
    ],
)
def test_a_question_with_no_answer_gets_one_sentence(rows, goals, sentence):
    with pytest.raises(leanfit.InputError, match=sentence):
        leanfit.suggest(measured(settings(rows)), **goals)


@pytest.mark.parametrize("z", [-12.0, -2.0, 0.0, 3.0])
def test_expected_gains_are_the_integrals(z):
    gain = quad(lambda e: (z + e) * norm.pdf(e), -z, -z + 15, epsabs=0)[0]
    close = quad(lambda f: (0.7 - abs(f)) * norm.pdf(f, z, 2), -0.7, 0.7, points=[0], epsabs=0)[0]
    assert _log_gain(np.array([z]))[0] == pytest.approx(np.log(gain), abs=1e-6)
    assert _log_closeness(np.array([z]), np.array([2.0]), 0.7)[0] == pytest.approx(np.log(close), abs=1e-6)


def test_the_power_scale_is_yeo_and_johnsons_and_can_be_undone():
    values = np.random.default_rng(0).lognormal(size=50)
    scale = Power.learn(values)
    bent = yeojohnson((values - values.mean()) / values.std(), scale.power)
    assert scale.power < 0.5
    np.testing.assert_allclose(scale.forth(values), (bent - bent.mean()) / bent.std(), atol=1e-6)
    np.testing.assert_allclose(scale.back(scale.forth(values)), values)


@pytest.mark.parametrize("keys", [{}, {"drop": "died"}])
def test_times_that_were_cut_short_are_refused(keys):
    table = lives(30, 2)
    table.loc[29, ["days", "died"]] = np.nan
    with pytest.raises(leanfit.InputError, match=r'"died" seems to say whether each "days".*use "optimize"'):
        leanfit.suggest(table, maximize="days", **keys)


@pytest.mark.parametrize("key", ["keep", "target"])
def test_a_column_that_only_looks_like_an_event_can_be_given_a_role(key):
    with pytest.warns(leanfit.AdviceWarning, match="takes every time as complete"):
        batch = leanfit.suggest(lives(30, 2), maximize="days", count=1, **{key: "died"})
    assert batch.died.count() == (key == "keep")
