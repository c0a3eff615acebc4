"""The spec's keys as the pages label them."""

from leanfit.spec.messages import Remedy

_LABELS = {
    "header": "Header line",
    "skip": "Lines to skip",
    "decimal": "Decimal mark",
    "missing": "Missing values",
    "undetected": "Under the detection limit",
    "numeric": "Numeric columns",
    "categorical": "Categorical columns",
    "drop": "Leave out",
    "max_size": "Most columns",
    "size": "Exact number of columns",
    "positive": "Positive class",
    "event": "Event column",
    "per_target": "For one target only",
    "cv": "Inner folds",
    "outer": "Outer folds",
    "search": "Search settings",
    "params": "Model settings",
}


def label_of(key: str) -> str:
    return _LABELS.get(key, key.replace("_", " ").capitalize())


def as_field(remedy: Remedy) -> str:
    key, _, inner = remedy.key.partition(".")
    if inner:
        return as_field(Remedy(key, inner if remedy.value is None else f"{inner} = {remedy.value}"))
    field = f'the field "{label_of(remedy.key)}"'
    return field if remedy.value is None or remedy.value is True else f'"{remedy.value}" in {field}'
