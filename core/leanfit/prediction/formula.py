"""A model as an equation, and as spreadsheet formulas that give what `predict` gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.preprocessing.spectral import Treatment
from leanfit.errors import InputError
from leanfit.models.rules import LEAST_SHARE, Branch, Leaf
from leanfit.prediction.interval_cells import half_width_in_cells
from leanfit.prediction.normalised import BLANKS, Normalised
from leanfit.prediction.predictor import Predictor
from leanfit.prediction.terms import LONGEST, Terms, exact, literal, readable, rounded, unit_of
from leanfit.reading.missing import Spellings
from leanfit.result import Record, Text
from leanfit.spec.messages import Message, Remedy
from leanfit.tasks.calibration import FLOOR, Calibration
from leanfit.tasks.distribution import MOST_LOG

ROW = 2


class Cell(Record):
    """`formula` is None where the user enters a column's value."""

    address: str
    heading: str
    formula: str | None = None


class Formula(Record):
    """`equation` is for reading, and `limits` says what is first done to each column, and last to the result.

    `cells` are one row of a spreadsheet, to be filled down.
    """

    equation: list[str]
    limits: list[str]
    cells: list[Cell]
    notes: list[Text]

    def lines(self) -> list[str]:
        entries = [f"{cell.address}  {cell.heading}" for cell in self.cells if cell.formula is None]
        formulas = [(f"{cell.address}  {cell.heading}", cell.formula) for cell in self.cells if cell.formula]
        return [
            *self.equation,
            *("", "where", *(f"  {line}" for line in self.limits)),
            *("", "In a spreadsheet, enter the values in these cells:", *entries),
            *("", "Then paste each formula into its cell:", *(line for pair in formulas for line in pair)),
            *(line for note in self.notes for line in ("", note)),
        ]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    __str__ = __repr__


def formula_of(predictor: Predictor) -> Formula:
    """Raises an InputError if the model is of a family that has no short formula."""
    model = predictor.model
    if not predictor.metadata.columns:
        raise InputError("The model uses no column: it gives every row the same guess, so there is no formula.")
    writer = _Writer(predictor)
    if linear := model.family.linear(model.arrays):
        coefficients, intercepts = linear
        trees: Sequence[Branch | Leaf] = [Leaf(*each) for each in zip(intercepts, coefficients.T, strict=True)]
    elif not (trees := model.family.rules(model.arrays) or ()):
        raise InputError(
            Message(
                f'The model "{model.family.name}" has no short formula. Run the job again with ',
                Remedy("model"),
                " set to ridge, quadratic, pls, logistic or model-tree.",
            ),
            "model",
        )
    LINKS[model.task.link](writer, trees, linear)
    return writer.formula()


def _address(place: int) -> str:
    letters = ""
    while place >= 0:
        letters, place = chr(ord("A") + place % 26) + letters, place // 26 - 1
    return f"{letters}{ROW}"


class _Probability(NamedTuple):
    """Of one class, as the equation writes it and as a spreadsheet does."""

    words: str
    cells: str


