"""`optimize`: a few distinct settings that a saved model expects to serve the goals best."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from leanfit.arrays import Floats
from leanfit.decisions import remarks
from leanfit.decisions.advice import Advice, advice_of, chance_of
from leanfit.decisions.climbing import SAMPLE, Rank, Search
from leanfit.decisions.question import Question, Verdicts, pose
from leanfit.decisions.wishes import leanings
from leanfit.prediction.predictor import Predictor
from leanfit.spec.goals import OptimizeSpec
from leanfit.tasks.prediction import Labels

COUNT = 5
FIRST_ROUNDS, LATER_ROUNDS = 24, 12
APART = 0.15
"""Distinct settings differ in a label, or by this share of some number's range."""
NEARLY = 0.95
"""Where no setting has the chance that was asked for, this share of the highest will do."""
SUPPORTED, LOG_CHANCE, MERITS = 0, 1, slice(2, None)
"""The places of the figures of a setting."""


def optimize(targets: Mapping[str, Predictor], spec: OptimizeSpec, verdicts: Verdicts | None = None) -> Advice:
    """`targets` are a loaded model's."""
    question = pose(targets, spec, verdicts or {})
    picker = _Picker(question, np.random.default_rng(spec.seed))
    x = picker.pick(spec.count or COUNT, spec.chance)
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


@dataclass
class _Picker:
    question: Question
    random: np.random.Generator
    picks: list[Floats] = field(default_factory=list)
    enough: float = -math.inf
    """The logarithm of the chance that a setting must have."""
    held_back: bool = False
    """Whether the model promises more for combinations that the trials do not support."""

    def __post_init__(self) -> None:
        space = self.question.space
        self.search = Search(space, self._assess, self.random, space.sample(self.random, SAMPLE))

    def pick(self, count: int, chance: float) -> Floats:
        """(axes, up to `count`), best first."""
        goals = len(self.question.wishes.goals)
        if self.question.wishes.required:
            self.enough = math.log(chance)
            if not goals or not self._allowed(self.search.figures).any():
                highest = self.search.best(self._rank(np.zeros(goals)), FIRST_ROUNDS)[1][LOG_CHANCE]
                self.enough = self.enough if highest >= self.enough else highest + math.log(NEARLY)
        spans = self._spans(goals)
        found: list[Floats] = []
        for weights in leanings(goals, count):
            rank = self._rank(weights, spans)
            setting, figures, score = self.search.best(rank, LATER_ROUNDS if found else FIRST_ROUNDS)
            if not found:
                self.held_back = self._promises_more(rank, score)
            elif score == -math.inf or self._allowed(figures) < self._allowed(found[0]):
                break
            self.picks.append(setting)
            found.append(figures)
        known = np.array(found).T
        x = np.array(self.picks).T
        self.picks = []
        order = np.argsort(-self._rank(leanings(goals, 1)[0], spans)(x, known), kind="stable")
        return x[:, order]

    def _assess(self, x: Floats) -> Floats:
        wishes = self.question.wishes
        forecasts = self.question.forecasts(x, wishes.outcomes)
        chances = np.maximum(chance_of(forecasts, wishes.required, x.shape[1]), 1e-300)
        merits = [forecasts[goal.outcome].merit(goal) for goal in wishes.goals]
        return np.array([self.question.supported(x), np.log(chances), *merits])

    def _allowed(self, figures: Floats) -> Floats:
        allowed: Floats = figures[SUPPORTED] * (figures[LOG_CHANCE] >= self.enough)
        return allowed

    def _spans(self, goals: int) -> Floats:
        """(2, goals): each goal's best merit, and how much of it the other goals may cost."""
        merits = self.search.figures[MERITS]
        spans = np.array([merits.max(axis=1), np.maximum(np.ptp(merits, axis=1), 1e-100)])
        if goals > 1:
            ends = np.array(
                [self.search.best(self._rank(one, spans), LATER_ROUNDS)[1][MERITS] for one in np.eye(goals)]
            )
            spans = np.array([ends.max(axis=0), np.maximum(np.ptp(ends, axis=0), 0.01 * spans[1])])
        return spans

    def _rank(self, weights: Floats, spans: Floats | None = None) -> Rank:
        """Supported settings come first, then likely ones, and then the goals decide; with no weights, the chance.

        Several goals are joined by the worst weighted shortfall, which reaches every point of their trade-off.
        """
        space, matter = self.question.space, self.question.matter

        def rank(x: Floats, figures: Floats) -> Floats:
            scores: Floats = np.arctan(figures[LOG_CHANCE] / 100) - 2
            if spans is not None and len(weights):
                shortfalls = (spans[0, :, None] - figures[MERITS]) / spans[1, :, None]
                cost = (weights[:, None] * shortfalls).max(axis=0) + 1e-3 * shortfalls.sum(axis=0)
                scores = np.where(figures[LOG_CHANCE] >= self.enough, -np.arctan(cost), scores)
            # Of equals, as on a tree's plateau, the one nearest the middle is taken.
            scores += 10 * figures[SUPPORTED] - 1e-12 * space.off_centre(x)
            for pick in self.picks:
                scores[~space.apart(x, pick, APART, matter)] = -np.inf
            return scores

        return rank

    def _promises_more(self, rank: Rank, best: float) -> bool:
        figures = self.search.figures.copy()
        figures[SUPPORTED] = 1.0
        return bool(rank(self.search.x, figures).max() > best + 1e-6)
