"""The steps that the key `preprocess` can name."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from leanfit.errors import InputError, unknown

SPECTRAL = ("snv", "derivative", "second-derivative")
"""Model files hold places in this."""
NAMES = ("none", "log", *SPECTRAL)


def _split(value: Any) -> Any:
    entries = [value] if isinstance(value, str) else () if value is None else value
    if not isinstance(entries, list | tuple):
        return value
    return [name.strip().lower() for entry in entries for name in str(entry).split(",") if name.strip()]


def _known(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name not in NAMES:
            raise unknown("preprocessing step", name, NAMES, "preprocess")
    if "none" in names and len(set(names)) > 1:
        raise InputError('"preprocess" cannot be none and also name a step.', "preprocess")
    return tuple(dict.fromkeys(names))


Steps = Annotated[tuple[str, ...], BeforeValidator(_split), AfterValidator(_known)]
