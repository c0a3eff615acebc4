"""A control for each guess of the reader: the layout, each column's kind and each odd spelling."""

from dataclasses import dataclass, replace

from leanfit.data.inspection import Inspection
from leanfit.names import fold
from leanfit.reading.missing import NO_CODES
from leanfit.spec.messages import Remedy
from leanfit_api.pages.draft import Draft, change_of
from leanfit_api.pages.spec_form import LAYOUT, Option, to_texts

MOST_KINDS = 500
"""So many columns get a control for their kind, the unusual ones first. A browser is slow with thousands."""
_KINDS = {"categorical": "category", "numeric": "number"}
_MEANINGS = {"missing": "no value", "undetected": "under the detection limit"}
_READ_AS = {"unread": "not settled", "low": "a low value", "high": "a high value", "number": "a real value"}

Choices = dict[str, str]
"""Labels, each with the change that it asks for. The first is the present state, and changes nothing."""


@dataclass(frozen=True)
class Spelling:
    text: str
    count: int
    columns: list[str]
    choices: Choices
    unread: bool = False


@dataclass(frozen=True)
class Panel:
    layout: list[Option]
    """Those that apply to this kind of file."""
    guessed: dict[str, str]
    kinds: dict[str, Choices]
    spellings: list[Spelling]
    all_missing: str | None
    """The change that makes every unread spelling a missing cell, where there are several."""


def panel_of(inspection: Inspection, draft: Draft) -> Panel:
    used = inspection.read_as.model_dump()
    layout = [
        replace(option, choices={name: name for name in inspection.sheets}) if option.key == "sheet" else option
        for option in LAYOUT
        if used[option.key] is not None or not inspection.first_rows or draft.shows([option])
    ]
    guessed = {"transpose": "no"} | {key: text for key, text in to_texts(used).items() if not draft.texts.get(key)}
    named = {fold(name): key for key in _KINDS for name in draft.lines(key)}
    ranked = sorted(inspection.columns, key=lambda each: (not each.problem, each.kind == "number"))[:MOST_KINDS]
    kinds = {each.name: _choices(each.name, each.kind, named.get(fold(each.name)), _KINDS) for each in ranked}
    spellings = _spellings(inspection, draft)
    unread = [Remedy("missing", spelling.text) for spelling in spellings if spelling.unread]
    return Panel(layout, guessed, kinds, spellings, change_of(*unread) if len(unread) > 1 else None)


def _spellings(inspection: Inspection, draft: Draft) -> list[Spelling]:
    settled = {fold(text): (text, key) for key in _MEANINGS for text in draft.lines(key) if text != NO_CODES}
    found = []
    for odd in inspection.odd_spellings:
        key = settled.pop(fold(odd.text), (None, None))[1]
        open_code = odd.read_as == "number" and NO_CODES not in draft.lines("missing")
        read_as = "unread" if open_code else odd.read_as
        choices = _choices(odd.text, _MEANINGS[key] if key else _READ_AS[read_as], key, _MEANINGS)
        if open_code:
            choices[_READ_AS["number"]] = change_of(Remedy("missing", NO_CODES))
        found.append(Spelling(odd.text, odd.count, list(odd.columns), choices, read_as == "unread"))
    found += [Spelling(text, 0, [], _choices(text, _MEANINGS[key], key, _MEANINGS)) for text, key in settled.values()]
    return sorted(found, key=lambda spelling: spelling.text)


def _choices(text: str, present: str, named_in: str | None, labels: dict[str, str]) -> Choices:
    """`text` may stand in one of the keys in `labels`, and now stands in `named_in`."""
    undo = [(named_in, text, False)] if named_in else []
    others = {label: change_of(*undo, (key, text, True)) for key, label in labels.items() if label != present}
    return {present: "", **others, **({"automatic": change_of(*undo)} if undo else {})}
