"""From what a user typed to checked keys. Pydantic's findings become one sentence that names the key."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from leanfit.errors import InputError, unknown

Keys = TypeVar("Keys", bound=BaseModel)


def json_or_text(text: str) -> Any:
    """The value of a nested key as it is typed: `3`, `[1, 2]` or `poly`."""
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()


def validated(model: type[Keys], values: Mapping[str, Any], prefix: str = "") -> Keys:
    """`values` as a `model`, or an InputError. `prefix` is the keys' place in the spec, such as "search."."""
    for key in values:
        if key not in model.model_fields:
            raise unknown("spec key", f"{prefix}{key}", [prefix + name for name in model.model_fields], prefix + key)
    try:
        return model.model_validate(values)
    except UnicodeEncodeError:
        raise InputError("The spec holds text that is not valid Unicode.") from None
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise cause from None
        field = prefix + str(first["loc"][0])
        if first["type"] == "missing":
            raise InputError(f'The spec needs "{field}".', field) from None
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(f'"{field}" cannot be {first["input"]!r:.60}: {reason}.', field) from None
