"""A pipeline's view of a candidate: a DataFrame of its columns, under their names and in their own units."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import FeatureUnion, Pipeline

from leanfit.arrays import Bools, Floats
from leanfit.data.coding import most_levels
from leanfit.data.problem import Heading
from leanfit.models.estimator.parameters import within


@dataclass(frozen=True)
class Framing:
    """What was learnt of the training rows. Its fields are JSON, with an entry for each column."""

    headings: Sequence[Heading]
    seen: Sequence[Sequence[int]]
    """The codes of the levels that those rows have. Another level counts as a blank."""
    usual: Sequence[float]
    """The mean, or the commonest level's code, which stands for a blank that the pipeline cannot take."""
    had_blanks: Sequence[bool]
    labelled: bool
    """Whether a category is a column of labels. If not, it is a column of 0 and 1 for each level."""
    filled: bool = False
    """Whether the pipeline takes no blanks at all."""

    @classmethod
    def of(cls, x: Floats, headings: Sequence[Heading], labelled: bool) -> "Framing":
        seen, usual = [], []
        for cells, (_, levels) in zip(x, headings, strict=True):
            known = cells[~np.isnan(cells)]
            counts = np.bincount(known.astype(np.int64) if levels else [], minlength=1)
            commonest = np.argsort(-counts, kind="stable")[: None if labelled else most_levels(len(cells))]
            seen.append(sorted(commonest[counts[commonest] > 0].tolist()))
            usual.append(float(commonest[0] if levels else known.mean() if len(known) else 0.0))
        return cls(headings, seen, usual, [bool(np.isnan(cells).any()) for cells in x], labelled)

    def fit(self, attempt: Callable[[pd.DataFrame], Any], x: Floats) -> tuple[Any, "Framing"]:
        """Only trying tells whether a pipeline takes blanks."""
        try:
            return attempt(self._frame(self._cells(x))), self
        except Exception:  # a library may raise anything
            if self.filled or not any(self.had_blanks):
                raise
        return replace(self, filled=True).fit(attempt, x)

    def predict(self, predict: Callable[[pd.DataFrame], Floats], x: Floats) -> Floats:
        """Rows with a blank where training had none go apart, so that no row's answer depends on another."""
        x = self._cells(x)
        novel = np.isnan(x) & ~np.array(self.had_blanks)[:, None]
        if not novel.any():
            return predict(self._frame(x))
        patterns, pattern_of = np.unique(novel.T, axis=0, return_inverse=True)
        parts = [self._with_blanks(predict, x[:, pattern_of == at], blank) for at, blank in enumerate(patterns)]
        return np.concatenate(parts)[np.argsort(np.argsort(pattern_of, kind="stable"))]

    def _with_blanks(self, predict: Callable[[pd.DataFrame], Floats], x: Floats, blank: Bools) -> Floats:
        try:
            return predict(self._frame(x))
        except Exception:  # a library may raise anything
            return predict(self._frame(np.where(blank[:, None], np.array(self.usual)[:, None], x)))

    def _cells(self, x: Floats) -> Floats:
        x = x.copy()
        for cells, (_, levels), seen in zip(x, self.headings, self.seen, strict=True):
            if levels:
                cells[~np.isin(cells, seen)] = np.nan
        return np.where(np.isnan(x), np.array(self.usual)[:, None], x) if self.filled else x

    def _frame(self, x: Floats) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for place, (cells, (name, levels)) in enumerate(zip(x, self.headings, strict=True)):
            if not levels:
                columns[name] = cells
            elif self.labelled:
                codes = np.nan_to_num(cells, nan=len(levels)).astype(np.int64)
                columns[name] = pd.Series(np.array([*levels, np.nan], object)[codes], dtype=object)
            else:
                columns |= {label: (cells == code) * 1.0 for label, code in self.indicators(place).items()}
        return pd.DataFrame(columns)

    def indicators(self, place: int) -> dict[str, int]:
        """The name and the level's code of each column that stands for a category that is not `labelled`."""
        (name, levels), seen = self.headings[place], self.seen[place] or [0]
        return {f"{name}={levels[code]}": code for code in (seen[1:] if len(seen) == 2 else seen)}

    def source_of(self, feature: str) -> int | None:
        """The column from which a transformer's output comes, by names such as `scale__force` and `alloy_B`."""
        for own in (feature, feature.partition("__")[2]):
            found = [
                (len(name), place)
                for place, (name, levels) in enumerate(self.headings)
                if own == name or (levels and own.startswith((f"{name}_", f"{name}=")))
            ]
            if found:
                return max(found)[1]
        return None


def is_pipeline(estimator: Any) -> bool:
    return any(isinstance(each, Pipeline) for each in within(estimator))


def takes_labels(estimator: Any) -> bool:
    kinds = [type(each).__name__ for each in within(estimator)]
    return any(kind.endswith("Encoder") or kind == ColumnTransformer.__name__ for kind in kinds)


def entrances(estimator: Any) -> Iterator[Any]:
    """The estimators that are handed the table itself."""
    if isinstance(estimator, Pipeline):
        inner = [step for _, step in estimator.steps if step not in (None, "passthrough")][:1]
    elif isinstance(estimator, FeatureUnion):
        inner = [step for _, step in estimator.transformer_list if step != "drop"]
    elif isinstance(estimator, TransformedTargetRegressor):
        inner = [estimator.regressor]
    else:
        given = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
        inner = [member for _, member in given.get("estimators") or ()] or [given.get("estimator")]
    if not (inner := [each for each in inner if each is not None]):
        yield estimator
    for each in inner:
        yield from entrances(each)


def _names(selection: Any) -> list[str] | None:
    """None if a ColumnTransformer's branch chooses its columns otherwise than by name."""
    if callable(selection) or isinstance(selection, slice):
        return None
    names: list[Any] = [selection] if np.isscalar(selection) else list(selection)
    return names if all(isinstance(name, str) for name in names) else None


def named_columns(estimator: Any) -> tuple[list[str], bool]:
    """The table's columns that it names, and whether it uses no other."""
    named, closed = [], True
    for each in entrances(estimator):
        closed &= isinstance(each, ColumnTransformer) and each.remainder == "drop"
        for _, step, selection in each.transformers if isinstance(each, ColumnTransformer) else ():
            if step != "drop":
                named += _names(selection) or []
                closed &= _names(selection) is not None
    return named, closed


def narrow(estimator: Any, table: Sequence[Heading], chosen: Sequence[Heading]) -> None:
    """Takes the columns that a candidate leaves out from each ColumnTransformer. Places count the usable columns."""
    transformers = [each for each in within(estimator) if isinstance(each, ColumnTransformer)]
    if not transformers:
        return
    first, present = list(entrances(estimator)), {name for name, _ in chosen}
    usable = pd.Series(names := [name for name, _ in table], names)
    for each in transformers:
        is_first, branches = any(each is entrance for entrance in first), []
        for label, step, selection in each.transformers:
            listed = _names(selection)
            if listed is None and is_first and not callable(selection):
                by_name = isinstance(selection, slice) and str in (type(selection.start), type(selection.stop))
                listed = np.atleast_1d((usable.loc if by_name else usable.iloc)[selection]).tolist()
            if listed is not None:
                kept = [name for name in listed if name in present or not (is_first or name in usable.index)]
                selection = kept[0] if kept and np.isscalar(selection) else kept
            branches.append((label, step, selection))
        each.transformers = branches
