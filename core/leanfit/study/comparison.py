"""From the finished jobs of a comparison to its paired tests and winners."""

import csv
import io
import itertools

import numpy as np

from leanfit.arrays import Floats
from leanfit.comparison import Comparison, Entry, PairedTest
from leanfit.data.folds import Rows
from leanfit.errors import JobError
from leanfit.evaluation.design import folds_of
from leanfit.result import Result
from leanfit.spec.job import MetricName
from leanfit.stats.estimates import SIGNIFICANCE
from leanfit.stats.metrics import METRICS
from leanfit.stats.paired import FoldScores, fold_scores, holm, paired_p
from leanfit.study.plan import Plan
from leanfit.study.variants import Variant


class Contest:
    """Takes the jobs in turn. All are judged by the first one's metric, whatever each optimised."""

    def __init__(self, first: Plan) -> None:
        assert first.spec.metric
        self._spec = first.spec
        self._metric: MetricName = first.spec.metric
        self._entries: list[Entry] = []
        self._scores: list[FoldScores] = []

    def enter(self, variant: Variant, folder: str, plan: Plan, result: Result, predictions: Floats | None) -> None:
        """`predictions` (slots, outputs) are the held-out ones."""
        if result.estimate and plan.outer and predictions is not None:
            truth = folds_of(plan.problem, Rows(), plan.outer)[1]
            self._scores.append(fold_scores(METRICS[self._metric], truth, predictions))
        entry = Entry(
            values=variant.values,
            folder=folder,
            features=result.features,
            family=result.model.family,
            metric=result.metric,
            runs=result.run_statistics,
            search_scores=[run.search_score for run in result.runs],
            whole_table_scores=[run.whole_table_score for run in result.runs],
            mean_size=float(np.mean([len(run.features) for run in result.runs])),
            estimate=result.scores.get(self._metric),
            verdict=result.verdict,
            winner=False,
            evaluations=result.evaluations,
            seconds=result.seconds,
            warnings=result.warnings,
        )
        self._entries.append(entry)

    def outcome(self) -> Comparison:
        """Every pair is tested, as which entry is the best was not known beforehand."""
        scores, sign = self._scores, METRICS[self._metric].sign
        pairs = list(itertools.combinations(range(len(scores)), 2))
        chances = np.array([paired_p(scores[first], scores[second]) for first, second in pairs])
        tests = [
            PairedTest(first=a, second=b, difference=scores[a].value - scores[b].value, p=p, adjusted_p=adjusted)
            for (a, b), p, adjusted in zip(pairs, chances, holm(chances), strict=True)
        ]
        best = min(range(len(scores)), key=lambda at: sign * scores[at].value, default=None)
        close = ((test.first, test.second) for test in tests if test.adjusted_p >= SIGNIFICANCE)
        winners = {best}.union(*(pair for pair in close if best in pair))
        return Comparison(
            target=self._spec.target,
            metric=self._metric,
            outer=str(self._spec.outer),
            entries=[entry.model_copy(update={"winner": at in winners}) for at, entry in enumerate(self._entries)],
            best=best,
            tests=tests,
        )


def saved_predictions(plan: Plan, held_out: bytes, name: str) -> Floats | None:
    """(slots, outputs) from a job's `held_out.csv`, which is checked against the plan's own outer folds."""
    if not plan.outer:
        return None
    folds, truth = folds_of(plan.problem, Rows(), plan.outer)
    order, outputs = np.lexsort((folds.test_rows, truth.repetition)), max(plan.problem.classes, 1)
    places = np.c_[plan.dataset.rows[folds.test_rows], truth.repetition + 1, truth.fold % folds.blocks + 1]
    try:
        _, *lines = csv.reader(io.StringIO(held_out.decode(), newline=""))
        cells = np.array([line[:3] + line[-outputs:] for line in lines], np.float64).reshape(-1, 3 + outputs)
    except (ValueError, csv.Error):
        cells = np.empty((0, 3))
    if not (np.array_equal(cells[:, :3], places[order]) and np.isfinite(cells).all()):
        raise JobError(f'"{name}" does not hold this comparison\'s outer folds. Remove its folder, and run again.')
    predictions: Floats = cells[np.argsort(order), 3:]
    return predictions
