"""The spec as a form: its keys as text to edit, and that text as keys again. The spec alone validates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from leanfit.errors import InputError
from leanfit.spec.job import JobSpec, MetricName, Task
from leanfit.spec.labels import as_field, label_of
from leanfit.spec.messages import message_of, worded
from leanfit.spec.reading import ReadOptions
from leanfit.spec.registry import FAMILIES, STRATEGIES
from leanfit.spec.validation import json_or_text, validated


@dataclass(frozen=True)
class Option:
    """A `column` is a name to type or pick; `lines` and `sets` hold an entry a line; `pairs` hold name = value."""

    key: str
    kind: Literal["text", "column", "lines", "sets", "pairs"] = "text"
    choices: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return label_of(self.key)

    @property
    def hint(self) -> str:
        forms = {"lines": " One a line.", "sets": " A set a line: a, b.", "pairs": " One a line, as name = value."}
        return f"{JobSpec.model_fields[self.key].description}{forms.get(self.kind, '')}"

    @property
    def default(self) -> str:
        default = JobSpec.model_fields[self.key].default
        return str(default) if isinstance(default, str | int) else ""


@dataclass(frozen=True)
class Draft:
    """A form as its user left it. `texts` and `errors` are by spec key."""

    texts: dict[str, str] = field(default_factory=dict)
    drop: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)

    def shows(self, options: tuple[Option, ...]) -> bool:
        """Whether any of these is filled in or at fault, and so must not be folded away."""
        return any(self.texts.get(option.key) or option.key in self.errors for option in options)

    def read_options(self) -> ReadOptions:
        return validated(ReadOptions, to_keys(self.texts, READING))

    def refused(self, error: InputError, otherwise: str) -> "Draft":
        """With the error beside its field: one in `search.population` is in `search`."""
        key = (error.field or "").partition(".")[0]
        return replace(self, errors={key if key in self.texts else otherwise: worded(message_of(error), as_field)})


LAYOUT = (Option("sheet"), Option("header"), Option("encoding"))
READING = (
    *LAYOUT,
    Option("missing", "lines"),
    Option("categorical", "lines"),
)
GROUPS = {
    "Columns": (
        Option("max_size"),
        Option("size"),
        Option("budget"),
        Option("keep", "lines"),
        Option("together", "sets"),
        Option("costs", "pairs"),
    ),
    "Rows": (
        Option("groups", "column"),
        Option("time", "column"),
        Option("weights", "column"),
    ),
    "Target": (
        Option("task", choices=get_args(Task)),
        Option("metric", choices=get_args(MetricName)),
        Option("transform", choices=("log",)),
        Option("positive"),
    ),
    "Search": (
        Option("strategy", choices=tuple(STRATEGIES)),
        Option("model", choices=tuple(FAMILIES)),
        Option("time_limit"),
        Option("cv"),
        Option("outer"),
        Option("repeats"),
        Option("search", "pairs"),
        Option("params", "pairs"),
        Option("seed"),
    ),
}
OPTIONS = (*READING, *(option for group in GROUPS.values() for option in group))


def texts_of(form: Mapping[str, Any], options: tuple[Option, ...]) -> dict[str, str]:
    return {option.key: str(form.get(option.key, "")) for option in options}


def to_keys(texts: Mapping[str, str], options: tuple[Option, ...] = OPTIONS) -> dict[str, Any]:
    """The spec keys of the options that are filled in."""
    return {option.key: _parse(option, text) for option in options if (text := texts.get(option.key, "").strip())}


def to_texts(keys: Mapping[str, Any]) -> dict[str, str]:
    return {option.key: _write(option, keys[option.key]) for option in OPTIONS if keys.get(option.key) is not None}


def in_brief(keys: Mapping[str, Any]) -> str:
    """A job's options on one line."""
    texts = {"drop": "\n".join(keys.get("drop", ())), **to_texts(keys)}
    return "; ".join(f"{key}: {', '.join(text.splitlines())}" for key, text in texts.items() if text) or "defaults"


def _parse(option: Option, text: str) -> Any:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    match option.kind:
        case "lines":
            return lines
        case "sets":
            return [[line] for line in lines]
        case "pairs":
            return dict(_pair(line, option.key) for line in lines)
        case _:
            return text


def _pair(line: str, key: str) -> tuple[str, Any]:
    name, equals, value = line.rpartition("=")
    if not equals:
        raise InputError(f'Write "{line:.60}" as name = value.', key)
    return name.strip(), json_or_text(value)


def _write(option: Option, value: Any) -> str:
    match option.kind:
        case "lines":
            return "\n".join(value)
        case "sets":
            return "\n".join(",".join(names) for names in value)
        case "pairs":
            return "\n".join(f"{name} = {json.dumps(setting)}" for name, setting in value.items())
        case _:
            return str(value)
