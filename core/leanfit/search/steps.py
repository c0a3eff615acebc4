"""How a search asks for work: it is a generator that yields requests and resumes with their answers."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from leanfit.evaluation.requests import Fit, Fits, Rank, Ranking, Request, Score, Scores

Value = TypeVar("Value")


class TimeUp(Exception):
    """Raised in a timed search, in place of an answer, once the time limit is near."""


@dataclass(frozen=True)
class Branches:
    """Generators to run side by side. If `timed`, they and their own branches are subject to TimeUp."""

    steps: Sequence["Steps[Any]"]
    timed: bool


Steps = Generator[Request | Branches | None, Any, Value]


def pause() -> Steps[None]:
    """Let other searches, cancelling and the time limit have their turn, where there is nothing to ask."""
    yield None


@overload
def ask(request: Score) -> Steps[Scores]: ...
@overload
def ask(request: Fit) -> Steps[Fits]: ...
@overload
def ask(request: Rank) -> Steps[Ranking]: ...
def ask(request: Request) -> Steps[Any]:
    return (yield request)


def side_by_side(steps: Sequence[Steps[Value]], timed: bool = False) -> Steps[list[Value]]:
    """The results of independent generators, in order. A TimeUp that one lets through is raised here."""
    return (yield Branches(steps, timed)) if steps else []
