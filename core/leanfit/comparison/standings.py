"""From the finished jobs of a comparison to its paired tests and winners."""

import itertools

import numpy as np

from leanfit.comparison.result import Comparison, Entry, PairedTest
from leanfit.comparison.variants import Variant
from leanfit.result import Result
from leanfit.stats.estimates import SIGNIFICANCE
from leanfit.stats.metrics import METRICS
from leanfit.stats.paired import FoldScores, holm, paired_p
from leanfit.study.plan import Plan


class Standings:
    """Takes the jobs in turn. All are judged by the first one's metric, whatever each optimised."""

    def __init__(self, first: Plan) -> None:
        self._spec, self._metric = first.spec, first.metric
        self._entries: list[Entry] = []
        self._scores: list[FoldScores] = []

    def enter(self, variant: Variant, folder: str, result: Result) -> None:
        if estimate := result.scores.get(self._metric):
            self._scores.append(FoldScores(estimate.value, np.array(result.fold_scores[self._metric])))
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
            estimate=estimate,
            verdict=result.verdict,
            winner=False,
            evaluations=result.evaluations,
            seconds=result.seconds,
            warnings=result.warnings,
        )
        self._entries.append(entry)

    def comparison(self) -> Comparison:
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
