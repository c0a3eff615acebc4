"""Messages as data. A way out is a key and a value, which each interface words in its own terms."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Remedy:
    """A key to set: to `value`, or with None to a value of the user's choice. It reads as a noun, as in "use X".

    A key within `search` or `params` is dotted, as in `search.components`.
    """

    key: str
    value: str | bool | int | float | None = None


Part = str | Remedy
Terms = Callable[[Remedy], str]
"""How an interface words a remedy."""


def as_json(remedy: Remedy) -> str:
    key, _, inner = remedy.key.partition(".")
    value = {inner: remedy.value} if inner else remedy.value
    return f'"{remedy.key}"' if remedy.value is None else f'"{key}": {json.dumps(value, ensure_ascii=False)}'


def as_keyword(remedy: Remedy) -> str:
    if remedy.value is None:
        return f'"{remedy.key}"'
    key, _, inner = remedy.key.partition(".")
    value = json.dumps(remedy.value, ensure_ascii=False) if isinstance(remedy.value, str) else remedy.value
    return f'{key}={{"{inner}": {value}}}' if inner else f"{key}={value}"


class Message(str):
    """Sentences with remedies in them. As plain text, it words them as Python's keywords.

    Join one to other text with `Message(before, message)`, as an f-string would lose its parts.
    """

    parts: tuple[Part, ...]

    def __new__(cls, *pieces: Part) -> Self:
        parts = tuple(part for piece in pieces for part in parts_of(piece))
        message = super().__new__(cls, _joined(parts, as_keyword))
        message.parts = parts
        return message

    @classmethod
    def of(cls, stored: Any) -> Self:
        """From plain text, or from a list of parts as JSON holds it."""
        try:
            pieces = [stored] if isinstance(stored, str) else stored
            return cls(*(piece if isinstance(piece, Part) else Remedy(**piece) for piece in pieces))
        except TypeError:
            raise ValueError("it should be text, or a list of texts and remedies") from None


def parts_of(piece: Part) -> tuple[Part, ...]:
    return piece.parts if isinstance(piece, Message) else (piece,)


def worded(text: str, terms: Terms) -> str:
    return _joined(parts_of(text), terms)


def message_of(error: Exception) -> str:
    """The error's text, with its parts if it has any."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def _joined(parts: tuple[Part, ...], terms: Terms) -> str:
    return "".join(part if isinstance(part, str) else terms(part) for part in parts)
