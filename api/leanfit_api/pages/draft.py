"""A form as its user left it, and the changes that its buttons and controls ask for."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import FormData

from leanfit.errors import InputError
from leanfit.names import fold
from leanfit.spec.messages import Remedy, message_of
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit_api.pages.spec_form import BY_KEY, OPTIONS, READING, Option, lines_of, to_keys

Edit = tuple[str, str, bool]
"""A key, a text, and whether to add that text or to remove it."""
_CHANGE = TypeAdapter(list[Edit])


def change_of(*edits: Edit | Remedy) -> str:
    """The value of a button or a choice that is named `change`."""
    return json.dumps([_edit_for(edit) if isinstance(edit, Remedy) else edit for edit in edits])


def _edit_for(remedy: Remedy) -> Edit:
    value = ("no", "yes")[remedy.value] if isinstance(remedy.value, bool) else remedy.value
    return remedy.key, str(value), True


@dataclass(frozen=True)
class Draft:
    """`texts` and `errors` are by spec key."""

    texts: dict[str, str] = field(default_factory=dict)
    drop: tuple[str, ...] = ()
    errors: dict[str, str] = field(default_factory=dict)
    name: str = ""
    """Of the job."""
    also: tuple[str, ...] = ()
    """The targets after the first."""

    @classmethod
    def of(cls, form: FormData) -> Self:
        texts = {option.key: str(form[option.key]) for option in OPTIONS if option.key in form}
        drop, also = (tuple(map(str, form.getlist(key))) for key in ("drop", "also"))
        return cls(texts, drop, also=also, name=str(form.get("name", ""))).changed(map(str, form.getlist("change")))

    def changed(self, changes: Iterable[str]) -> Self:
        try:
            edits = [edit for change in changes if change for edit in _CHANGE.validate_json(change)]
        except ValidationError:
            raise InputError("The form is damaged. Open it again.") from None
        texts, drop = dict(self.texts), dict.fromkeys(self.drop)
        for path, text, wanted in edits:
            key, _, setting = path.partition(".")
            if key == "drop":
                drop[text] = None
            elif key in BY_KEY and BY_KEY[key].has_lines:
                line = " ".join((f"{setting} = {text}" if setting else text).split())
                others = [other for other in lines_of(texts.get(key, "")) if fold(other) != fold(line)]
                texts[key] = "\n".join([*others, line] if wanted else others)
            else:
                texts[key] = text if wanted else ""
        return replace(self, texts=texts, drop=tuple(drop))

    def over(self, texts: Mapping[str, str]) -> Self:
        """With these for the fields that it does not have."""
        return replace(self, texts={**texts, **self.texts})

    def lines(self, key: str) -> list[str]:
        return lines_of(self.texts.get(key, ""))

    def shows(self, options: Iterable[Option]) -> bool:
        """Whether any of these is filled in or at fault, and so must not be folded away."""
        return any(self.texts.get(option.key) or option.key in self.errors for option in options)

    def read_options(self, without: Iterable[str] = ()) -> ReadOptions:
        return validated(ReadOptions, to_keys(self.texts | dict.fromkeys(without, ""), READING))

    def keys(self) -> dict[str, Any]:
        if not self.texts.get("target"):
            raise InputError("Choose the column to predict.", "target")
        targets = list(dict.fromkeys([self.texts["target"], *self.also]))
        keys = to_keys(self.texts) | {"drop": [name for name in self.drop if name not in targets]}
        return keys | ({"target": targets} if targets[1:] else {})

    def refused(self, error: InputError, otherwise: str) -> Self:
        """With the error beside its field, if the form has that: one in `search.population` is in `search`."""
        key = (error.field or "").partition(".")[0]
        has_field = key in self.texts or (key == "drop" and self.drop)
        return replace(self, errors={key if has_field else otherwise: message_of(error)} | self.errors)
