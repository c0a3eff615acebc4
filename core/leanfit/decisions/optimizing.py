"""`optimize`: a few distinct settings that a saved model expects to serve the goals best."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats
from leanfit.decisions import remarks
from leanfit.decisions.advice import Advice, advice_of, chance_of
from leanfit.decisions.climbing import SAMPLE, Ranker, Search
from leanfit.decisions.forecasts import Bell
from leanfit.decisions.question import Question, Verdicts, pose
from leanfit.decisions.wishes import goal_weights
from leanfit.prediction.predictor import Predictor
from leanfit.spec.goals import OptimizeSpec
from leanfit.tasks.prediction import Labels

COUNT = 5
FIRST_ROUNDS, LATER_ROUNDS = 24, 12
APART = 0.15
"""Distinct settings differ in a label, or by this share of some number's range."""
NEARLY = 0.95
"""Where no setting has the chance that was asked for, this share of the highest will do."""
HOPELESS = 0.01
"""Under this, the highest chance is merely where the model knows least, so the nearest predictions are sought."""
SLIGHT = 0.01
"""Goals conflict if each costs another this share of its range. No setting may then be worse than another for all."""
SUPPORTED, LOG_CHANCE, MERITS = 0, 1, slice(2, None)
"""The places of the figures of a setting."""


def optimize(targets: Mapping[str, Predictor], spec: OptimizeSpec, verdicts: Verdicts | None = None) -> Advice:
    """`targets` are a loaded model's."""
    question = pose(targets, spec, verdicts or {})
    picker = _Picker(question, np.random.default_rng(spec.seed), spec.chance)
    x = picker.pick(spec.count or COUNT)
    forecasts = question.forecasts(x, list(question.outcomes))
    chances = chance_of(forecasts, question.wishes.required, x.shape[1])
    stated = bool(question.wishes.required) and not remarks.without_interval(question, forecasts)
    outside = remarks.outside(question, x)
    lead = [question.space.spelt(setting) | question.echoed for setting in x.T]
    lead = [{name: row[name] for name in question.factors if name in row} for row in lead]
    more = {"outside": Labels(outside, np.arange(len(outside)))} if any(outside) else {}
    advice = advice_of(list(map(dict, lead)), list(lead[0]), forecasts, chances if stated else None, more)
    warnings = [
        *remarks.on_trust(question, forecasts),
        *(remarks.on_chances(question, forecasts, chances, spec.chance) if stated else ()),
        *remarks.on_reach(question, x, picker.held_back),
    ]
    notes = [
        *remarks.on_trade_off(question, forecasts),
        *remarks.on_count(x.shape[1], spec.count or COUNT),
        *question.space.notes(spec.mixture),
        *remarks.on_idle(question),
    ]
    return advice.model_copy(update={"warnings": warnings, "notes": notes, "idle": remarks.idle(question)})


