"""Every key of a spec as a flag, generated from the spec itself. Values stay text: the spec validates them."""

import functools
import inspect
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic import BaseModel

from leanfit.errors import InputError
from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import json_or_text

Command = Callable[..., None]
_PAIR = re.compile(r"(.+?)=([^,=]*)(?:,|$)", re.DOTALL)
"""A name may hold commas and equals signs; a plain value holds neither."""
_BEFORE_JSON = re.compile(r'([^=]+)=\s*(?=[\[{"])')
_METAVARS = {tuple: "A,B", dict: "KEY=VALUE,..."}


def spec_flags(model: type[BaseModel] = JobSpec, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command a flag for each key of `model`, and passes those that were used as its parameter `keys`.

    A JobSpec also gets `--spec` and `--set`. Flags win over the file, and `--set` over flags.
    """
    names = sorted((name for name in model.model_fields if name not in without), key=_own_keys_first(model))
    flags = [_flag(model, name) for name in names]
    if model is JobSpec:
        flags += [
            _option("spec_file", "--spec", Path | None, "FILE", "Spec keys in JSON or TOML, or a result.json."),
            _option("settings", "--set", list[str] | None, "A.B=VALUE", "Any key, such as search.population=50."),
        ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_keys(spec_file: Path | None = None, settings: list[str] | None = None, **arguments: Any) -> None:
            keys = _read_spec_file(spec_file) if spec_file else {}
            for name in names:
                if (given := arguments.pop(name)) or given is False:
                    _assign(keys, model, name, given)
            for setting in settings or ():
                _apply_setting(keys, setting)
            command(keys=keys, **arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "keys"]
        required = sum(each.default is each.empty for each in own)
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own[:required], *flags, *own[required:])]
        with_keys.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_keys.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_keys

    return decorate


def _own_keys_first(model: type[BaseModel]) -> Callable[[str], bool]:
    return lambda name: name in ReadOptions.model_fields and model is not ReadOptions


def _shape(model: type[BaseModel], name: str) -> Any:
    """`tuple`, `dict`, or None for a single value or an unknown key."""
    shape = get_origin(model.model_fields[name].annotation) if name in model.model_fields else None
    return shape if shape in _METAVARS else None


def _flag(model: type[BaseModel], name: str) -> inspect.Parameter:
    field, shape = model.model_fields[name], _shape(model, name)
    if field.annotation is bool:
        return _option(name, f"--{name}/--no-{name}", bool | None, "", str(field.description))
    default = f" Default: {field.default}." if isinstance(field.default, str | int) else ""
    choices = [choice for part in get_args(field.annotation) for choice in get_args(part) if isinstance(choice, str)]
    listed = f" One of {', '.join(choices)}." if choices and choices[0] not in str(field.description) else ""
    kind = list[str] | None if shape or name == "target" else str | None
    form = field.examples[0] if field.examples else _METAVARS.get(shape, "X")
    return _option(name, f"--{name.replace('_', '-')}", kind, form, f"{field.description}{listed}{default}")


def _option(name: str, flag: str, kind: Any, metavar: str, text: str) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(flag, metavar=metavar or None, show_default=False, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _assign(keys: dict[str, Any], model: type[BaseModel], name: str, given: Any) -> None:
    """Lists go on unsplit: only the table knows whether `a,b` is one column or two."""
    if _shape(model, name) is dict:
        for entry in given:
            for key, value in _pairs(entry, name):
                _nest(keys, name, key.strip(), value)
    else:
        keys[name] = [[entry] for entry in given] if name == "together" else given


def _pairs(entry: str, name: str) -> Iterator[tuple[str, str]]:
    """A value that is a JSON list, object or string may hold commas and equals signs."""
    at = 0
    while at < len(entry):
        if pair := _json_pair(entry, at):
            key, value, at = pair
        elif plain := _PAIR.match(entry, at):
            key, value, at = plain[1], plain[2], plain.end()
            if value.lstrip().startswith(("[", "{")):
                raise InputError(
                    f'In --{name}, the value of "{key}" is not valid JSON. Names need double quotes.', name
                )
        else:
            raise InputError(f'--{name} takes pairs such as a=3,b=5, not "{entry}".', name)
        yield key, value


def _json_pair(entry: str, at: int) -> tuple[str, str, int] | None:
    """The name, the value and the start of the next pair."""
    if start := _BEFORE_JSON.match(entry, at):
        with suppress(ValueError):
            end = json.JSONDecoder().raw_decode(entry, start.end())[1]
            if entry[end : end + 1] in ("", ","):
                return start[1], entry[start.end() : end], end + 1
    return None


def _apply_setting(keys: dict[str, Any], setting: str) -> None:
    path, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f'--set takes KEY=VALUE, such as search.population=50, not "{setting}".')
    name, dot, key = path.partition(".")
    name = name.replace("-", "_")
    if dot:
        _nest(keys, name, key, value)
    elif _shape(JobSpec, name) and isinstance(parsed := json_or_text(value), list | dict):
        keys[name] = parsed
    else:
        _assign(keys, JobSpec, name, [value] if _shape(JobSpec, name) else value)


def _nest(keys: dict[str, Any], name: str, key: str, value: str) -> None:
    earlier = keys.get(name)
    keys[name] = {**(earlier if isinstance(earlier, dict) else {}), key: json_or_text(value)}


def _read_spec_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        keys = json.loads(text) if path.suffix == ".json" or text.lstrip().startswith("{") else tomllib.loads(text)
    except OSError as error:
        raise InputError(f'Cannot read the spec "{path}": {error.strerror}.') from None
    except ValueError as error:
        raise InputError(f'The spec "{path}" is neither JSON nor TOML: {error}.') from None
    keys = keys.get("spec") if isinstance(keys, dict) and "provenance" in keys else keys
    if not isinstance(keys, dict):
        raise InputError(f'The spec "{path}" must hold keys, as in {{"target": "depth"}}.')
    return keys
