import numpy as np
import pytest

from leanfit.data.folds import TrainingRows
from leanfit.errors import InputError, JobError
from leanfit.evaluation.requests import Scores
from leanfit.search.base import BEST, Context
from leanfit.search.parsimony import Settings, rerank
from leanfit.search.parsimony.chromosomes import Population, Rates, first_generation, next_generation
from leanfit.search.steps import TimeUp
from leanfit.spec.schemes import Split
from tests.problems import plan_of, planted, result_of

TABLE = planted(80, 20, lambda x: x[:, 0] - x[:, 3])


def flat(candidates):
    return np.ones(len(candidates))


def searched(loss=flat, answers=np.inf, model="knn", **keys):
    """The result under a made-up loss, and the masks and settings of all that was scored."""
    plan = plan_of(TABLE, strategy="parsimony", model=model, **keys)
    context = Context(
        plan.problem, plan.spec, plan.family, plan.space, TrainingRows(), Split(5, 1, 0), 0, lambda *_: None
    )
    search, asked = plan.strategy.search(context), []
    try:
        request = next(search)
        while len(asked) < answers:
            if request is None:
                request = next(search)
                continue
            asked.append(request.candidates)
            losses = loss(request.candidates)
            request = search.send(Scores(losses, np.tile(losses[:, None], 5), np.zeros(len(losses)), "it broke"))
        search.throw(TimeUp())
    except StopIteration as stop:
        return stop.value, np.vstack([each.masks for each in asked]), np.vstack([each.settings for each in asked])


def test_rerank_finds_the_planted_columns_with_half_as_many_others():
    keys = {"strategy": "parsimony", "model": "ridge", "outer": "none"}
    lean, plain = (set(result_of(TABLE, search={"rerank": mode}, **keys).features) for mode in ("test", "off"))
    assert {"x0", "x3"} <= lean & plain
    assert 2 * (len(lean) - 2) < len(plain) - 2


def test_the_default_family_finds_an_interaction_that_no_column_reveals():
    table = planted(100, 10, lambda x: x[:, 2] * x[:, 5], noise=0.1)
    assert result_of(table, strategy="parsimony", outer="none").features == ["x2", "x5"]


def test_columns_and_settings_evolve_together_towards_the_optimum():
    def loss(candidates):
        return np.abs(np.log(candidates.settings[:, 0] / 17)) + (candidates.masks != (np.arange(20) < 4)).sum(axis=1)

    result = searched(loss)[0]
    assert np.flatnonzero(result.proposals[BEST].mask).tolist() == [0, 1, 2, 3]
    assert result.proposals[BEST].candidate.settings[0, 0] == pytest.approx(17, abs=1)


def test_the_winner_never_drifts_beyond_the_tolerance_of_the_best_ever_scored():
    result = searched(lambda each: 2 - 0.03 * each.masks.sum(axis=1), search={"rerank": "tolerance", "tolerance": 0.1})[
        0
    ]
    lowest = min(proposal.loss for proposal in result.front)
    assert lowest < result.proposals[BEST].loss <= 1.1 * lowest


@pytest.mark.parametrize(
    ("mode", "expected"), [("test", [2, 1, 0, 3, 4]), ("tolerance", [1, 0, 2, 3, 4]), ("off", [0, 1, 2, 3, 4])]
)
def test_among_equals_fewer_columns_come_first_and_then_the_simpler_model(mode, expected):
    folds = 1 + np.array([[0, 0, 0, 0], [0.1, -0.1, 0.1, -0.09], [0.5, -0.4, 0.3, -0.2], [1, 1, 1, 1.1], [np.inf] * 4])
    scores = Scores(folds.mean(axis=1), folds, np.array([0, 9, 5, 0, 0]))
    assert rerank(scores, np.array([6, 3, 3, 2, 1]), Settings(rerank=mode)).tolist() == expected


def test_the_first_generation_is_a_latin_hypercube_with_most_columns_on():
    space = plan_of(TABLE, strategy="parsimony").space
    population = first_generation(50, 2, space, np.random.default_rng(0))
    assert (np.sort((50 * population.tuning).astype(int).T) == np.arange(50)).all()
    assert (population.on.sum(axis=0) == 45).all()


