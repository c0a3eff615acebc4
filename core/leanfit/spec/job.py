"""The spec of a job. Flags, the REST body, the web form and keyword arguments all become one."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from leanfit.errors import InputError, unknown
from leanfit.spec.preprocess import SPECTRAL, Steps
from leanfit.spec.reading import Entries, ReadOptions
from leanfit.spec.registry import FAMILIES, METRICS, STRATEGIES
from leanfit.spec.schemes import Split
from leanfit.spec.targets import TargetKey, dotted
from leanfit.spec.validation import validated

TaskName = Literal["regression", "classification", "survival"]
SCORER = "scorer:"
"""What the name of a scikit-learn scorer starts with."""
OWN_MARK = "#"
"""It is in the name of a scorer that exists only in the process that was given it."""


def _metric_name(name: str) -> str:
    if name not in METRICS and not name.startswith(SCORER):
        raise unknown("metric", name, METRICS, "metric")
    return name


MetricName = Annotated[str, AfterValidator(_metric_name), Field(examples=list(METRICS))]
NONE = "none"
MOST_REPEATS = 100
MOST_POPULATION = 2000
MOST_GENERATIONS = 5000


class JobSpec(ReadOptions):
    """What to predict and how. A key left as None is filled in from the table and the strategy."""

    target: TargetKey = Field(description="The column to predict, or several: depth,quality.")
    task: TaskName | None = Field(None, description="regression, classification or survival; usually guessed.")
    event: str | None = Field(None, description="The column that says whether the target's time ended in the event.")
    horizon: float | None = Field(None, gt=0, description="The time by which to give the chance of the event.")
    transform: Literal["none", "log"] = Field("none", description="Fit a regression target as it is, or its log.")
    preprocess: Steps = Field(
        (), description="Found by default; none, or steps in order: log, snv, derivative, second-derivative."
    )
    strategy: str = Field("auto", description=f"How to search: {', '.join(STRATEGIES)}.")
    model: str | None = Field(
        None, description=f"The model family: {', '.join(FAMILIES)}. Or an estimator's class, such as sklearn.svm.SVR."
    )
    search: dict[str, JsonValue] = Field({}, description="The strategy's settings, such as population.")
    params: dict[str, JsonValue] = Field({}, description="The model's settings, such as hidden.")
    cv: str | None = Field(None, description="Folds inside the search: 10-fold, 5x2, loo.")
    outer: str | None = Field(None, description="Folds for the honest estimate: 5-fold, 3x5, loo, none.")
    metric: MetricName | None = Field(None, description=f"What to optimise and report: {', '.join(METRICS)}.")
    positive: str | None = Field(None, description="The class that counts as positive, or the event; usually guessed.")
    sensitivity: float | None = Field(None, description="The share of positive rows that must be found, such as 0.9.")
    specificity: float | None = Field(None, description="The share of the other rows that must be called rightly.")
    size: int | None = Field(None, ge=1, description="Choose exactly this many columns.")
    max_size: int | None = Field(None, ge=1, description="Choose at most this many columns.")
    repeats: int = Field(1, ge=1, le=MOST_REPEATS, description="Run the search this many times.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same result.")
    drop: Entries = Field((), description="Columns never to use; a..b is a range.")
    keep: Entries = Field((), description="Columns always to use.")
    together: tuple[tuple[str, ...], ...] = Field((), description="Sets of columns chosen all or none.")
    groups: str | None = Field(None, description="The column of batch or subject; none to ignore one.")
    time: str | None = Field(None, description="The column of order in time; none to ignore one.")
    weights: str | None = Field(None, description="The column of row weights.")
    costs: dict[str, Annotated[float, Field(ge=0)]] = Field(
        {}, description="The cost of measuring each column; 1 where none is given."
    )
    budget: float | None = Field(None, ge=0, description="The most that the chosen columns may cost.")
    per_target: dict[str, JsonValue] = Field({}, description="Keys for one of the targets, such as quality.metric.")
    time_limit: float | None = Field(None, gt=0, description="Seconds after which the best so far is returned.")

    @field_validator("together", mode="before")
    @classmethod
    def _one_set_or_many(cls, value: Any) -> Any:
        """A flat list of plain names is one set; an entry with commas or a range is a set of its own."""
        entries = [value] if isinstance(value, str) else value
        if not isinstance(entries, list | tuple) or not entries:
            return value
        if all(isinstance(entry, str) and "," not in entry and ".." not in entry for entry in entries):
            return (entries,)
        return [(entry,) if isinstance(entry, str) else entry for entry in entries]

    @field_validator("per_target", mode="before")
    @classmethod
    def _dotted(cls, value: Any) -> Any:
        return dotted(value)

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, value: Any) -> Any:
        return None if value is None else str(value)

    @field_validator("sensitivity", "specificity", mode="wrap")
    @classmethod
    def _share(cls, value: Any, as_number: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        percent = isinstance(value, str) and value.strip().endswith("%")
        share = round(as_number(value.strip()[:-1].strip()) / 100, 12) if percent else as_number(value)
        if share is not None and not 0 < share < 1:
            key = str(info.field_name)
            raise InputError(f'"{key}" must be above 0 and below 1, such as 0.9 or 90%, and not {value}.', key)
        return share

    @field_validator("cv", "outer")
    @classmethod
    def _scheme(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value is None:
            return None
        scheme = value.strip().lower()
        return scheme if scheme == NONE and info.field_name == "outer" else str(Split.parse(scheme))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.strategy not in STRATEGIES:
            raise unknown("strategy", self.strategy, STRATEGIES, "strategy")
        if self.size and self.max_size and self.size > self.max_size:
            raise InputError(f'"size" {self.size} is more than "max_size" {self.max_size}; give one of them.', "size")
        if self.sensitivity and self.specificity:
            raise InputError(
                'One threshold cannot be set for both "sensitivity" and "specificity". Give the one that must be '
                "reached; the other is then measured.",
                "specificity",
            )
        return self

    @property
    def required(self) -> tuple[Literal["sensitivity", "specificity"], float] | None:
        """The rate that a two-class decision must reach, and its level."""
        if self.sensitivity:
            return "sensitivity", self.sensitivity
        return ("specificity", self.specificity) if self.specificity else None

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    @property
    def spectral_steps(self) -> tuple[str, ...]:
        return tuple(name for name in self.preprocess if name in SPECTRAL)

    def may_try(self, step: str) -> bool:
        """Whether `preprocess` names the step, or leaves the steps to be found."""
        return not self.preprocess or step in self.preprocess

    def filled(self, **defaults: Any) -> Self:
        """A copy in which each of these keys that is still None has the given value."""
        return self.model_copy(update={key: value for key, value in defaults.items() if getattr(self, key) is None})


def parse_spec(keys: Mapping[str, Any]) -> JobSpec:
    """The spec with these keys, or an InputError that names the key at fault."""
    return validated(JobSpec, keys)
