"""A spec's `target`: one name, or a list of them."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

MOST_TARGETS = 50


class TargetList(str):
    """Several entries, which read as `depth, quality` and are stored as a list."""

    entries: tuple[str, ...]

    def __new__(cls, entries: Iterable[str]) -> Self:
        listed = tuple(entries)
        target = super().__new__(cls, ", ".join(listed))
        target.entries = listed
        return target

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.entries,)


def entries_of(target: str) -> tuple[str, ...]:
    """Only the table knows whether an entry such as `a,b` is one column or two."""
    return target.entries if isinstance(target, TargetList) else (target,)


def as_target(value: Any) -> str:
    """From a name or a list, as it is typed or stored. A list of one is that one."""
    if isinstance(value, TargetList):
        return value
    entries = value if isinstance(value, list | tuple) else [value]
    if not entries or any(isinstance(entry, bool) or not isinstance(entry, str | int | float) for entry in entries):
        raise ValueError("it should be a column's name, or a list of names")
    names = [str(entry).encode().decode() for entry in entries]
    return names[0] if len(names) == 1 else TargetList(names)


def stored_target(target: str) -> Any:
    return list(target.entries) if isinstance(target, TargetList) else target


def dotted(per_target: Any) -> Any:
    """`{"quality": {"metric": "roc_auc"}}` as `{"quality.metric": "roc_auc"}`."""
    if not isinstance(per_target, Mapping):
        return per_target
    flat: dict[str, Any] = {}
    for name, value in per_target.items():
        nested = isinstance(value, Mapping) and not str(name).endswith(".params")
        flat |= {f"{name}.{key}": each for key, each in value.items()} if nested else {name: value}
    return flat


TargetKey = Annotated[
    str,
    PlainValidator(as_target),
    PlainSerializer(stored_target),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]
