"""What a model remembers of its trials, so that it can advise on settings without them."""

from collections.abc import Collection
from itertools import compress

from pydantic import Field

from leanfit.data.factors import Factor, describe_factor
from leanfit.data.mixtures import MixtureConstraint, find_mixtures
from leanfit.data.spectra import in_spectra
from leanfit.result import Record, Result, Verdict
from leanfit.stats.metrics import METRICS
from leanfit.study.finished import FinishedJob

MOST_FACTORS = 100
"""Of a wider table, only the model's own columns are described."""
ALIKE = 0.8
OFTEN = 0.4


class Trials(Record):
    verdict: Verdict | None
    factors: tuple[Factor, ...]
    """In the table's order. A category that the model does not use has no labels here."""
    whole: bool = True
    """Whether those are all the usable columns."""
    mixtures: tuple[MixtureConstraint, ...] = ()
    follows: dict[str, str] = Field(default_factory=dict)
    """Columns that were not chosen, each with a chosen one that it moved with."""
    near_misses: tuple[str, ...] = ()
    """Columns that were not chosen, though the outer folds often chose them."""
    outdone: bool = False
    """Whether a model of all the columns was clearly better, as under a tight `max_size`."""
    wavelengths: tuple[str, ...] = ()
    """The chosen columns that are part of a spectrum."""

    def about(self, names: Collection[str]) -> "Trials":
        """With no trace of other columns, but for the parts of a mixture, without which no recipe adds up."""
        mixtures = tuple(mixture for mixture in self.mixtures if any(part in names for part in mixture.parts))
        kept = {*names, *(part for mixture in mixtures for part in mixture.parts)}
        factors = tuple(factor for factor in self.factors if factor.name in kept)
        follows = {name: leader for name, leader in self.follows.items() if name in kept}
        near_misses = tuple(name for name in self.near_misses if name in kept)
        return self.model_copy(
            update={"factors": factors, "mixtures": mixtures, "follows": follows, "near_misses": near_misses}
        )


def remember_trials(finished: FinishedJob) -> Trials:
    everything, result = finished.dataset.columns, finished.result
    used = [everything[place] for place in finished.model.columns]
    columns = everything if len(everything) <= MOST_FACTORS else used[:MOST_FACTORS]
    factors = [
        describe_factor(column).model_copy(update={} if column in used or not column.levels else _UNLABELLED)
        for column in columns
    ]
    follows = {
        other.name: chosen.name
        for chosen in result.columns
        for other in chosen.stand_ins
        if abs(other.correlation) >= ALIKE
    }
    shares = result.stability.frequency if result.stability else {}
    spectral = in_spectra(finished.dataset.problem.spectra, finished.model.columns)
    return Trials(
        verdict=result.verdict,
        factors=factors,
        whole=len(columns) == len(everything),
        mixtures=find_mixtures(columns),
        follows=follows,
        near_misses=[name for name, share in shares.items() if share >= OFTEN and name not in result.features],
        outdone=_is_outdone(result),
        wavelengths=[column.name for column in compress(used, spectral)],
    )


def _is_outdone(result: Result) -> bool:
    own, everything = result.estimate, result.baselines.all_features
    sign = METRICS[result.metric].sign
    return bool(own and everything and all(sign * (end - everything.value) > 0 for end in (own.low, own.high)))


_UNLABELLED = {"levels": (), "tried": ()}
