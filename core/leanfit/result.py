"""What a job found, as plain data: the content of `result.json`. Scores are in the job's metric."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    WithJsonSchema,
    computed_field,
    model_validator,
)

from leanfit.spec.job import JobSpec, MetricName, TaskName
from leanfit.spec.messages import Message, Part, parts_of

Verdict = Literal["useful", "unclear", "no-signal"]
Label = str | bool | int | float


def _dump(text: str, info: SerializationInfo) -> Any:
    return info.context(text) if info.context else str(text)


Text = Annotated[str, PlainValidator(Message.of), PlainSerializer(_dump), WithJsonSchema({"type": "string"})]
"""A field of a record that keeps a message's parts. It is dumped as plain text, or by the function in the dump's
`context`: `parts_of` stores it whole."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Estimate(Record):
    """A metric on new data, with a 95% interval."""

    value: float
    low: float
    high: float
    method: str


class ModelDescription(Record):
    family: str
    params: dict[str, JsonValue]
    keeps_rows: bool = False
    """Whether the saved model holds training rows, as kernel and neighbour models do."""
    log: bool = False
    """Whether it is fitted to the target's logarithm."""


class Baselines(Record):
    """Guessing, the model on every column, and that on the columns of `keep` alone, on the same outer folds."""

    constant: Estimate | None = None
    all_features: Estimate | None = None
    constant_scores: dict[str, float] = {}
    """Guessing, in the other metrics that the summary quotes."""
    kept: Estimate | None = None


class AddedValue(Record):
    """What the other chosen `columns` add to those of `keep`. A `gain` above 0 is better, whatever the metric."""

    columns: list[str]
    gain: Estimate
    shown: bool


class Threshold(Record):
    """A row is called positive if its probability is above `value`, which was set so that `rate` reaches `level`."""

    value: float
    rate: Literal["sensitivity", "specificity"]
    level: float
    cases: int
    """The independent rows or groups that set it: positive ones for sensitivity, and the others for specificity."""
    cases_needed: int
    """With fewer, the level is not promised."""


class CalibrationLine(Record):
    """Outcomes against predictions, on the scale of log odds if those are chances. Ideally 1 and 0."""

    slope: Estimate | None
    intercept: Estimate
    """With the slope held at 1."""


class DecisionCurve(Record):
    """The net benefit of acting on the rows whose chance is above each threshold, and of acting on all rows."""

    thresholds: list[float]
    model: list[float]
    everyone: list[float]


class ColumnByOutcome(Record):
    """Each list has an entry an outcome. A number or date has `quartiles`; a category, the rows of its `levels`."""

    name: str
    kind: Literal["number", "category", "date"]
    quartiles: list[tuple[float, float, float] | None] = []
    levels: dict[str, list[int]] = {}
    missing: list[int]


class RowsByOutcome(Record):
    outcomes: list[str]
    rows: list[int]
    columns: list[ColumnByOutcome]


class Appraisal(Record):
    """What a paper reports besides the scores. Each part is None where it does not apply."""

    calibration: CalibrationLine | None = None
    decision_curve: DecisionCurve | None = None
    by_outcome: RowsByOutcome | None = None


class Ratio(Record):
    """The odds or hazard with a column at `value`, over that with it at `reference`, the other columns being equal."""

    column: str
    kind: Literal["number", "category", "date"]
    value: Label
    reference: Label
    ratio: float
    per: Literal["step", "doubling"] | None = None
    """Where one ratio holds all along a number: `each` is then for a rise by `step`, or for twice the value."""
    step: float | None = None
    each: float | None = None
    within: tuple[float, float] | None = None
    """The training values' range, short of any wild ones that the model does not follow."""


class Scope(Record):
    """What the estimate is for. `on` and `other_on` are phrases that follow the word "on", such as `later rows`."""

    on: str
    recent_guess: bool = False
    """Whether `baselines.constant` follows the last rows before each fold, as that beat the average of them all."""
    other: Estimate | None = None
    """Where related rows were found and not named: the less cautious reading."""
    other_on: str | None = None


class FrontPoint(Record):
    """The best model of one size. With `low` and `high` the score is honest; without, it is a search score."""

    size: int
    features: list[str]
    score: float
    low: float | None = None
    high: float | None = None
    cost: float | None = None
    family: str


class Stability(Record):
    """How alike the outer folds' choices were. `frequency` lists the columns chosen at least once."""

    index: float | None
    frequency: dict[str, float]