class _Writer:
    def __init__(self, predictor: Predictor) -> None:
        self.metadata, self.model = predictor.metadata, predictor.model
        self.cells = [
            Cell(address=_address(at), heading=column.name) for at, column in enumerate(self.metadata.columns)
        ]
        self.equation: list[str] = []
        self.bounds: list[str] = []
        self.labels = [readable(label) for label in self.metadata.classes]
        missing = sorted(Spellings.of(self.metadata.reading.missing, ".").numbers)
        self.terms = Terms(self.metadata.columns, self.model.coding, [cell.address for cell in self.cells], missing)
        self._normalising: Normalised | None = None
        match self.model.preprocessing:
            case [Treatment(normalises=True) as step] if self.model.family.linear(self.model.arrays):
                self._normalising = Normalised(step, self.terms, self._add)
                self.equation += self._normalising.lines
                self.bounds.append("deviation is the root of the mean squared distance of the values from their mean")

    def formula(self) -> Formula:
        notes = [
            f"Enter {readable(column.name)} as a plain number, in {unit}."
            for column in self.metadata.columns
            if (unit := unit_of(column))
        ]
        notes += [
            f"Enter a value of {readable(column.name)} under a detection limit as half that limit, or as {below:g} "
            "if the limit is not stated."
            for column in self.metadata.columns
            if (below := column.notation.below) is not None
        ]
        notes += [BLANKS] if self._normalising else []
        if any(len(cell.formula or "") > LONGEST for cell in self.cells):
            notes.append(
                Message(
                    f"Excel takes at most {LONGEST:,} characters in a formula. Choose fewer columns with ",
                    Remedy("max_size"),
                    ".",
                )
            )
        return Formula(equation=self.equation, limits=self.terms.limits() + self.bounds, cells=self.cells, notes=notes)

    def quantity(self, trees: Sequence[Branch | Leaf], _: tuple[Floats, Floats] | None) -> None:
        [tree], target, interval = trees, self.model.target, self.metadata.interval
        name = readable(self.metadata.target)
        self.equation += self._in_words(tree, f"ln({name})" if target.log else name, target.scale, target.mean)
        value = self._in_cells(tree, target.scale, target.mean)
        if target.log:
            value = f"EXP({value})"
            if target.most < np.inf:
                value = f"MIN({value},{exact(target.most)})"
                self.bounds.append(f"{name} is {target.most:.6g} if the equation gives more")
        elif not target.least:
            value = f"MAX({value},0)"
            self.bounds.append(f"{name} is 0 if the equation gives less")
        cell = self._add("prediction", value)
        if interval:
            width = half_width_in_cells(interval, self.metadata, self.terms, self._add)
            signs, width = ("/*", f"EXP(MIN({width},{MOST_LOG:g}))") if interval.log else ("-+", width)
            low, high = (f"{cell}{sign}{width}" for sign in signs)
            self._add("low", f"MAX({low},0)" if interval.from_zero else low)
            self._add("high", high)

    def hazard(self, trees: Sequence[Branch | Leaf], _: tuple[Floats, Floats] | None) -> None:
        [tree], task, coding = trees, self.model.task, (self.model.target.scale, self.model.target.mean)
        [heading] = task.output_names(self.metadata.target, ())
        self.equation += [*self._in_words(tree, "risk", *coding), f"{heading} = 1 - exp(-exp(risk))"]
        self._add(heading, f"1-EXP(-EXP(MIN({self._add('risk', self._in_cells(tree, *coding))},50)))")

    def softmax(self, coefficients: Floats, intercepts: Floats) -> list[_Probability]:
        """Each class's probability. Only differences of scores count, so one class needs none."""
        base = 1 - self.metadata.positive if len(intercepts) == 2 else 0
        scores = [
            "0"
            if code == base
            else self._score(code, Leaf(intercept - intercepts[base], coefficients[:, code] - coefficients[:, base]))
            for code, intercept in enumerate(intercepts)
        ]
        self.equation.append(f"score({self.labels[base]}) = 0")
        gaps = [[f"{other}-{own}".removesuffix("-0") for other in scores if other != own] for own in scores]
        cells = ["1/(1" + "".join(f"+EXP(MIN({gap},500))" for gap in each) + ")" for each in gaps]
        return list(map(_Probability, (f"exp(score({label})) / sum(exp(score))" for label in self.labels), cells))

    def shares(self, trees: Sequence[Branch | Leaf]) -> list[_Probability]:
        held = [f"MEDIAN({LEAST_SHARE},{self._score(code, tree)},1)" for code, tree in enumerate(trees)]
        self.equation += [f"held({label}) = min(max(score({label}), {LEAST_SHARE}), 1)" for label in self.labels]
        return self._normalised("held", held)

    def _normalised(self, name: str, cells: list[str]) -> list[_Probability]:
        return [
            _Probability(f"{name}({label}) / sum({name})", f"{own}/({'+'.join(cells)})")
            for label, own in zip(self.labels, cells, strict=True)
        ]

    def _calibrated(self, raw: list[_Probability], calibration: Calibration) -> list[_Probability]:
        factors, power = np.exp(calibration.bias).tolist(), calibration.inverse_temperature
        self.equation += [
            f"odds({label}) = {rounded(factor, factor)} * ({each.words} + {FLOOR}) ^ {rounded(power, 1.0)}"
            for label, factor, each in zip(self.labels, factors, raw, strict=True)
        ]
        cells = zip(self._add_each("uncalibrated", [each.cells for each in raw]), factors, strict=True)
        return self._normalised("odds", [f"{exact(factor)}*({cell}+{FLOOR})^{exact(power)}" for cell, factor in cells])

    def classes(self, trees: Sequence[Branch | Leaf], linear: tuple[Floats, Floats] | None) -> None:
        probabilities = self.softmax(*linear) if linear else self.shares(trees)
        if calibration := self.model.calibration:
            probabilities = self._calibrated(probabilities, calibration)
        names = [f"p({label})" for label in self.labels]
        self.equation += [f"{name} = {each.words}" for name, each in zip(names, probabilities, strict=True)]
        votes = self._add_each("p", [each.cells for each in probabilities])
        if threshold := self.metadata.threshold:
            self._called_above(threshold.value, votes)
            return
        if (class_weights := self.model.class_weights) is not None:
            names = [f"{factor:.6g} * {name}" for name, factor in zip(names, class_weights, strict=True)]
            weighted = zip(votes, class_weights, strict=True)
            votes = self._add_each("vote", [f"{cell}*{exact(factor)}" for cell, factor in weighted])
        self.equation.append(f"{readable(self.metadata.target)} = the class with the highest of {', '.join(names)}")
        span = f"{votes[0]}:{votes[-1]}"
        self._add("prediction", f"CHOOSE(MATCH(MAX({span}),{span},0),{','.join(map(literal, self.metadata.classes))})")

    def _called_above(self, threshold: float, probabilities: list[str]) -> None:
        positive = self.metadata.positive
        yes, no = self.labels[positive], self.labels[1 - positive]
        cut = rounded(threshold, max(min(threshold, 1 - threshold), 1e-9))
        self.equation.append(f"{readable(self.metadata.target)} = {yes} if p({yes}) > {cut}, else {no}")
        yes, no = (literal(self.metadata.classes[code]) for code in (positive, 1 - positive))
        self._add("prediction", f"IF({probabilities[positive]}>{exact(threshold)},{yes},{no})")

    def _add(self, heading: str, expression: str) -> str:
        self.cells.append(Cell(address=_address(len(self.cells)), heading=heading, formula=f"={expression}"))
        return self.cells[-1].address

    def _add_each(self, prefix: str, expressions: list[str]) -> list[str]:
        return [
            self._add(f"{prefix}_{label}", each) for label, each in zip(self.metadata.classes, expressions, strict=True)
        ]

    def _score(self, code: int, tree: Branch | Leaf) -> str:
        label = self.metadata.classes[code]
        self.equation += self._in_words(tree, f"score({readable(label)})", 1.0, 0.0)
        return self._add(f"score_{label}", self._in_cells(tree, 1.0, 0.0))

    def _in_words(self, tree: Branch | Leaf, name: str, scale: float, shift: float) -> list[str]:
        if isinstance(tree, Leaf) and self._normalising:
            return [f"{name} = {self._normalising.in_words(tree.restored(scale, shift), scale)}"]
        if isinstance(tree, Leaf):
            return [f"{name} = {self.terms.in_words(self._of_columns(tree).restored(scale, shift), scale)}"]
        low, high = (
            [f"  {line}" for line in self._in_words(side, name, scale, shift)] for side in (tree.low, tree.high)
        )
        return [f"if {self.terms.at_most_in_words(self._tested(tree), tree.threshold)}:", *low, "else:", *high]

    def _in_cells(self, tree: Branch | Leaf, scale: float, shift: float) -> str:
        if isinstance(tree, Leaf) and self._normalising:
            return self._normalising.in_cells(tree.restored(scale, shift))
        if isinstance(tree, Leaf):
            return self.terms.in_cells(self._of_columns(tree).restored(scale, shift), self._add)
        tested = self.terms.in_cells(Leaf(0.0, self._tested(tree)), self._add).removeprefix("0+")
        low, high = (self._set_apart(self._in_cells(side, scale, shift)) for side in (tree.low, tree.high))
        return f"IF({tested}<={exact(tree.threshold)},{low},{high})"

    def _set_apart(self, expression: str) -> str:
        """A long branch gets a cell of its own, so that a tree of any size fits a spreadsheet's limit."""
        return self._add(f"branch_{len(self.cells)}", expression) if len(expression) > LONGEST // 3 else expression

    def _of_columns(self, leaf: Leaf) -> Leaf:
        if leaf.products and self.model.preprocessing:
            raise InputError(
                "The model multiplies inputs that are each made of many columns, so it has no short formula."
            )
        return Leaf(leaf.intercept, self._coded(leaf.slopes), leaf.products)

    def _coded(self, weights: Floats) -> Floats:
        """Weights on the family's inputs, as weights on the coded columns."""
        for step in reversed(self.model.preprocessing):
            weights = step.weights_on_inputs(weights)
        return weights

    def _tested(self, branch: Branch) -> Floats:
        inputs = len(self.model.inputs(np.zeros((len(self.model.columns), 0))))
        return self._coded((np.arange(inputs) == branch.input).astype(np.float64))


LINKS = {"identity": _Writer.quantity, "softmax": _Writer.classes, "hazard": _Writer.hazard}