def test_settings_cover_their_ranges_and_params_stay_fixed():
    assert set(searched()[2][:, 1]) == {0, 1, 2}
    settings = searched(search={"ranges": {"k": [3, 6]}}, params={"weights": "inverse"})[2]
    assert (set(settings[:, 0]), set(settings[:, 1])) == ({3, 4, 5, 6}, {1})
    assert set(searched(search={"ranges": {"weights": ["inverse", "linear"]}})[2][:, 1]) == {1, 2}


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({}, lambda masks: masks.any(axis=1)),
        ({"size": 4}, lambda masks: masks.sum(axis=1) == 4),
        ({"max_size": 3, "keep": "x7"}, lambda masks: (masks.sum(axis=1) <= 3) & masks[:, 7]),
        ({"size": 5, "together": ["x1", "x9"]}, lambda masks: (masks[:, 1] == masks[:, 9]) & (masks.sum(axis=1) == 5)),
        ({"budget": 6, "costs": {"x2": 5}}, lambda masks: masks.sum(axis=1) + 4 * masks[:, 2] <= 6),
    ],
)
def test_every_candidate_keeps_to_the_jobs_limits(keys, allowed):
    masks = searched(**keys)[1]
    assert allowed(masks).all()
    assert masks.any(axis=0).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": {"ranges": {"kk": [1, 2]}}}, 'Did you mean "k"'),
        ({"search": {"ranges": {"k": [9, 2]}}}, "Swap the two ends"),
        ({"search": {"ranges": {"k": [0, 2]}}}, r'"search.ranges.k" cannot be 0'),
        ({"search": {"ranges": {"k": 3}}}, r"search.ranges. cannot be 3"),
        ({"search": {"ranges": {"k": [1, 2]}}, "params": {"k": 2}}, "Give one of them"),
        ({"search": {"population": 4, "elite": 4}}, "must be smaller"),
    ],
)
def test_impossible_settings_are_refused_before_any_work(keys, message):
    with pytest.raises(InputError, match=message):
        plan_of(TABLE, strategy="parsimony", model="knn", **keys)


def test_it_stops_early_once_nothing_improves():
    assert len(searched(size=3, search={"patience": 4})[0].history) == 5


def test_the_smallest_population_of_a_family_without_settings_runs():
    assert len(searched(model="constant", search={"population": 2, "generations": 3})[0].history) == 4


def test_when_time_is_up_it_returns_what_it_has():
    assert len(searched(answers=2)[0].history) == 2
    with pytest.raises(TimeUp):
        searched(answers=0)


def test_failed_fits_rank_last_and_nothing_but_failures_is_an_error():
    result = searched(lambda each: np.where(each.masks[:, 0], 1.0, np.inf))[0]
    assert result.failures
    assert result.proposals[BEST].mask[0]
    with pytest.raises(JobError, match="it broke"):
        searched(lambda each: np.full(len(each), np.inf))


def test_rerank_sees_a_loss_that_folds_of_one_row_do_not_show():
    table = planted(40, 5, lambda x: x[:, 0] - x[:, 3], noise=0.0).assign(y=lambda frame: frame.y > 0)
    keys = {"strategy": "parsimony", "model": "ridge", "cv": "loo", "outer": "none", "metric": "mcc"}
    assert {"x0", "x3"} <= set(result_of(table, search={"population": 20, "generations": 15}, **keys).features)


def children(on, rates):
    """4,000 children of 40 parents, best first, whose settings are their ranks over 40."""
    space, parents = plan_of(TABLE, strategy="parsimony").space, Population(np.arange(40.0)[:, None] / 40, on)
    broods = [next_generation(parents, np.arange(40), 0, rates, space, seed) for seed in range(200)]
    return (np.vstack([part[20:] for part in parts]) for parts in zip(*broods, strict=True))


def test_each_rank_is_a_parent_three_quarters_as_often_as_the_one_before():
    tuning, _ = children(np.ones((40, 20), bool), Rates(1, 0.0, 0.0, 0.1))
    shares = np.bincount((40 * tuning[:, 0]).round().astype(int))[:8] / len(tuning)
    assert shares == pytest.approx(0.25 * 0.75 ** np.arange(8), abs=0.02)


@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_every_gene_and_setting_mutates_at_the_given_rate(rate):
    tuning, on = children(np.ones((40, 20), bool), Rates(1, 0.0, rate, 0.4))
    assert (~on).mean(axis=0) == pytest.approx(np.full(20, 0.6 * rate), abs=0.03)
    assert np.isin(tuning, np.arange(40) / 40, invert=True).mean() == pytest.approx(rate, abs=0.03)


def test_a_child_takes_each_gene_from_either_parent_by_a_coin_of_its_own():
    parents = np.ones((40, 20), bool)
    parents[0, 1:] = False
    _, on = children(parents, Rates(1, 1.0, 0.0, 0.1))
    counts = on[:, 1:].sum(axis=1)
    mixed = counts[(counts > 0) & (counts < 19)]
    assert len(mixed) / len(counts) == pytest.approx(2 * 0.25 * 0.75, abs=0.03)
    assert (mixed.mean(), mixed.var()) == pytest.approx((19 / 2, 19 / 4), rel=0.1)
