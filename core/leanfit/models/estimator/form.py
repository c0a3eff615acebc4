"""An estimator as a spec holds it, a dotted class name and JSON `params`, and the way there and back.

Within `params`, `{"model": NAME, "params": {...}}` is another estimator, and `{"function": NAME}` one of `FUNCTIONS`.
"""

import inspect
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import JsonValue

from leanfit.errors import InputError, listing, unknown
from leanfit.models.estimator.classes import FUNCTIONS, is_estimator, is_part, listed_class, public_name, refusal
from leanfit.models.estimator.parameters import THREADS, check_grid, check_parameters, within

OUTPUT = "set_output"
"""Not a parameter, but what `set_output(transform=...)` was given."""
_NAMED_STEPS = ("steps", "transformers", "transformer_list", "estimators")


def build(name: str, params: Mapping[str, JsonValue]) -> Any:
    """The unfitted estimator, or an InputError if any part of it is not allowed."""
    with quoting(name):
        estimator = _instance(name, params, "model")
        check(estimator)
    return estimator


def check(estimator: Any) -> None:
    for each in within(estimator):
        check_parameters(each)
        check_grid(each)
        if hasattr(each, "_parameter_constraints"):
            each._validate_params()


@contextmanager
def quoting(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a library may raise anything
        raise refusal(f'"{name}" refuses its parameters: {type(error).__name__}: {error!s:.400}', "params") from error


def _instance(name: str, params: Mapping[str, JsonValue], key: str) -> Any:
    kind = listed_class(name, key)
    if not (is_estimator(kind) or is_part(kind)):
        raise refusal(f'"{name}" is not the class of an estimator.', key)
    accepted = inspect.signature(kind).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    own, nested = {}, {}
    for parameter, given in params.items():
        if "__" in parameter:
            nested[parameter] = value_of(parameter, given)
        elif parameter in accepted or (takes_any and parameter != OUTPUT):
            value = value_of(parameter, given)
            as_tuple = isinstance(value, list) and isinstance(getattr(accepted.get(parameter), "default", 0), tuple)
            own[parameter] = tuple(value) if as_tuple else value
        elif parameter != OUTPUT:
            raise unknown(f"{kind.__name__} parameter", parameter, accepted, "params")
    instance = kind(**own)
    if nested:
        instance.set_params(**nested)
    if OUTPUT in params:
        if params[OUTPUT] not in ("default", "pandas"):
            raise refusal(f'"{OUTPUT}" may be "pandas" or "default".', "params")
        instance.set_output(transform=params[OUTPUT])
    return instance


def value_of(path: str, given: Any) -> Any:
    """What the JSON of a parameter such as `ridge__alpha` stands for. JSON has no tuples, and only text for keys."""
    parameter = path.rpartition("__")[2]
    if isinstance(given, list):
        items = [value_of("", item) for item in given]
        if parameter == "monotone_constraints":  # XGBoost would take a list for a dictionary
            return tuple(items)
        return (
            [tuple(item) if isinstance(item, list) else item for item in items] if parameter in _NAMED_STEPS else items
        )
    if not isinstance(given, dict):
        return given
    if isinstance(given.get("model"), str) and given.keys() <= {"model", "params"}:
        return _instance(given["model"], given.get("params", {}), "params")
    if given.keys() == {"function"}:
        if given["function"] not in FUNCTIONS:
            cause = f"A parameter may not call {given['function']!r:.60}."
            raise refusal(f"{cause} Choose from {listing(FUNCTIONS)}.", "params")
        return FUNCTIONS[given["function"]]
    return {int(key) if _is_class_code(parameter, key) else key: value_of(key, item) for key, item in given.items()}


def _is_class_code(path: str, key: str) -> bool:
    return path.rpartition("__")[2].startswith("class_weight") and bool(re.fullmatch(r"-?\d+", key))


def form_of(estimator: Any) -> tuple[str, dict[str, JsonValue]]:
    """The name and `params` that `build` takes, or an InputError that says why there are none."""
    with quoting(type(estimator).__name__):
        form = _instance_form(estimator)
    build(form["model"], form["params"])
    return form["model"], form["params"]


def _instance_form(instance: Any) -> dict[str, Any]:
    kind, name = type(instance), public_name(type(instance))
    if listed_class(name) is not kind:
        raise refusal(f'"{name}" is another class than this estimator\'s.')
    if "_metadata_request" in vars(instance) or name.startswith("sklearn.frozen."):
        raise refusal(f"This {kind.__name__} holds more than its parameters.")
    accepted = inspect.signature(kind).parameters
    given = instance.get_params(deep=False) if is_estimator(kind) else {key: getattr(instance, key) for key in accepted}
    defaults = {key: each.default for key, each in accepted.items()}
    params = {
        key: _json(key, value)
        for key, value in given.items()
        if key not in THREADS and not _is_default(value, defaults.get(key, _inherited(kind, key)))
    }
    if output := getattr(instance, "_sklearn_output_config", {}).get("transform"):
        params[OUTPUT] = output
    return {"model": name, "params": params}


def _inherited(kind: Any, parameter: str) -> Any:
    """The default of a parameter that the class passes on to its base, as XGBoost's do."""
    found = (inspect.signature(base.__init__).parameters.get(parameter) for base in kind.__mro__)
    return next((each.default for each in found if each), inspect.Parameter.empty)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and repr(value) == repr(default))


def _json(parameter: str, value: Any) -> Any:
    if is_estimator(type(value)) or is_part(type(value)):
        return _instance_form(value)
    if name := next((name for name, function in FUNCTIONS.items() if function is value), None):
        return {"function": name}
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_json(parameter, item) for item in value]
    if isinstance(value, dict):
        keys = [str(key) for key in value]
        if all(isinstance(key, str) != _is_class_code(parameter, str(key)) for key in value):
            return {key: _json(key, item) for key, item in zip(keys, value.values(), strict=True)}
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise refusal(f'Its parameter "{parameter}" holds {value!r:.60}, which cannot be written as JSON.', "params")
