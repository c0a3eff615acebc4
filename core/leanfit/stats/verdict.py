"""Whether held-out predictions beat guessing. docs/estimate.md gives the reasoning."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.result import Verdict
from leanfit.stats.estimates import SIGNIFICANCE, Blocks, estimate
from leanfit.stats.metrics import METRICS, Metric, any_fold_mixed, squared_errors
from leanfit.tasks.held_out import HeldOutTargets

ROUNDING = 1e-9
SIGN_FLIPS = 1000


def verdict(metric: Metric, blocks: Blocks, predictions: Floats, guesses: Floats) -> Verdict:
    """`useful` needs both a lead in the job's metric and a test that bears it out; `no-signal` has neither."""
    own, guess = metric.evaluate(blocks.truth, np.stack([predictions, guesses]))[0]
    ahead = metric.sign * (guess - own) > ROUNDING * abs(guess)
    # Each further test calls more noise useful, so ranking counts only where the squared error is slow to see a signal.
    truth = blocks.truth
    rankings = [METRICS[name] for name in truth.task.ranking_metrics]
    rankings = rankings if metric in rankings or truth.task.is_lopsided(truth.y, truth.weights) else []
    shown = blocks.count > 2 and (
        _errs_less(blocks, predictions, guesses)
        or any(_ranks_better(ranking, blocks, predictions, guesses) for ranking in rankings)
    )
    if shown and ahead:
        return "useful"
    return "unclear" if shown or ahead else "no-signal"


def guessing_scores(truth: HeldOutTargets, guesses: Floats) -> dict[str, float]:
    return {name: float(METRICS[name].evaluate(truth, guesses[None])[0][0]) for name in truth.task.quoted_metrics}


def _errs_less(blocks: Blocks, predictions: Floats, guesses: Floats) -> bool:
    return loses_less(blocks, squared_errors(blocks.truth, np.stack([predictions, guesses])) * blocks.truth.weights)


def loses_less(blocks: Blocks, errors: Floats) -> bool:
    """A one-sided paired test that the first of two models has the lower weighted `errors` (2, slots)."""
    gains = blocks.totals(errors[1] - errors[0]).sum(axis=0)
    if gains.sum() <= ROUNDING * errors[1].sum():
        return False
    if gains.mean() > gains.std() / np.sqrt(blocks.count) * blocks.quantile(1 - SIGNIFICANCE):
        return True
    # One huge gain holds Student's t near 1 however many others agree with it. Flipping signs at random sees them.
    flipped = np.random.default_rng(blocks.seed + 4).random((SIGN_FLIPS, blocks.count)) < 0.5
    return bool(np.mean(flipped @ gains <= 0) < SIGNIFICANCE / 5)


def _ranks_better(metric: Metric, blocks: Blocks, predictions: Floats, guesses: Floats) -> bool:
    """Whether the metric's whole interval is above guessing's."""
    if not any_fold_mixed(blocks.truth.y, blocks.truth.starts):
        return False
    chance = max(float(metric.evaluate(blocks.truth, guesses[None])[0][0]), 0.5)
    return estimate(metric, blocks, predictions)[1] > chance + ROUNDING
