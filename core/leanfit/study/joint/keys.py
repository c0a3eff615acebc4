"""Which of a job's keys each of its targets gets."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from leanfit.errors import InputError, listing, unknown
from leanfit.names import find_name
from leanfit.spec.job import JobSpec, parse_spec
from leanfit.spec.messages import Message, Remedy, message_of

Planned = TypeVar("Planned")
OWN_KEYS = ("task", "transform", "preprocess", "metric", "positive", "model", "params", "sensitivity", "specificity")
"""Given for the whole job, each holds for the targets that it suits."""
NAMED_KEYS = ("event", "horizon")
"""They would suit any number, so they must say which target they are for."""
_GOES_WITH = {"model": ("params",)}


def keys_by_target(spec: JobSpec, names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """What `per_target` gives each."""
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    allowed = [*OWN_KEYS, *NAMED_KEYS]
    for path, value in spec.per_target.items():
        typed, _, key = path.rpartition(".")
        if not typed or key not in allowed:
            raise InputError(
                f'"per_target" takes a target and one of its keys, such as "{names[-1]}.metric", not "{path}". '
                f"The keys are {listing(allowed)}.",
                "per_target",
            )
        if (name := find_name(typed, names)) is None:
            raise unknown("target", typed, names, "per_target")
        own[name][key] = value
    for key in NAMED_KEYS if len(names) > 1 else ():
        if (value := getattr(spec, key)) is not None:
            remedy = Remedy(f"per_target.{names[0]}.{key}", str(value))
            raise InputError(Message(f'Say which target "{key}" is for, as with ', remedy, "."), key)
    return own


def spec_for(spec: JobSpec, target: str, own: dict[str, Any], without: Sequence[str] = ()) -> JobSpec:
    """The spec of one target. With a model of its own, it does not take the job's `params`."""
    gone = {*without, *(other for key in (*without, *own) for other in _GOES_WITH.get(key, ())), "per_target"}
    return parse_spec(spec.model_dump(exclude=gone, exclude_unset=True) | own | {"target": target})


def with_keys_that_suit(
    spec: JobSpec, own: dict[str, dict[str, Any]], plan: Callable[[JobSpec], Planned]
) -> dict[str, tuple[JobSpec, Planned, list[str]]]:
    """Each target's spec, what `plan` makes of that, and notes on the keys that it goes without.

    A key that suits no target is an error.
    """
    given = [key for key in spec.model_dump(exclude_defaults=True) if key in OWN_KEYS]
    planned = {}
    refusals: dict[str, dict[str, InputError]] = {key: {} for key in given}
    for name in own:
        while name not in planned:
            without = [key for key in given if name in refusals[key]]
            try:
                suited = spec_for(spec, name, own[name], without)
                notes = [f'"{key}" does not suit "{name}", which has its default.' for key in without]
                planned[name] = suited, plan(suited), notes
            except InputError as error:
                key = (error.field or "").partition(".")[0]
                if key == "target" and "task" in given and "task" not in (*without, *own[name]):
                    key = "task"  # as when it has too many values to be classes
                if key not in given or key in own[name] or key in without:
                    raise about(name, error, "per_target" if key in own[name] else error.field) from None
                refusals[key][name] = error
    for key, errors in refusals.items():
        if errors and all(name in errors or key in own[name] for name in own):
            reasons = dict.fromkeys(map(message_of, errors.values()))
            raise InputError(Message(f'"{key}" suits none of the targets.', *(Message(" ", r) for r in reasons)), key)
    return planned


def about(target: str, error: InputError, field: str | None) -> InputError:
    """The same error, which now names the target."""
    text = message_of(error)
    return type(error)(text if f'"{target}"' in text else Message(f'For "{target}": ', text), field)
