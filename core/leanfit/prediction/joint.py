"""The models of several targets, used as one: they read one table, and give one sheet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leanfit.arrays import Ints
from leanfit.errors import InputError, listing
from leanfit.prediction.metadata import NeededColumn
from leanfit.prediction.predictor import Predictor, Sheets, TablePredictions, held
from leanfit.reading import read_table
from leanfit.reading.raw_table import distinct_names
from leanfit.spec.reading import ReadOptions
from leanfit.study.finished import FinishedJob, FinishedTargets
from leanfit.tasks.distribution import checked_level
from leanfit.tasks.prediction import Labels, Sheet


def heading(target: str, column: str) -> str:
    """Of one target's column in a sheet for several, such as `depth_low`."""
    return f"{target}_{column}"


@dataclass(frozen=True, eq=False)
class JointPredictions(Sheets):
    targets: dict[str, TablePredictions]
    rows: Ints
    notes: list[str]
    carried: tuple[tuple[str, Labels], ...] = ()

    def columns(self) -> Sheet:
        """row, then each target's own columns with its name before them, then the carried columns."""
        return self._joined(slice(None), [each.columns() for each in self.targets.values()])

    def pieces(self) -> Iterator[Sheet]:
        parts = max((each.parts() for each in self.targets.values()), key=len)
        return (self._joined(part, [each.piece(part) for each in self.targets.values()]) for part in parts)

    def _joined(self, part: slice, sheets: list[Sheet]) -> Sheet:
        own = [
            (heading(target, name), column)
            for target, sheet in zip(self.targets, sheets, strict=True)
            for name, column in sheet.items()
            if name != "row"
        ]
        carried = ((name, column[part]) for name, column in self.carried)
        names, columns = zip(("row", self.rows[part]), *own, *carried, strict=True)
        return dict(zip(distinct_names(names)[0], columns, strict=True))


@dataclass(frozen=True, eq=False)
class JointPredictor:
    targets: dict[str, Predictor]

    def reading_with(self, options: ReadOptions) -> "JointPredictor":
        return JointPredictor({target: each.reading_with(options) for target, each in self.targets.items()})

    def predict(self, source: Any, *, name: str | None = None, carry: Sequence[str] = ()) -> JointPredictions:
        source, name = held(source, name)
        (first, leader), *others = self.targets.items()
        try:
            led = leader.predict(source, name=name, carry=carry)
            targets = {first: replace(led, carried=())} | {t: each.predict(source, name=name) for t, each in others}
        except InputError:
            self._require_all(source, name)
            raise
        if len({len(each.rows) for each in targets.values()}) > 1:
            raise InputError("The targets' models read different rows from this table. Remove its notes and totals.")
        notes = dict.fromkeys(note for each in targets.values() for note in each.notes)
        return JointPredictions(targets, led.rows, list(notes), led.carried)

    def _require_all(self, source: Any, name: str | None) -> None:
        """One target's model would name only the columns that it lacks itself."""
        needed, reading = needed_columns(self), reading_of(self)
        table = read_table(source, reading, name=name, like=[column.template for column in needed.values()])
        if not table.numbers and (absent := [column for column in needed if column not in table.by_name]):
            raise InputError(f"The table has no column {listing(absent)}. The model needs {listing(needed)}.") from None


AnyPredictor = Predictor | JointPredictor
AnyPredictions = TablePredictions | JointPredictions


def predictor_of(finished: FinishedJob | FinishedTargets) -> AnyPredictor:
    if isinstance(finished, FinishedJob):
        return Predictor.of(finished)
    return JointPredictor({target: Predictor.of(job) for target, job in finished.jobs.items()})


def each_changed(predictor: AnyPredictor, change: Callable[[Predictor], Predictor]) -> AnyPredictor:
    """The same model, with `change` made to that of each target."""
    if isinstance(predictor, Predictor):
        return change(predictor)
    return JointPredictor({target: change(each) for target, each in predictor.targets.items()})


def at_level(predictor: AnyPredictor, level: float | None) -> AnyPredictor:
    """The same model, giving intervals of this level. None leaves it as it is."""
    if level is None:
        return predictor
    checked = checked_level(level)
    if not any(each.metadata.interval for each in predictor.targets.values()):
        raise InputError('"level" is that of the intervals, and this model gives none. Leave it out.', "level")
    return each_changed(predictor, lambda each: replace(each, level=checked))


def needed_columns(predictor: AnyPredictor) -> dict[str, NeededColumn]:
    """All that must be measured, by name, as the first target that uses each knows it."""
    needed: dict[str, NeededColumn] = {}
    for each in predictor.targets.values():
        needed |= {column.name: column for column in each.metadata.columns if column.name not in needed}
    return needed


def without_unchosen(predictor: AnyPredictor) -> AnyPredictor:
    """The same model, for those who may call it and not know what else its table held."""
    needed = needed_columns(predictor)

    def forgetting(each: Predictor) -> Predictor:
        trials = each.metadata.trials and each.metadata.trials.about(needed)
        return replace(each, metadata=each.metadata.model_copy(update={"trials": trials}))

    return each_changed(predictor, forgetting)


def reading_of(predictor: AnyPredictor) -> ReadOptions:
    """The targets were read from one file, and so read new ones alike."""
    return next(iter(predictor.targets.values())).metadata.reading
