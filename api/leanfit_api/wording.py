"""The library's messages for those who have no command line."""

import re

from leanfit.spec.job import JobSpec

_FLAGS = "|".join(JobSpec.model_fields).replace("_", "-")
# A user's own text stands in quotes, or straight after a flag, and is passed over.
_FLAG = re.compile(rf"\"[^\"]*\"|(?<= )--({_FLAGS})(?![\w-])( '[^']*'| --\S+)?")


def in_keys(message: str) -> str:
    """With `"max_size"` for `--max-size`: the name of the key, and of its field on the pages."""
    return _FLAG.sub(_as_key, message)


def _as_key(found: re.Match[str]) -> str:
    flag, value = found.groups("")
    return f'"{flag.replace("-", "_")}"{value}' if flag else found[0]
