"""What a task is: all that depends on the kind of target, so that no other package has to ask."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from numpy.typing import NDArray

from leanfit.arrays import Bools, Floats, Ints
from leanfit.result import Label, Result
from leanfit.spec.job import JobSpec, TaskName
from leanfit.table import Column
from leanfit.tasks.calibration import Calibration, TargetCoding
from leanfit.tasks.events import EventCoding
from leanfit.tasks.held_out import Forecasts, HeldOut, HeldOutTargets
from leanfit.tasks.intervals import Interval
from leanfit.tasks.prediction import Labels, Prediction, Sheet


@dataclass(frozen=True)
class Task(ABC):
    """`y` is (rows,), and a model's `outputs` are (..., rows, outputs). Workers get a task, so it holds no labels."""

    classes: int = 0
    """As families take it: 0 unless `y` holds class codes."""
    positive: int = 0
    """Of two classes, the code of the positive one."""

    name: ClassVar[TaskName]
    column_kind: ClassVar[Literal["number", "category"]]
    """How the target is read from a new table."""
    has_units: ClassVar[bool] = False
    """Whether a prediction is in the target's own units, and not a chance."""
    linear_family: ClassVar[str]
    nonlinear_family: ClassVar[str]
    guess_family: ClassVar[str] = "constant"
    mixture_family: ClassVar[str] = "blend"
    """The defaults from which a strategy takes its models."""
    usual_metric: ClassVar[str]
    """It is defined on any rows."""
    error_metric: ClassVar[str]
    """It is 0 for a perfect model, and judges the point prediction alone."""
    squared_metric: ClassVar[str]
    """The mean of `squared_errors`."""
    ranking_metrics: ClassVar[tuple[str, ...]] = ()
    """Those, with 0.5 for chance, by which a verdict may also find signal."""
    quoted_metrics: ClassVar[tuple[str, ...]] = ()
    """Those that a summary quotes beside guessing's figure, whichever is the job's."""
    column_price: ClassVar[float]
    """Loss times size to this power is minimised."""
    least_reach: ClassVar[int] = 8
    """Sizes are tried up to this many columns, even if the smaller ones show no gain."""
    column_evidence: ClassVar[float] = 3.5
    """A column pays if it adds this much to the log evidence."""
    hedge: ClassVar[float] = 0.0
    """The share of the overall guess in one that follows the latest rows."""
    tested_loss: ClassVar[str]
    """`squared_errors`, in a sentence."""
    without_interval: ClassVar[str] = ""
    """What is said of a model that has no interval, with `{}` for the reason."""
    ratio_of: ClassVar[str] = ""
    """What a linear model's columns multiply, such as the odds."""

    # Its parts in higher layers, by name.
    tails: ClassVar[str]
    """In `data.tails.RULES`."""
    filters: ClassVar[tuple[str, ...]] = ("variance",)
    """In `evaluation.ranking.METHODS`."""
    bootstrap: ClassVar[str]
    """In `stats.estimates.ENDS`."""
    link: ClassVar[str]
    """From a linear score to a prediction, in `prediction.formula.LINKS`."""
    view: ClassVar[str]
    """How an output is drawn: in `report.effects.SCALES`, `report.held_out.FIGURES` and `templates/outcomes/`."""

    @property
    def outputs(self) -> int:
        return max(self.classes, 1)

    @property
    def smooth_metric(self) -> str:
        """The positive loss on which to search and choose, where the job's own metric is too coarse."""
        return self.squared_metric

    @abstractmethod
    def ideal(self, y: Floats) -> NDArray[Any]:
        """(rows, outputs): what a perfect model would expect. The guess expects its mean."""

    def expected(self, outputs: Floats) -> Floats:
        """The mean of `ideal` that these outputs stand for."""
        return outputs

    def outputs_for(self, expected: Floats) -> Floats:
        """The inverse of `expected`."""
        return expected

    def for_families(self, y: Floats) -> Floats:
        """`y` as the families that serve a task with a `stand_in` take it."""
        return y

    def stand_in(self, y: Floats) -> "tuple[Task, Floats] | None":
        """Where `y` is neither numbers nor classes, a task and a target for methods that know only those.

        A model of that target gives rough outputs for this task: enough to rank columns and to compare subsets.
        """
        return None

    @abstractmethod
    def strata(self, y: Floats) -> Ints:
        """(rows,): small codes from 0, which folds and samples keep in proportion."""

    def sort_key(self, y: Floats) -> Floats:
        """(rows,): what is in order in a table that was sorted by its target."""
        return y

    @abstractmethod
    def contrasts(self, y: Floats) -> Floats:
        """(contrasts, rows): the target on a few tame scales, for tests of likeness between rows."""

    @abstractmethod
    def copy_marks(self, y: Floats) -> Floats:
        """(rows,): two rows with equal inputs are taken for copies, and not for replicates, if they share this."""

    @abstractmethod
    def may_disguise(self, x: Floats, order: Ints, pairs: Ints) -> Bools:
        """(columns,): a quick screen for `is_disguise`. `order` sorts `y`, and `pairs` are places in its first half."""

    @abstractmethod
    def is_disguise(self, values: Floats, y: Floats) -> bool:
        """Whether a column is the target in other units, or under other labels."""

    def check_columns(self, target: "Target", columns: Sequence[Column], dropped: Set[str], spec: JobSpec) -> list[str]:
        """Notes on columns which suggest that the task is the wrong one. It may raise an InputError."""
        return []

    @abstractmethod
    def notes(self, target: "Target", rows: Ints, log: bool) -> list[str]:
        """What about the target's values may fool the user."""

    def settled(self, target: "Target") -> dict[str, Any]:
        """The spec's keys that were decided along with the target."""
        return {}

    def is_lopsided(self, y: Floats, weights: Floats) -> bool:
        """Whether one outcome outweighs all others, so that a few rows hold most of what can be learnt."""
        return False

    def default_metric(self, y: Floats, weights: Floats, can_rank: Callable[[], bool]) -> str:
        return self.usual_metric

    @abstractmethod
    def squared_errors(self, truth: HeldOutTargets, outputs: Floats) -> Floats:
        """(candidates, slots): the loss that the verdict tests."""

    def learn_coding(self, y: Floats, log: bool) -> TargetCoding:
        return TargetCoding()

    @abstractmethod
    def needs_calibration(self, coding: TargetCoding, calibrated: bool) -> bool:
        """`calibrated` is what the family declares."""

    @abstractmethod
    def calibrate(
        self, coding: TargetCoding, truth: HeldOutTargets, outputs: Floats
    ) -> tuple[TargetCoding, Calibration | None]:
        """What makes a model's outputs mean what they say, given those for held-out rows."""

    def surprises(self, truth: HeldOutTargets, effects: Floats, factors: Floats) -> Floats | None:
        """(factors, slots): minus the log likelihood of so many times `effects`, which are outputs less the guess.

        A task that gives these has its chosen model shrunk by them.
        """
        return None

    def learn_interval(self, held_out: HeldOut, log: bool, units: Ints, times: Ints | None) -> Interval | None:
        return None

    def admissible(self, outputs: Floats) -> Floats:
        """Expected values that have been shifted, as outputs that a model could give."""
        return outputs

    @abstractmethod
    def prediction(self, outputs: Floats, class_weights: Floats | None) -> Prediction: ...

    @abstractmethod
    def spelt(self, y: Floats | Ints, labels: Sequence[Label]) -> Floats | Ints | Labels:
        """Values of the target as the user writes them."""

    def outcome_columns(self, y: Floats, labels: Sequence[Label]) -> Sheet:
        """What really happened, for a table of held-out rows."""
        return {"actual": self.spelt(y, labels)}

    @abstractmethod
    def output_names(self, target: str, labels: Sequence[Label]) -> list[str]: ...

    def positive_label(self, labels: Sequence[Label]) -> Label | None:
        return labels[self.positive] if self.classes == 2 else None

    def forecasts(self, truth: HeldOutTargets, outputs: Floats) -> Forecasts | None:
        """Outputs (slots, outputs) as one number a row, for a calibration line and a decision curve."""
        return None

    def outcomes(self, y: Floats, labels: Sequence[Label]) -> Labels | None:
        """How each row ended, for a table of the rows by outcome."""
        return None

    def log_ratios(self, scores: Floats) -> Floats | None:
        """(rows,): the logarithm of `ratio_of`, up to a constant, from a linear model's scores (rows, outputs)."""
        return None

    @abstractmethod
    def sentence(self, result: Result) -> str:
        """What the target was taken to be, and how to say otherwise."""

    @abstractmethod
    def guessing(self, metric: str) -> str:
        """The guess, as the subject of a sentence."""


@dataclass(frozen=True, eq=False)
class Target:
    """`y` (rows,) holds numbers, indexes of `classes`, or times that `event` has signed."""

    name: str
    task: Task
    y: Floats
    classes: tuple[Label, ...] = ()
    event: EventCoding | None = None
    notes: tuple[str, ...] = ()