class _Picker:
    def __init__(self, question: Question, random: np.random.Generator, chance: float) -> None:
        self.question, self.goals = question, len(question.wishes.goals)
        self.spreads: dict[str, float] = {}
        """By outcome: one spread for every setting, in place of its own."""
        self.search = Search(question.space, self._assess, random, question.space.sample(random, SAMPLE))
        self.picks: list[tuple[Floats, Floats]] = []
        """Each setting, and its figures."""
        self.held_back = False
        """Whether the model promises more for combinations that the trials do not support."""
        self.wanted = self.enough = math.log(chance)
        """Logarithms: of the chance that was asked for, and of the one that a setting must have."""
        if not self._allowed(self.search.figures).any():
            if (highest := self._highest()) < math.log(min(HOPELESS, chance)):
                forecasts = question.forecasts(self.search.x, list(question.wishes.required))
                self.spreads = {name: own.spread.mean() for name, own in forecasts.items() if isinstance(own, Bell)}
                self.search = Search(question.space, self._assess, random, self.search.x)
                highest = self._highest()
            self.enough = self.wanted if highest >= self.wanted else highest + math.log(NEARLY)
        self.conflict = False
        self.spans = self._spans()

    def pick(self, count: int) -> Floats:
        """(axes, up to `count`), best first. Once one has the support and the chance asked for, all must."""
        for weights in goal_weights(self.goals, count):
            rank = self._rank(weights, self.spans)
            setting, figures, score = self.search.best(rank, LATER_ROUNDS if self.picks else FIRST_ROUNDS)
            if not self.picks:
                self.held_back = self._promises_more(rank, score)
            elif score == -math.inf or (self._standing(figures) < self._standing(self.picks[0][1])).any():
                break
            self.picks.append((setting, figures))
        x, known = (np.array(each).T for each in zip(*self.picks, strict=True))
        self.picks = []
        scores = self._rank(goal_weights(self.goals, 1)[0], self.spans)(x, known)
        if self.goals == 1 and self._allowed(known).all():  # in their predictions' order, with no allowance for luck
            (goal,) = self.question.wishes.goals
            scores = self.question.outcomes[goal.outcome].forecast(self.question.settings(x)).merit(goal)
        return x[:, np.lexsort((-known[LOG_CHANCE], -scores))]

    def _highest(self) -> float:
        return float(self.search.best(self._rank(np.empty(0), np.empty((2, 0))), FIRST_ROUNDS)[1][LOG_CHANCE])

    def _assess(self, x: Floats) -> Floats:
        wishes = self.question.wishes
        forecasts = self.question.forecasts(x, wishes.outcomes)
        for name, own in forecasts.items():
            if name in self.spreads and isinstance(own, Bell):
                forecasts[name] = replace(own, spread=np.full_like(own.spread, self.spreads[name]), below=0, above=0)
        chances = np.maximum(chance_of(forecasts, wishes.required, x.shape[1]), 1e-300)
        merits = [forecasts[goal.outcome].merit(goal) for goal in wishes.goals]
        return np.array([self.question.supported(x), np.log(chances), *merits])

    def _allowed(self, figures: Floats) -> Floats:
        allowed: Floats = figures[SUPPORTED] * (figures[LOG_CHANCE] >= self.enough)
        return allowed

    def _standing(self, figures: Floats) -> Floats:
        return np.array([figures[SUPPORTED], figures[LOG_CHANCE] >= self.wanted])

    def _spans(self) -> Floats:
        """(2, goals): each goal's best merit, and how much of it the other goals may cost."""
        merits = self.search.figures[MERITS]
        spans = np.array([merits.max(axis=1), np.maximum(np.ptp(merits, axis=1), 1e-100)])
        if self.goals > 1:
            alone = (self._rank(weights, spans) for weights in np.eye(self.goals))
            ends = np.array([self.search.best(rank, LATER_ROUNDS)[1][MERITS] for rank in alone])
            self.conflict = bool((np.ptp(ends, axis=0) > SLIGHT * spans[1]).sum() > 1)
            spans = np.array([ends.max(axis=0), np.maximum(np.ptp(ends, axis=0), SLIGHT * spans[1])])
        return spans

    def _rank(self, weights: Floats, spans: Floats) -> Ranker:
        """Supported settings come first, then likely ones, and then the goals decide; with no weights, the chance.

        Several goals are joined by the worst weighted shortfall, which reaches every point of their trade-off.
        """
        space, matter = self.question.space, self.question.matter

        def rank(x: Floats, figures: Floats) -> Floats:
            scores: Floats = np.arctan(figures[LOG_CHANCE] / 100) - 2
            if len(weights):
                shortfalls = (spans[0, :, None] - figures[MERITS]) / spans[1, :, None]
                cost = (weights[:, None] * shortfalls).max(axis=0) + 1e-3 * shortfalls.sum(axis=0)
                scores = np.where(figures[LOG_CHANCE] >= self.enough, -np.arctan(cost), scores)
            # Of equals, as on a tree's plateau, the one nearest the middle is taken.
            scores += 10 * figures[SUPPORTED] - 1e-12 * space.off_centre(x)
            for setting, known in self.picks:
                scores[~space.apart(x, setting, APART, matter)] = -np.inf
                if self.conflict:
                    scores[(figures[MERITS] <= known[MERITS, None]).all(axis=0)] = -np.inf
            return scores

        return rank

    def _promises_more(self, rank: Ranker, best: float) -> bool:
        figures = self.search.figures.copy()
        figures[SUPPORTED] = 1.0
        return bool(rank(self.search.x, figures).max() > best + 1e-4)
