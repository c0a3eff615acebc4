"""What a model says of some rows, in a record that knows what its numbers mean."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Floats, Ints
from leanfit.errors import InputError
from leanfit.result import Label


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of labels: `codes` (rows,) are places in `levels`."""

    levels: Sequence[Label]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, part: slice) -> "Labels":
        """Those rows, with only their own levels: a column of IDs has one for every row."""
        used, codes = np.unique(self.codes[part], return_inverse=True)
        return Labels([self.levels[code] for code in used.tolist()], codes)

    def array(self) -> NDArray[Any]:
        """Labels of one type give an array of that type. Mixed ones stay objects, so that none is respelt."""
        mixed = len({type(level) for level in self.levels}) > 1
        return np.array(self.levels, object if mixed else None)[self.codes]


Sheet = Mapping[str, Floats | Ints | Labels]


@dataclass(frozen=True, eq=False)
class Prediction(ABC):
    outputs: Floats
    """(rows, outputs), as metrics take them."""

    heading: ClassVar[str] = "prediction"
    """Of the `point`, in a table of predictions."""

    @property
    @abstractmethod
    def point(self) -> Floats | Ints:
        """(rows,): the one value, or class code, that is predicted."""

    @abstractmethod
    def columns(self, labels: Sequence[Label]) -> dict[str, Floats]:
        """What a table of predictions holds beside the `point`."""

    def between(self, low: Floats, high: Floats) -> "Prediction":
        """With these intervals, which only a quantity's model has."""
        return Quantities(self.outputs, (low, high))

    @property
    def probabilities(self) -> Floats:
        raise InputError("Only a classifier has probabilities. For a prediction's interval, use predict_frame.")


@dataclass(frozen=True, eq=False)
class Quantities(Prediction):
    ends: tuple[Floats, Floats] | None = None
    """(rows,) each: those of the intervals."""

    @property
    def point(self) -> Floats:
        return self.outputs[:, 0]

    def columns(self, labels: Sequence[Label]) -> dict[str, Floats]:
        return dict(zip(("low", "high"), self.ends, strict=True)) if self.ends else {}


@dataclass(frozen=True, eq=False)
class Probabilities(Prediction):
    class_weights: Floats | None = None

    @property
    def point(self) -> Ints:
        return decide(self.outputs, self.class_weights)

    def columns(self, labels: Sequence[Label]) -> dict[str, Floats]:
        return {f"p_{label}": self.outputs[:, code] for code, label in enumerate(labels)}

    @property
    def probabilities(self) -> Floats:
        return self.outputs


def decide(predictions: Floats, class_weights: Floats | None) -> Ints:
    """The predicted class codes, from probabilities (..., classes)."""
    if class_weights is not None:
        predictions = predictions * class_weights
    if predictions.shape[-1] == 2:  # argmax is slow along a short axis
        return (predictions[..., 1] > predictions[..., 0]).astype(np.int64)
    classes: Ints = predictions.argmax(axis=-1)
    return classes
