"""A fitted model together with its metadata: from a new table, as it was saved, to predictions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.errors import InputError, LimitError, listing
from leanfit.models.fitted import FittedModel
from leanfit.names import expand_names
from leanfit.prediction.doubt import new_doubts
from leanfit.prediction.metadata import ModelMetadata, metadata_of
from leanfit.prediction.novelty import Novelty, find_novelty, unusual_cells
from leanfit.prediction.sheet import as_csv, as_json, as_records
from leanfit.reading import read_table
from leanfit.reading.files import load_bytes
from leanfit.reading.raw_table import distinct_names
from leanfit.spec.reading import ReadOptions
from leanfit.study.finished import FinishedJob
from leanfit.table import Column, Table
from leanfit.tasks.distribution import LEVEL, Distribution
from leanfit.tasks.prediction import Labels, Prediction, Sheet

CHUNK_CELLS = 2**20
MOST_CHUNK_ROWS = 8192
"""Rows are predicted in pieces, as kernel models need memory for each pair of a new row and a training row."""


class Sheets(ABC):
    @abstractmethod
    def columns(self) -> Sheet: ...

    @abstractmethod
    def pieces(self) -> Iterator[Sheet]: ...

    def records(self) -> list[dict[str, Any]]:
        return as_records(self.columns())

    def csv(self) -> Iterator[bytes]:
        for place, piece in enumerate(self.pieces()):
            yield from as_csv(piece, header=not place)

    def json(self) -> Iterator[bytes]:
        """`records` as a JSON array, in pieces."""
        return as_json(self.pieces())


@dataclass(frozen=True, eq=False)
class TablePredictions(Sheets):
    """They are computed as they are asked for, so `pieces`, `csv` and `json` never hold those of all the rows."""

    metadata: ModelMetadata
    model: FittedModel
    values: Sequence[Floats]
    """(rows,) for each column that the model needs."""
    rows: Ints
    """(rows,): each row's number in its source."""
    novelty: Novelty
    notes: list[str]
    carried: tuple[tuple[str, Labels], ...] = ()
    most_held: int | None = None
    level: float = LEVEL

    @cached_property
    def whole(self) -> Prediction:
        classes = len(self.metadata.classes)
        if self.most_held and classes > 2 and len(self.rows) * classes > self.most_held:
            raise LimitError(
                f"With {classes:,} classes, at most {self.most_held // classes:,} rows can be handled at once here, "
                f"and the table has {len(self.rows):,}. Send fewer, or download the model and use it on your machine."
            )
        outputs = np.empty((len(self.rows), len(self.metadata.guess)))
        for part in self.parts():
            outputs[part] = self._predict(part).outputs
        return self.model.task.prediction(outputs, self.model.class_weights)

    @property
    def targets(self) -> dict[str, "TablePredictions"]:
        return {self.metadata.target: self}

    @property
    def predicted(self) -> Floats | Ints | Labels:
        points: list[Any] = [self._predict(part).point for part in self.parts()]
        return self.model.task.spelt(np.concatenate(points), self.metadata.classes)

    def columns(self) -> Sheet:
        """row, prediction, then `low` and `high` or `p_` and each class, then `outside` and the carried columns."""
        return self._sheet(slice(None), self.with_intervals())

    def with_intervals(self) -> Prediction:
        """`whole`, with the intervals if the model has them."""
        if not self.metadata.interval:
            return self.whole
        low, high = np.empty((2, len(self.rows)))
        for part in self.parts():
            low[part], high[part] = self._ends(part, self.whole.outputs[part])
        return self.whole.between(low, high)

    def pieces(self) -> Iterator[Sheet]:
        """The same, for a run of rows at a time."""
        return map(self.piece, self.parts())

    def piece(self, part: slice) -> Sheet:
        prediction = self._predict(part)
        if self.metadata.interval:
            prediction = prediction.between(*self._ends(part, prediction.outputs))
        return self._sheet(part, prediction)

    def parts(self) -> list[slice]:
        step = min(MOST_CHUNK_ROWS, CHUNK_CELLS // max(len(self.model.coding.source), len(self.metadata.guess)) + 1)
        return [slice(start, start + step) for start in range(0, len(self.rows), step)]

    def _cells(self, part: slice) -> Floats:
        return np.array([column[part] for column in self.values]).reshape(len(self.values), len(self.rows[part]))

    def _predict(self, part: slice) -> Prediction:
        return self.model.predict(self._cells(part))

    def _ends(self, part: slice, outputs: Floats) -> tuple[Floats, Floats]:
        cells, remoteness = self._cells(part), self.novelty.remoteness[part]
        return _distribution(self.metadata, self.model, cells, outputs, remoteness).ends(self.level)

    def _sheet(self, part: slice, prediction: Prediction) -> Sheet:
        classes = self.metadata.classes
        point = self.model.task.spelt(prediction.point, classes)
        own = {"row": self.rows[part], prediction.heading: point, **prediction.columns(classes)}
        labels = ((name, column[part]) for name, column in (("outside", self.novelty.outside), *self.carried))
        names, columns = zip(*own.items(), *labels, strict=True)
        return dict(zip(distinct_names(names)[0], columns, strict=True))


def _distribution(
    metadata: ModelMetadata, model: FittedModel, x: Floats, outputs: Floats, least_remote: Floats | float = 0.0
) -> Distribution:
    assert metadata.interval
    growth = metadata.interval.growth
    doubts = new_doubts(model, metadata.region if growth else None, bool(growth and growth.own), x)
    return metadata.interval.around(
        outputs[:, 0], doubts._replace(remoteness=np.maximum(doubts.remoteness, least_remote))
    )


def held(source: Any, name: str | None) -> tuple[Any, str | None]:
    """A source that can be read again, as a pipe cannot, and what messages call it."""
    if isinstance(source, str | PathLike):
        return load_bytes(Path(source).expanduser()), name or Path(source).name
    return source, name


def _check_places(table: Table, metadata: ModelMetadata) -> None:
    """A number may be a column's place from 1, or its name, as pandas' 0, 1, 2 are: mixing them shifts the columns."""
    if metadata.last_number is None:
        if any(column.numbered for column in table.columns):
            needs = listing(column.name for column in metadata.columns)
            raise InputError(f"The table has no header, and the model knows its columns by name. It needs {needs}.")
    elif "0" in table.by_name:
        raise InputError("The model numbers its columns from 1, and the table from 0. Give it without its names.")
    elif fault := _wrong_width(table, metadata):
        raise InputError(
            f"The model knows its columns by number, and the table has {fault}. "
            "Give it the training table's columns, in the same places; those not used may be empty."
        )


def _wrong_width(table: Table, metadata: ModelMetadata) -> str | None:
    if metadata.last_number not in (*table.numbers, *table.by_name):
        return f"no column {metadata.last_number}"
    wider = metadata.width and len(table.numbers) > metadata.width
    return f"{len(table.numbers)} columns, not {metadata.width}" if wider else None


@dataclass(frozen=True, eq=False)
class Predictor:
    """A `source` is whatever `read_table` takes, and `name` is what messages call it."""

    metadata: ModelMetadata
    model: FittedModel
    most_held: int | None = None
    """With over two classes, the most probabilities that may be held at once, as for a score. Streams are exempt."""
    level: float = LEVEL
    """Of the intervals that it predicts. `joint.at_level` sets it."""

    @classmethod
    def of(cls, finished: FinishedJob) -> "Predictor":
        return cls(metadata_of(finished), finished.model)

    @property
    def targets(self) -> dict[str, "Predictor"]:
        """Each target's own model, by the target's name. A model of several targets has the same property."""
        return {self.metadata.target: self}

    def reading_with(self, options: ReadOptions) -> "Predictor":
        """The same model, for a file that needs the keys set in `options`. The training file's missing codes stay."""
        lists = {key: getattr(self.metadata.reading, key) + getattr(options, key) for key in ("missing", "undetected")}
        reading = self.metadata.reading.model_copy(update=options.model_dump(exclude_unset=True) | lists)
        return replace(self, metadata=self.metadata.model_copy(update={"reading": reading}))

    def predict(self, source: Any, *, name: str | None = None, carry: Sequence[str] = ()) -> TablePredictions:
        """`carry` names columns to copy, as they are written, beside the predictions."""
        if carry:
            source, name = held(source, name)
        predictions = self.predict_table(self.read(source, name=name))
        return replace(predictions, carried=self._carried(source, name, carry)) if carry else predictions

    def distribution(self, x: Floats) -> Distribution | None:
        """What the outcome may be, given raw values (columns, rows). None if the model has no intervals."""
        if self.metadata.interval is None:
            return None
        return _distribution(self.metadata, self.model, x, self.model.predict(x).outputs)

    def supported(self, x: Floats) -> Bools:
        """(rows,): whether `predict` would leave each row of raw values (columns, rows) unflagged."""
        flags, odd = unusual_cells(self.metadata, self.model.coding, list(x), x.shape[1])
        flagged: Bools = np.logical_or.reduce(flags | odd | np.isnan(x))
        return ~flagged

    def read(self, source: Any, *, name: str | None = None, also: Sequence[Column] = ()) -> Table:
        """The columns that the model needs, read as they were in training, and any of `also` that are there."""
        if rest := self.metadata.rest_of_spectra:
            source, name = held(source, name)
            with suppress(InputError):  # a fault in a column that is not needed must not stop a prediction
                return self._read(source, name, [*also, *rest])
        return self._read(source, name, also)

    def _read(self, source: Any, name: str | None, also: Sequence[Column]) -> Table:
        metadata = self.metadata
        like = [*also, *(column.template for column in metadata.columns)]
        only = [*(column.name for column in like), *([metadata.last_number, "0"] if metadata.last_number else [])]
        # A model that only guesses needs no column, but the reader must still know that this is not a training file.
        like = like or [Column(metadata.target, "text", np.empty(0))]
        table = read_table(source, metadata.reading, name=name, like=like, only=only or None)
        if metadata.columns:
            _check_places(table, metadata)
        if absent := [column.name for column in metadata.columns if column.name not in table.by_name]:
            needs = listing(column.name for column in metadata.columns)
            raise InputError(f"The table has no column {listing(absent)}. The model needs {needs}.")
        return table

    def predict_table(self, table: Table) -> TablePredictions:
        """`table` comes from `read`."""
        columns = [table.by_name[column.name] for column in self.metadata.columns]
        novelty = find_novelty(self.metadata, self.model.coding, table)
        values, notes = [column.values for column in columns], [*table.notes, *novelty.notes]
        notes += self.metadata.interval.notes(self.level) if self.metadata.interval else []
        return TablePredictions(
            self.metadata, self.model, values, table.rows, novelty, notes, (), self.most_held, self.level
        )

    def _carried(self, source: Any, name: str | None, entries: Sequence[str]) -> tuple[tuple[str, Labels], ...]:
        def as_text(names: Sequence[str]) -> Table:
            like = [Column(each, "text", np.empty(0)) for each in names]
            return read_table(source, self.metadata.reading, name=name, like=like, only=names)

        table, names = as_text(entries), list(entries)
        if not table.by_name.keys() >= set(entries):  # a list or a range, whose meaning depends on all the names
            needed = [column.template for column in self.metadata.columns]
            names = expand_names(entries, read_table(source, self.metadata.reading, like=needed).by_name, "carry")
            table = as_text(names)
        return tuple(
            (column.name, Labels([*column.levels, ""], np.nan_to_num(column.values, nan=-1).astype(np.int64)))
            for column in map(table.column, names)
        )
