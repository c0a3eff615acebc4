"""The spec as a form: its keys as text to edit, and that text as keys again. The spec alone validates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from leanfit.spec.job import JobSpec, TaskName
from leanfit.spec.labels import label_of
from leanfit.spec.registry import FAMILIES, METRICS, STRATEGIES
from leanfit_api.pages.typed import typed_costs, typed_number, typed_settings

_FORMS = {
    "lines": " One a line.",
    "sets": " A set a line: a, b.",
    "pairs": " One a line, as name = value.",
    "costs": " One a line, as name = cost, or pasted from a spreadsheet.",
}


@dataclass(frozen=True)
class Option:
    """A `column` is a name to type or pick. The kinds in `_FORMS` hold an entry a line. `choices` have labels."""

    key: str
    kind: Literal["text", "number", "column", "lines", "sets", "pairs", "costs"] = "text"
    choices: Mapping[str, str] = field(default_factory=dict)
    suggestions: tuple[str, ...] = ()
    """Offered as one types, where other text is valid too."""

    @property
    def label(self) -> str:
        return label_of(self.key)

    @property
    def has_lines(self) -> bool:
        return self.kind in _FORMS

    @property
    def hint(self) -> str:
        return f"{JobSpec.model_fields[self.key].description}{_FORMS.get(self.kind, '')}"

    @property
    def default(self) -> str:
        default = JobSpec.model_fields[self.key].default
        return str(default) if type(default) in (str, int) else ""


def one_of(key: str, *choices: str) -> Option:
    return Option(key, choices=dict(zip(choices, choices, strict=True)))


_SEPARATORS = {",": "comma", ";": "semicolon", "tab": "tab", "space": "spaces", **{mark: mark for mark in "|:~^#"}}
LAYOUT = (
    Option("sheet"),
    Option("header"),
    Option("skip"),
    Option("separator", choices=_SEPARATORS | {"none": "none"}),
    Option("decimal", choices={".": "point", ",": "comma"}),
    Option("transpose", choices={"no": "no", "yes": "samples are in columns"}),
    Option("encoding"),
)
SPELLINGS = (Option("missing", "lines"), Option("undetected", "lines"))
CELLS = (*SPELLINGS, Option("categorical", "lines"), Option("numeric", "lines"))
READING = (*LAYOUT, *CELLS)
GROUPS = {
    "Columns": (
        Option("max_size"),
        Option("size"),
        Option("budget", "number"),
        Option("keep", "lines"),
        Option("together", "sets"),
        Option("costs", "costs"),
        Option("preprocess", "lines"),
    ),
    "Rows": (Option("groups", "column"), Option("time", "column"), Option("weights", "column")),
    "Target": (
        one_of("task", *get_args(TaskName)),
        one_of("metric", *METRICS),
        one_of("transform", "log"),
        Option("positive"),
        Option("sensitivity", "number"),
        Option("specificity", "number"),
        Option("event", "column"),
        Option("horizon", "number"),
        Option("per_target", "pairs"),
    ),
    "Search": (
        one_of("strategy", *STRATEGIES),
        Option("model", suggestions=tuple(FAMILIES)),
        Option("time_limit", "number"),
        Option("cv"),
        Option("outer"),
        Option("repeats"),
        Option("search", "pairs"),
        Option("params", "pairs"),
        Option("seed"),
    ),
}
OPTIONS = (Option("target"), *READING, *(option for group in GROUPS.values() for option in group))
"""Every key but `drop`, which is ticked."""
BY_KEY = {option.key: option for option in (Option("drop", "lines"), *OPTIONS)}


def to_keys(texts: Mapping[str, str], options: tuple[Option, ...] = OPTIONS) -> dict[str, Any]:
    """The spec keys of the options that are filled in."""
    return {option.key: _parse(option, text) for option in options if (text := texts.get(option.key, "").strip())}


def to_texts(keys: Mapping[str, Any]) -> dict[str, str]:
    """The text of each key that has a value."""
    texts = {key: _write(option, keys[key]) for key, option in BY_KEY.items() if keys.get(key) is not None}
    return {key: text for key, text in texts.items() if text}


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _parse(option: Option, text: str) -> Any:
    match option.kind:
        case "lines":
            return lines_of(text)
        case "sets":
            return [[line] for line in lines_of(text)]
        case "pairs":
            return typed_settings(lines_of(text), option.key)
        case "costs":
            return typed_costs(lines_of(text), option.key)
        case "number":
            return typed_number(text, option.key)
        case _:
            return text


def _write(option: Option, value: Any) -> str:
    match option.kind:
        case "lines":
            return "\n".join(value)
        case "sets":
            return "\n".join(",".join(names) for names in value)
        case "pairs" | "costs":
            return "\n".join(f"{name} = {json.dumps(setting)}" for name, setting in value.items())
        case _:
            return "" if value is False else "yes" if value is True else str(value)
