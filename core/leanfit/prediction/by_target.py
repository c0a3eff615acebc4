"""Scores and formulas of a model with one target or several."""

from typing import Any

from leanfit.errors import InputError, listing
from leanfit.prediction.formula import Formula, formula_of
from leanfit.prediction.joint import AnyPredictor
from leanfit.prediction.predictor import Predictor, held
from leanfit.prediction.scoring import NoOutcomeError, Validation, score_table
from leanfit.result import Record, Text
from leanfit.spec.messages import Message, message_of


class JointValidation(Record):
    """`targets` has those whose outcome the table holds, and `notes` names the others."""

    targets: dict[str, Validation]
    notes: list[Text]


class JointFormula(Record):
    """`targets` has those whose model has a formula, and `notes` says why the others have none."""

    targets: dict[str, Formula]
    notes: list[Text]

    def lines(self) -> list[str]:
        lines = []
        for target, formula in self.targets.items():
            lines += [f"For {target}, on a sheet of its own:", "", *formula.lines(), ""]
        return [*lines, *self.notes] if self.notes else lines[:-1]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    __str__ = __repr__


def scores_of(predictor: AnyPredictor, source: Any, **keys: Any) -> Validation | JointValidation:
    """`score_table` for each target that the table has."""
    if isinstance(predictor, Predictor):
        return score_table(predictor, source, **keys)
    source, keys["name"] = held(source, keys.get("name"))
    scores, notes = {}, []
    for target, each in predictor.targets.items():
        try:
            scores[target] = score_table(each, source, **keys)
        except NoOutcomeError:
            notes.append(f'"{target}" is not scored, as the table has no value of it.')
    if not scores:
        raise InputError(
            f"A score needs the true values of a target, and the table has none of {listing(predictor.targets)}."
        )
    return JointValidation(targets=scores, notes=notes)


def formulas_of(predictor: AnyPredictor) -> Formula | JointFormula:
    """`formula_of` for each target that has one."""
    if isinstance(predictor, Predictor):
        return formula_of(predictor)
    formulas, refused = {}, dict[str, list[str]]()
    for target, each in predictor.targets.items():
        try:
            formulas[target] = formula_of(each)
        except InputError as error:
            refused.setdefault(message_of(error), []).append(target)
    notes = [Message(f"For {listing(targets)}: ", reason) for reason, targets in refused.items()]
    if not formulas:
        raise InputError(Message(notes[0], *(Message(" ", note) for note in notes[1:])), "model")
    return JointFormula(targets=formulas, notes=notes)
