"""Every error that leanfit raises on purpose, and the lists of names in its messages."""

import difflib
from collections.abc import Collection, Iterable


class LeanfitError(Exception):
    """A failure whose message is fit to show to the user as it is."""


class InputError(LeanfitError, ValueError):
    """The file, the table or the spec cannot be used: exit status 2, or a 4xx problem document.

    `field` is the spec key at fault (`target`, `search.population`), where there is one.
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class LimitError(InputError):
    """The input is past one of the stated limits."""


class JobError(LeanfitError):
    """A job that was accepted could not be finished."""


def unknown(kind: str, name: str, known: Iterable[str], field: str | None = None) -> InputError:
    """The error for a name that is not among `known`, with the nearest one or a list of them."""
    names = list(known)
    by_folded = {other.casefold(): other for other in names}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        hint = f'Did you mean "{by_folded[nearest[0]]}"?'
    else:
        hint = f"Choose from {listing(names)}." if names else "There are none."
    return InputError(f'No {kind} "{name}". {hint}', field)


def listing(names: Iterable[object], most: int = 10) -> str:
    """Names quoted for a sentence, cut short after `most`."""
    quoted = [f'"{name}"' for name in names]
    return first_few(quoted[:most], len(quoted))


def first_few(shown: Collection[object], total: int) -> str:
    """As in "3, 8 and 12 more"."""
    return ", ".join(map(str, shown)) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
