"""The column that says whether each time ended in the event: which of its values mean that it did."""

import re

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import InputError, listing, unknown
from leanfit.names import fold, words
from leanfit.reading.labels import label_key, text_of
from leanfit.result import Label, Record
from leanfit.spec.messages import Message, Remedy
from leanfit.table import BLANK, Column

MOST_STATES = 10
_CAME = re.compile(
    r"\b(?:dead|death|died|deceased|event|fail(?:ed|ure)?|broken?|fractured?|ruptured?|relapsed?|recurred|recurrence"
    r"|progress(?:ed|ion)|churn(?:ed)?|observed|uncensored)\b"
)
_NOT_YET = re.compile(
    r"\b(?:no|not|non|without|free|alive|living|survived|censor(?:ed)?|run ?out|suspen(?:ded|sion)|intact|unbroken"
    r"|running|working|active|lost|ok)\b"
)
_NAMES_THE_OPPOSITE = re.compile(
    rf"{_NOT_YET.pattern}|[cz]ens[oiu]|\b(?:cens|cnsr|ltfu|ro|run ?outs|suspen\w+|surviv(?:e|es|or|ors|ing)|pass(?:ed)?"
    r"|(?:un|non)(?:fail|fract|event)\w*|ongoing|withdr[ae]wn?|healthy|functioning|in service|retained)\b"
    r"|^(?:surv|survival)$"
)
_YES, _NO = ("1", "true", "yes", "y", "t"), ("0", "false", "no", "n", "f", BLANK)


class EventCoding(Record):
    column: str
    events: tuple[Label, ...]
    censored: tuple[Label, ...]

    @property
    def positive(self) -> str:
        return ",".join(map(text_of, self.events))

    @property
    def template(self) -> Column:
        """What the reader takes as `like`."""
        return Column(self.column, "category", np.empty(0), (*self.events, *self.censored))

    def signs(self, column: Column) -> Floats:
        """(rows,): 1 for an event, -1 for a censored time, and NaN where the cell is missing."""
        meanings = {label_key(label): -1.0 for label in self.censored} | {label_key(each): 1.0 for each in self.events}
        signs = np.full(len(column.values), np.nan)
        for value, label in _states(column).items():
            if label_key(label) not in meanings:
                raise InputError(
                    f'"{self.column}" holds "{text_of(label)}", which it did not in training. There, the event was '
                    f"{listing(map(text_of, self.events))}, and a censored time was "
                    f"{listing(map(text_of, self.censored)) or 'never seen'}."
                )
            signs[column.values == value] = meanings[label_key(label)]
        return signs


def read_events(column: Column, positive: str | None) -> EventCoding:
    """`positive` is one of the column's values, or several with commas between them."""
    states = list(_states(column).values())
    if len(states) > MOST_STATES or column.kind == "date":
        raise InputError(
            f'The event column "{column.name}" has {len(states):,} different values. It should say whether each time '
            "ended in the event, as 1 and 0 do.",
            "event",
        )
    events = _guessed(column.name, states) if positive is None else _named(positive, states)
    return EventCoding(column=column.name, events=events, censored=tuple(each for each in states if each not in events))


def _states(column: Column) -> dict[float, Label]:
    values = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if column.levels:
        return {value: column.levels[int(value)] for value in values}
    return {value: int(value) if value.is_integer() else value for value in values}


def _named(positive: str, states: list[Label]) -> tuple[Label, ...]:
    by_key = {label_key(state): state for state in states}
    names = [positive.strip()] if label_key(positive.strip()) in by_key else map(str.strip, positive.split(","))
    events = []
    for name in names:
        if label_key(name) not in by_key:
            raise unknown("event", name, map(text_of, states), "positive")
        events.append(by_key[label_key(name)])
    return tuple(dict.fromkeys(events))


def _guessed(name: str, states: list[Label]) -> tuple[Label, ...]:
    """A wrong guess would turn the model upside down, so any doubt is a question."""
    texts = [fold(text_of(state)) for state in states]
    doubt = f'"{name}" holds {listing(map(text_of, states), MOST_STATES)}.'
    if len(states) <= 2:
        said = [
            -1 if _NOT_YET.search(text) else int(bool(_CAME.search(text))) for text in map(" ".join, map(words, texts))
        ]
        if set(texts) <= {*_YES, *_NO} or set(texts) == {"1", "2"}:
            said = [1 if text == "2" or (text in _YES and "2" not in texts) else -1 for text in texts]
            if _NAMES_THE_OPPOSITE.search(" ".join(words(name))):
                said, doubt = [0], f"{doubt} Under such a name, tables use either for the event."
        if 0 not in said and len(set(said)) == len(said):
            return tuple(state for state, sign in zip(states, said, strict=True) if sign > 0)
    raise which_is_the_event(doubt)


def which_is_the_event(doubt: str) -> InputError:
    way_out = "Say which value is the event with ", Remedy("positive"), ". The others then count as censored."
    return InputError(Message(f"{doubt} ", *way_out), "positive")
