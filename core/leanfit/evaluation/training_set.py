"""A set of training rows made ready for the families: coded once, and shared by its inner folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data import tails
from leanfit.data.coding import Coding, learn_coding
from leanfit.data.folds import Folds, TrainingRows, locate, make_folds
from leanfit.data.preprocessing.base import FittedStep, PreprocessingStep
from leanfit.data.preprocessing.spectral import SpectralSteps
from leanfit.data.problem import Problem
from leanfit.data.spectra import kept_whole
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Candidates
from leanfit.evaluation.width import BLOCK_CELLS, is_wide
from leanfit.models.family import Batch, Family, Sample
from leanfit.models.raw import RawSample
from leanfit.spec.schemes import Split
from leanfit.tasks.base import Task
from leanfit.tasks.calibration import TargetCoding
from leanfit.tasks.held_out import HeldOutTargets

CEILING = 3.0
"""A logarithm that the user did not ask for must not blow up: predictions stop at so many times the largest row."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Where categories make far more inputs than the table has cells, inputs are coded only as they are needed."""

    task: Task
    train: Ints
    test: Ints
    coding: Coding
    target: TargetCoding
    preprocessing: tuple[FittedStep, ...]
    sample: Sample
    """It has no inputs if it is compact."""
    cells: Callable[[Ints], Floats] | None = None
    """If it is compact, it gives some columns (columns, rows) from the problem's own table."""
    stand_in: "TrainingSet | None" = None
    """The same rows with the target of `Task.stand_in`."""

    def serving(self, family: Family) -> "TrainingSet":
        return self.stand_in if self.stand_in and self.task.name not in family.tasks else self

    @property
    def source(self) -> Ints:
        """The column that each input comes from."""
        return self.coding.source

    @property
    def compact(self) -> bool:
        return self.cells is not None

    def coded(self, inputs: Bools) -> Floats:
        """(inputs, rows): a copy of those in the mask, which has an entry for each input of the coding."""
        if self.cells is None:
            return self.sample.x.take(np.flatnonzero(inputs), axis=0)
        x, filled = np.empty((np.count_nonzero(inputs), len(self.train))), 0
        for block in self.blocks(inputs):
            columns = np.bincount(self.coding.source[block], minlength=self.coding.source[-1] + 1) > 0
            part = self.coding.select(columns).apply(self.cells(np.flatnonzero(columns)))
            part = part[block[columns[self.coding.source]]]
            x[filled : filled + len(part)], filled = part, filled + len(part)
        return x

    def blocks(self, inputs: Bools) -> Iterator[Bools]:
        """The mask in consecutive parts, each of which is small enough to be coded at once."""
        if not self.compact:
            yield inputs
            return
        source = self.coding.source
        widths = np.bincount(source) * (np.bincount(source, inputs) > 0)
        places = ((widths.cumsum() - widths) * len(self.train) // BLOCK_CELLS)[source]
        for place in np.unique(places[inputs]):
            yield inputs & (places == place)

    def alone(self, batch: Batch) -> Sample:
        """The sample with only the inputs of a batch of one."""
        if not self.compact:
            return self.sample._replace(x=self.sample.x.take(batch.inputs, axis=0))
        return self.sample._replace(x=self.coded(np.bincount(batch.inputs, minlength=len(self.coding.source)) > 0))

    def treated(self, batch: Batch, steps: tuple[PreprocessingStep, ...]) -> tuple[Sample, tuple[FittedStep, ...]]:
        """`alone`, after the steps that are learnt on a candidate's own inputs; and those steps."""
        sample, fitted = self.alone(batch), list[FittedStep]()
        for step in steps:
            coding = self.coding.of_inputs(batch.inputs[batch.inputs < len(self.coding.source)])
            learnt, outputs = step.fit_and_apply(sample.x, coding)
            fitted.append(learnt)
            sample = sample._replace(x=outputs)
        return sample, tuple(fitted)

    def batch(self, candidates: Candidates) -> Batch:
        masks, family = candidates.masks, candidates.family
        added = 0 if self.compact else len(self.sample.x) - len(self.coding.source)  # by preprocessing
        sizes = masks.sum(axis=1) + added
        if len(self.coding.source) > masks.shape[1]:
            masks = masks[:, self.coding.source]
        if added:
            masks = np.pad(masks, ((0, 0), (0, added)), constant_values=True)
        owner, inputs = np.divmod(masks.ravel().nonzero()[0], masks.shape[1])
        settings = family.resolve(np.array(candidates.settings, order="C"), sizes, self.sample.classes)
        return Batch(owner.searchsorted(np.arange(len(masks) + 1)), inputs, settings)


@dataclass(frozen=True, eq=False)
class RawTrainingSet(TrainingSet):
    """Each column is one input. `coding` only describes the rows, for the warnings about new ones."""

    @property
    def source(self) -> Ints:
        return np.arange(len(self.sample.x))

    def alone(self, batch: Batch) -> Sample:
        return self.sample.part(batch.inputs, np.arange(len(self.train)))

    def batch(self, candidates: Candidates) -> Batch:
        owner, columns = candidates.masks.nonzero()
        return Batch(owner.searchsorted(np.arange(len(candidates) + 1)), columns, candidates.settings)


def training_set_of(
    problem: Problem, rows: TrainingRows, steps: tuple[PreprocessingStep, ...] = (), log: bool = False
) -> TrainingSet:
    if rows.most and rows.most >= len(problem.y):  # the same rows under another recipe
        rows = rows.at_most(None)
    steps = tuple(step for step in steps if not step.of_chosen)
    return CACHE.get(problem.digest, (rows, steps, log), lambda: _training_set(problem, rows, steps, log))


def training_set_for(problem: Problem, rows: TrainingRows, candidates: Candidates) -> TrainingSet:
    training = training_set_of(problem, rows, candidates.preprocessing, candidates.log).serving(candidates.family)
    return _in_own_units(problem, rows, training, candidates) if candidates.family.foreign else training


def _in_own_units(problem: Problem, rows: TrainingRows, training: TrainingSet, candidates: Candidates) -> TrainingSet:
    """A logarithm that the job asks for is still taken. leanfit's own preprocessing needs coded inputs."""
    target = replace(training.target, mean=0.0, scale=1.0)
    sample = training.sample._replace(y=target.apply(problem.y[training.train]))
    if not candidates.family.wants_raw or candidates.preprocessing or problem.spectral_steps:
        return replace(training, target=target, sample=sample)
    x = CACHE.get(problem.digest, (rows, "raw"), lambda: problem.x.take(training.train, axis=1))
    raw = RawSample.of(sample._replace(x=x), problem.headings, problem.headings)
    parts: dict[str, Any] = {field.name: getattr(training, field.name) for field in fields(training)}
    return replace(RawTrainingSet(**parts), target=target, sample=raw, cells=None)


def rows_of(problem: Problem, rows: TrainingRows) -> Ints:
    """The positions of the training rows."""
    return _locate(problem, rows)[0]


def own_steps(problem: Problem, candidates: Candidates) -> tuple[PreprocessingStep, ...]:
    """The steps for `TrainingSet.treated`: those that the job names for every model, or else the candidates'."""
    if problem.spectral_steps:
        return (SpectralSteps(problem.spectra, problem.spectral_steps),)
    return tuple(step for step in candidates.preprocessing if step.of_chosen)


def _locate(problem: Problem, rows: TrainingRows) -> tuple[Ints, Ints]:
    return locate(problem, rows, lambda above, split: folds_of(problem, above, split)[0])


def _training_set(problem: Problem, rows: TrainingRows, steps: tuple[PreprocessingStep, ...], log: bool) -> TrainingSet:
    train, test = _locate(problem, rows)
    x, y, weights = problem.x.take(train, axis=1), problem.y[train], problem.weights[train]
    coding = learn_coding(x, problem.categorical)
    stand_in = problem.task.stand_in(y)
    task, values = stand_in or (problem.task, y)
    target = task.learn_coding(values, problem.log or log)
    target = replace(target, most=CEILING * float(values.max())) if log else target
    if problem.shape_tails:
        coding, x = tails.RULES[problem.task.tails](coding, x, target.apply(values))
    if problem.spectra:
        coding = kept_whole(problem.spectra, coding, x, problem.x.take(train, axis=1))
    compact = not steps and is_wide(len(coding.source), *x.shape)
    inputs, fitted = np.empty((0, len(train))) if compact else coding.apply(x), list[FittedStep]()
    for step in steps:
        learnt, inputs = step.fit_and_apply(inputs, coding)
        fitted.append(learnt)
    sample = Sample(inputs, target.apply(values), weights / weights.mean(), task.classes)
    cells = (lambda columns: problem.x[columns].take(train, axis=1)) if compact else None
    plain = TrainingSet(task, train, test, coding, target, tuple(fitted), sample, cells)
    if not stand_in:
        return plain
    sample = sample._replace(y=problem.task.for_families(y), classes=problem.task.classes)
    return replace(plain, task=problem.task, target=TargetCoding(), sample=sample, stand_in=plain)


def folds_of(problem: Problem, rows: TrainingRows, split: Split) -> tuple[Folds, HeldOutTargets]:
    """The folds within `rows`, and what their held-out rows really are."""

    def make() -> tuple[Folds, HeldOutTargets]:
        train = _locate(problem, rows)[0]
        folds = make_folds(problem, train, split)
        slots, class_weights = train[folds.test_rows], None
        if problem.rebalance:
            y, weights, sides = problem.y[train], problem.weights[train], map(folds.train, range(folds.total))
            class_weights = np.array([problem.class_weights(y[at], weights[at]) for at in sides])
        y, weights = problem.y[slots], problem.weights[slots]
        return folds, HeldOutTargets(problem.task, y, weights, folds.test_starts, len(folds.block_of), class_weights)

    return CACHE.get(problem.digest, (rows, split), make)
