"""What a model family is. Each is an entry point in the group `leanfit.families`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.errors import InputError
from leanfit.models.rules import Branch, Leaf
from leanfit.models.settings import Setting, encode_settings, grid_factors
from leanfit.spec.job import TaskName
from leanfit.spec.registry import FAMILIES
from leanfit.stopping import check


class Sample(NamedTuple):
    """Coded rows with no missing cell. A class may be absent from them, and an input may be constant."""

    x: Floats
    """(inputs, rows), C order, standardised."""
    y: Floats
    """(rows,): the standardised target, or class codes."""
    weights: Floats
    """(rows,): above zero, with a mean of about 1."""
    classes: int
    """0 for regression."""

    def part(self, inputs: Ints, rows: Ints) -> "Sample":
        return Sample(self.x[inputs].take(rows, axis=1), self.y[rows], self.weights[rows], self.classes)


class Batch(NamedTuple):
    """Candidates as kernels take them: candidate `c` uses `inputs[starts[c]:starts[c + 1]]`, ascending."""

    starts: Ints
    inputs: Ints
    settings: Floats
    """(candidates, settings), with no NaN."""

    @classmethod
    def of_one(cls, inputs: int, settings: Floats) -> "Batch":
        """One candidate, with every input."""
        return cls(np.array([0, inputs]), np.arange(inputs), np.array([settings]))


class Variance(NamedTuple):
    """How far a new measurement may lie from its prediction, in squared units of the standardised target."""

    model: Floats
    """(rows,): the doubt about the prediction itself, which more rows would remove."""
    noise: float
    """The scatter of a measurement whose weight is 1."""


def one_fold(rows: int) -> Folds:
    """It trains on every row and tests none, so that a kernel which cross-validates can also fit."""
    return Folds(np.ones((1, rows), np.int64), 1, False, np.empty(0, np.int64), np.zeros(2, np.int64))


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """What a batch is scored on. Fold `f` is fitted with `seed + f`; `prepared` comes from `Family.prepare`."""

    sample: Sample
    folds: Folds
    seed: int
    prepared: Any = None


@dataclass(frozen=True, eq=False)
class CrossPredictions:
    predictions: Floats
    """(candidates, slots, outputs), in the order of `Folds.test_rows`; NaN where a fit failed."""
    complexity: Floats
    """(candidates,): the family's own measure, as a mean over the folds."""
    failure: str = ""
    """The cause of a failed fit, where it is known."""