class Generation(Record):
    """One step of a search: its leader's score, size and own complexity, and the population's mean score."""

    best: float
    mean: float
    size: int
    complexity: float


class Run(Record):
    """One repeat of the search on all rows. `whole_table_score` includes the rows that it was fitted to."""

    features: list[str]
    search_score: float
    whole_table_score: float
    history: list[Generation]
    history_metric: MetricName
    """The job's metric, unless the strategy searches on a smoother one."""


class RunStatistics(Record):
    """The repeats' search scores, and how many repeats chose each size."""

    mean: float
    median: float
    deviation: float
    sizes: dict[int, int]


class StandIn(Record):
    """A column that could replace a chosen one, and how much worse the score is if it does, where that was tried."""

    name: str
    correlation: float
    loss_rise: float | None


class Effect(Record):
    """The mean prediction as one column varies: a curve for the target, or one for each class by its label."""

    values: list[Label]
    curves: dict[str, list[float]]


class ChosenColumn(Record):
    """`importance` is how much worse the cross-validated score is when the model is refitted without the column."""

    name: str
    frequency: float | None
    importance: float | None
    stand_ins: list[StandIn]
    effect: Effect


class Components(Record):
    """Principal components joined to the chosen columns, and whether they suit the table."""

    count: int
    explained_variance: list[float]
    kmo: float | None
    bartlett_chi2: float | None
    bartlett_p: float | None


class Term(Record):
    """Of a polynomial model. Its `coefficient` is in the table's units; `coded`, with each number run from -1 to 1."""

    name: str
    columns: list[str]
    coefficient: float
    coded: float
    aliases: list[str]
    """Other terms that the rows cannot tell from it."""


class Spectrum(Record):
    """Columns from `first` to `last`; the runs of them that the model uses; and what it first does to those."""

    first: str
    last: str
    wavelengths: int
    bands: list[list[str]]
    steps: list[str]


class Provenance(Record):
    table_hash: str
    versions: dict[str, str]


class Individual(Record):
    """A member of a final population; `search_score` is in its run's `history_metric`, or None if its fit failed."""

    repeat: int
    rank: int
    features: list[str]
    params: dict[str, JsonValue]
    search_score: float | None


class Result(Record):
    """`warnings` are to be read before the answer is trusted; they are repeated at the head of `notes`."""

    format: Literal[1] = 1
    task: TaskName
    target: str
    metric: MetricName
    spec: JobSpec
    rows: int
    usable_columns: int
    classes: list[Label]
    positive: Label | None
    events: int | None = None
    """Of times to an event, how many ended in it."""
    features: list[str]
    kept: list[str] = []
    """Those of `features` that the spec insisted on."""
    cost: float | None
    model: ModelDescription
    estimate: Estimate | None
    scope: Scope | None = None
    """None without an estimate, and in results of 0.1.0."""
    scores: dict[str, Estimate]
    fold_scores: dict[str, list[list[float]]] = {}
    """Each outer fold's part in each of `scores`, by repetition and then by fold. Comparisons pair these."""
    verdict: Verdict | None
    search_score: float
    baselines: Baselines
    added_value: AddedValue | None = None
    threshold: Threshold | None = None
    appraisal: Appraisal = Appraisal()
    ratios: list[Ratio] = []
    front: list[FrontPoint]
    stability: Stability | None
    columns: list[ChosenColumn]
    components: Components | None = None
    terms: list[Term] = []
    spectra: list[Spectrum] = []
    runs: list[Run]
    run_statistics: RunStatistics
    evaluations: int
    failures: int
    seconds: float
    warnings: list[Text]
    notes: list[Text]
    provenance: Provenance

    @property
    def on_log_scale(self) -> bool:
        """A stored result may say so in its spec alone."""
        return self.model.log or self.spec.transform == "log"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def note_parts(self) -> list[tuple[Part, ...]]:
        """Each note as text and remedies, from which any interface can word it."""
        return [parts_of(note) for note in self.notes]

    @model_validator(mode="before")
    @classmethod
    def _with_parts(cls, keys: Any) -> Any:
        return with_parts(keys)


def with_parts(keys: Any) -> Any:
    """A stored result's keys, with its notes and warnings taken from `note_parts`."""
    match keys:
        case {"note_parts": list(notes), "warnings": list(warnings)}:
            return keys | {"notes": notes, "warnings": notes[: len(warnings)]}
    return keys
