"""What a model knows of its table: the names, labels and ranges that turn a new file into its numbers."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from leanfit.data.fences import fences
from leanfit.prediction.combinations import (
    CHUNK_CELLS,
    LEAST_ROWS,
    Combinations,
    Subspace,
    learn_combinations,
    learn_region,
)
from leanfit.prediction.doubt import interval_of
from leanfit.prediction.seen import Seen
from leanfit.prediction.trials import Trials, remember_trials
from leanfit.prediction.whole_spectrum import WholeSpectrum, whole_spectra
from leanfit.result import Label, Record, Threshold
from leanfit.spec.job import NONE, TaskName
from leanfit.spec.reading import ReadOptions
from leanfit.study.finished import FinishedJob
from leanfit.table import Column, Notation
from leanfit.tasks.intervals import Interval
from leanfit.tasks.timing import Timing


class NeededColumn(Record):
    """A category has `levels`, in the order of their codes. The others have their range, without wild values."""

    name: str
    kind: Literal["number", "category", "date"]
    levels: tuple[Label, ...] = ()
    low: float | None = None
    high: float | None = None
    notation: Notation = Notation()

    @classmethod
    def of_each(cls, columns: Sequence[Column]) -> Iterator["NeededColumn"]:
        """The columns are of one table."""
        step = CHUNK_CELLS // len(columns[0].values) + 1 if columns else 1
        for own in (columns[first : first + step] for first in range(0, len(columns), step)):
            yield from map(cls._of, own, *fences(np.array([column.values for column in own])))

    @classmethod
    def _of(cls, column: Column, floor: float, ceiling: float) -> "NeededColumn":
        if column.levels:
            return cls(name=column.name, kind="category", levels=column.levels, notation=column.notation)
        tame = column.values[(floor <= column.values) & (column.values <= ceiling)]
        low, high = tame.min(), tame.max()
        kind: Literal["date", "number"] = "date" if column.kind == "date" else "number"
        return cls(name=column.name, kind=kind, low=low, high=high, notation=column.notation)

    @property
    def template(self) -> Column:
        """What the reader takes as `like`."""
        span = np.array([] if self.levels else [self.low, self.high], np.float64)
        return Column(self.name, self.kind, span, self.levels, notation=self.notation)


class ModelMetadata(Record):
    task: TaskName | None = None
    target: str
    metric: str
    classes: tuple[Label, ...]
    """Empty for regression."""
    positive: int
    """The place in `classes` of the positive class, where there are two."""
    guess: tuple[float, ...]
    """The training rows' mean, or their share of each class."""
    columns: tuple[NeededColumn, ...]
    last_number: str | None
    """Where the table had no header, its last column but for a target: a table that lacks it may be shifted."""
    width: int | None = None
    """Where the table had no header, how many columns it had: a wider one may be shifted too."""
    groups: str | None
    weights: str | None
    reading: ReadOptions
    interval: Interval | None
    region: Combinations | Subspace | None = None
    """Where the training rows lie, in all the coded inputs."""
    combinations: Combinations | Subspace | None = None
    """The same in the numbers alone, if that differs."""
    spectra: tuple[WholeSpectrum, ...] = ()
    flags_blanks: bool = False
    """Whether a blank cell flags its row and widens its interval. A model of format 1 predicts as it always did."""
    threshold: Threshold | None = None
    """What the model's class weights stand for, where the job required a sensitivity or specificity."""
    units: PositiveInt | None = None
    """How many independent rows or groups it was fitted to."""
    timing: Timing | None = None
    trials: Trials | None = None
    seen: Seen | None = None

    @model_validator(mode="after")
    def _spectra_fit(self) -> Self:
        for each in self.spectra:
            sizes = {len(each.names), len(each.means), len(each.scales), *each.region.form().axes.shape[1:]}
            if (
                sizes != {len(each.region.centre)}
                or not each.used
                or not set(each.used) <= set(range(len(self.columns)))
            ):
                raise ValueError("a spectrum does not fit the columns")
        return self

    @property
    def rest_of_spectra(self) -> list[Column]:
        """Templates of the wavelengths that are checked if a table has them, though the model does not need them."""
        needed = {column.name for column in self.columns}
        return [
            Column(name, "number", np.empty(0), notation=self.columns[each.used[0]].notation)
            for each in self.spectra
            for name in each.names
            if name not in needed
        ]

    @property
    def regions(self) -> list[Combinations | Subspace]:
        """Outside any of these, a row is a new combination."""
        return [each for each in (self.region, self.combinations) if each and len(self.columns) > 1]


def metadata_of(finished: FinishedJob) -> ModelMetadata:
    dataset, spec, held_out = finished.dataset, finished.result.spec, finished.held_out
    problem = dataset.problem
    model, x = finished.model, problem.x[finished.model.columns]
    region, remoteness = None, np.zeros(len(problem.y))
    if len(x) and len(problem.y) >= LEAST_ROWS:
        region, distances = learn_region(model.coding, x, problem.units)
        remoteness = distances / region.typical
    return ModelMetadata(
        task=problem.task.name,
        target=spec.target,
        metric=finished.result.metric,
        classes=dataset.classes,
        positive=problem.task.positive,
        guess=problem.guess().tolist(),
        columns=tuple(NeededColumn.of_each([dataset.columns[column] for column in model.columns])),
        last_number=dataset.last_number,
        width=dataset.width,
        groups=None if spec.groups == NONE else spec.groups,
        weights=spec.weights,
        reading=spec.reading.for_new_rows(),
        interval=held_out and interval_of(model, problem, held_out, x, remoteness),
        region=region,
        combinations=learn_combinations(model.coding, x, problem.units),
        spectra=whole_spectra(dataset, model.columns),
        flags_blanks=True,
        trials=remember_trials(finished),
        seen=Seen.of([problem.y, *(dataset.columns[column].values for column in model.columns)]) if len(x) else None,
        threshold=finished.result.threshold,
        units=int(problem.units.max()) + 1,
        timing=dataset.event
        and Timing.learn(dataset.event, spec.horizon or 0, problem.y, problem.weights, model.predict(x).outputs[:, 0]),
    )