class Family(ABC):
    """Fits, predicts and cross-validates one kind of model.

    A prediction is (rows, outputs): one output for regression, or a probability for each class, the highest
    being the predicted class. Every method is pure and thread-safe, and a candidate's predictions do not
    depend, by a single bit, on the other candidates in its batch.
    """

    name: str
    settings: tuple[Setting, ...] = ()
    tasks: tuple[TaskName, ...] = ("regression", "classification")
    keeps_rows = False
    """Whether the fitted arrays hold training rows."""
    calibrated = False
    """Whether its probabilities are fit to ship as they are. If not, they are calibrated on inner folds."""
    ranks_inputs = False
    """Whether it has an `importance`."""
    tuning_rows = 300
    """A grid search compares its settings on at most so many rows."""
    foreign = False
    """Whether it wraps an object of the user's, which gets the target in its own units and may ignore a stop."""
    recipe: str | None = None
    """The JSON from which a foreign family is made again in another process; None if it cannot be."""
    packages: tuple[str, ...] = ()
    """Those that a foreign family's estimators come from."""
    wants_raw = False
    """Whether a foreign family codes the columns itself, and so is fitted to a `RawSample`."""
    most_rows: int | None = None
    """The most rows that it can be fitted to in reasonable time and memory."""

    def validate(self, settings: Floats, weights: Floats) -> None:
        """Raise an InputError, before any work, if it can never be fitted with these settings and row weights."""
        return

    def model_bytes(self, settings: Floats, rows: int, outputs: int) -> int:
        """About how large a fitted model is, if its settings can make it far larger than the table."""
        return 0

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        """`settings` (candidates, settings) with a value for each NaN, given each candidate's number of columns."""
        return settings

    @abstractmethod
    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        """The model of all of the sample's inputs, as named numeric arrays. Other fits read the same sample."""

    @abstractmethod
    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        """(inputs, rows) -> (rows, outputs)."""

    def takes_raw(self, arrays: Arrays) -> bool:
        """Whether this fit predicts from raw (columns, rows), in place of coded inputs."""
        return False

    def named_columns(self) -> tuple[list[str], bool]:
        """The table's columns that it names, and whether it uses no other."""
        return [], False

    def variance(self, arrays: Arrays, x: Floats) -> Variance | None:
        """For a quantity, at (inputs, rows); None if this fit cannot tell. Held-out rows correct its overall size."""
        return None

    def evidence(self, x: Floats, targets: Floats, weights: Floats, settings: Floats) -> float:
        """The log marginal likelihood of standardised `targets` (outputs, rows), for a family that has one."""
        raise NotImplementedError

    def describe(self, params: dict[str, JsonValue]) -> str:
        """What follows "The model is" in a summary."""
        return with_settings(self.name, params)

    def complexity(self, arrays: Arrays) -> float:
        return 0.0

    def importance(self, arrays: Arrays) -> Floats | None:
        """(inputs,): how much the model leans on each input; None if this fit cannot tell."""
        return None

    def linear(self, arrays: Arrays) -> tuple[Floats, Floats] | None:
        """Coefficients (inputs, outputs) and an intercept, if the model is those alone. Classes then take a softmax."""
        return None

    def rules(self, arrays: Arrays) -> tuple[Branch | Leaf, ...] | None:
        """A tree for each output, if the model is nested conditions with linear leaves."""
        return None

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        """Whether arrays from a file are safe to hand to `predict`, which may index with them unchecked."""
        return True

    def prepare(self, sample: Sample, folds: Folds) -> Any:
        """What candidates on these folds can share, as an array or a tuple of them. It is cached."""
        return None

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        """Each candidate's held-out predictions. Families override this with a kernel that gives the same.

        Where a fit draws at random, the folds may share one draw, if no fold learns from its held-out rows by that.
        """
        sample, folds = cv.sample, cv.folds
        predictions = np.full((len(batch.settings), len(folds.test_rows), max(sample.classes, 1)), np.nan)
        complexity, failure = np.zeros(len(batch.settings)), ""
        for candidate, settings in enumerate(batch.settings):
            inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
            try:
                for fold in range(folds.total):
                    arrays = self.fit(sample.part(inputs, folds.train(fold)), settings, cv.seed + fold)
                    check()
                    slots = slice(folds.test_starts[fold], folds.test_starts[fold + 1])
                    predictions[candidate, slots] = self.predict(arrays, sample.x[np.ix_(inputs, folds.test(fold))])
                    complexity[candidate] += self.complexity(arrays) / folds.total
            except Exception as error:  # a library may raise anything; the candidate ranks last
                failure = failure or f"{type(error).__name__}: {error}"
        return CrossPredictions(predictions, complexity, failure)


class Learnt(NamedTuple):
    """A fit, and the settings with which `fit` would give it again without having to learn them."""

    family: Family
    settings: Floats
    arrays: Arrays
    held_out: Floats | None
    """(rows, outputs): each row's prediction from other rows, or NaN if it was not tested."""


class Mixture(Family):
    """A weighted mean of other families, which it tunes and weighs itself on held-out rows."""

    @abstractmethod
    def learn(
        self, sample: Sample, settings: Floats, seed: int, units: Ints | None, *, tested: bool, simplest: bool
    ) -> Learnt:
        """Rows that share one of the `units` are held out together. With `tested`, `held_out` is wanted.

        With `simplest`, a member that has a formula and is as good takes the mixture's place.
        """


def settings_grid(family: Family, params: dict[str, JsonValue], columns: int, classes: int) -> Floats:
    """(points, settings): the family's grid around its defaults, with `params` held fixed."""
    given = encode_settings(family.settings, params)[None]
    return family.resolve(given, np.array([columns]), classes) * grid_factors(family.settings, frozenset(params))


def with_settings(model: str, params: dict[str, JsonValue]) -> str:
    """The model's name, and those of its settings that are a number or a word."""
    given = [(name, value) for name, value in params.items() if isinstance(value, str | int | float)]
    settings = ", ".join(f"{name} {value:{'.3g' if isinstance(value, float) else ''}}" for name, value in given)
    return f"{model} ({settings})" if settings else model


def load_family(name: str) -> Family:
    family = FAMILIES.load(name, Family)  # type: ignore[type-abstract]
    if family.name != name:  # workers and model files know it by that alone
        raise InputError(f'The model "{name}" calls itself "{family.name}". Its package must use one name.', "model")
    return family
