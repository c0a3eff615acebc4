"""What a search may ask for, and what it gets back. An answer depends on the problem and the request alone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeVar

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import TrainingRows
from leanfit.data.preprocessing.base import PreprocessingStep
from leanfit.models.family import Family
from leanfit.models.fitted import FittedModel
from leanfit.spec.schemes import Split


@dataclass(frozen=True, eq=False)
class Candidates:
    """Models of one family to try."""

    family: Family
    masks: Bools
    """(candidates, columns)"""
    settings: Floats
    """(candidates, settings); NaN leaves a value to the family."""
    preprocessing: tuple[PreprocessingStep, ...] = ()
    log: bool = False
    """Whether they are fitted to the target's logarithm, where the job does not say so for all models."""

    def __len__(self) -> int:
        return len(self.masks)

    def __getitem__(self, which: Any) -> "Candidates":
        """Some of them, by a slice, a list of positions or a mask."""
        return Candidates(self.family, self.masks[which], self.settings[which], self.preprocessing, self.log)

    def with_masks(self, masks: Bools) -> "Candidates":
        """The first one's model on each of these sets of columns."""
        return Candidates(
            self.family, masks, self.settings[:1].repeat(len(masks), axis=0), self.preprocessing, self.log
        )

    def needed(self, masks: Bools) -> Bools:
        """(sets, columns): those that must be measured for a model on each of these sets of columns."""
        for step in reversed(self.preprocessing):
            masks = step.needed(masks)
        return masks


@dataclass(frozen=True, eq=False)
class Score:
    """Cross-validate candidates on `rows`. With `fold_mean`, the loss is the folds' mean and not pooled."""

    rows: TrainingRows
    candidates: Candidates
    split: Split
    metric: str
    seed: int
    fold_mean: bool = False
    by_evidence: bool = False
    """In place of folds and the metric, the family's evidence: the loss is exp(-2 g / rows), where the log evidence
    is g above guessing's. That is about the model's squared error on new rows, as a share of guessing's.
    """


@dataclass(frozen=True, eq=False)
class Scores:
    loss: Floats
    """(candidates,): the metric, negated if higher is better; infinite where a fit failed."""
    fold_loss: Floats
    """(candidates, folds): each fold's own loss or, for a pooled metric that counts by class, its pseudo-value."""
    complexity: Floats
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Fit:
    """Fit candidates on `rows` and predict the rows that those hold out (all rows, if they hold out none)."""

    rows: TrainingRows
    candidates: Candidates
    seed: int
    calibration: Split | None = None
    """Inner folds on which to calibrate probabilities, or the way back from a logarithm."""
    fold: tuple[Split, int] | None = None
    """Fit to this inner fold's training rows only, with that fold's seed."""
    with_importance: bool = False
    with_models: bool = False
    with_predictions: bool = True
    metrics: tuple[str, ...] = ()
    """For a mixture, in which to give the losses of its own held-out rows."""
    simplest: bool = False
    """Whether a mixture gives way to a member that has a formula and is as good."""


@dataclass(frozen=True, eq=False)
class Fits:
    predictions: Floats
    """(candidates, rows, outputs), in the target's units; no rows if none were asked for.

    A failed fit gives NaN, or raises if more was asked for.
    """
    importance: Floats
    """(candidates, columns) if asked for; 0 for a column that is not in the candidate."""
    models: tuple[FittedModel, ...]
    losses: tuple[Floats, ...] = ()
    """With `metrics`, each candidate's; infinite where a fit failed."""
    learnt: tuple[Candidates, ...] = ()
    """With `metrics`, each candidate as it was fitted, with the family and the settings that were learnt."""


RankMethod = Literal["variance", "chi2", "correlation", "lasso", "interaction"]


@dataclass(frozen=True, eq=False)
class Rank:
    """Give each column in `mask` a merit on `rows`."""

    rows: TrainingRows
    method: RankMethod
    mask: Bools
    log: bool = False
    """As in `Candidates`."""


@dataclass(frozen=True, eq=False)
class Ranking:
    merit: Floats
    """(columns,): higher is better; minus infinity outside the mask."""


Request = Score | Fit | Rank
Answer = Scores | Fits | Ranking
Joined = TypeVar("Joined", bound=Answer)


def size_of(request: Request) -> int:
    """Into how many parts a request can be split."""
    return 1 if isinstance(request, Rank) else len(request.candidates.masks)


def part_of(request: Request, start: int, stop: int) -> Request:
    if isinstance(request, Rank) or stop - start == size_of(request):
        return request
    return replace(request, candidates=request.candidates[start:stop])


def join(parts: Sequence[Joined]) -> Joined:
    """The answer to a request, from the answers to its parts in order."""
    if len(parts) == 1:
        return parts[0]
    joined: dict[str, Any] = {}
    for field in fields(parts[0]):
        values = [getattr(part, field.name) for part in parts]
        if isinstance(values[0], str):
            joined[field.name] = next(filter(None, values), "")
        else:
            joined[field.name] = sum(values, ()) if isinstance(values[0], tuple) else np.concatenate(values)
    return replace(parts[0], **joined)
