"""What the scheduler needs from whatever answers its requests."""

from collections.abc import Collection
from typing import Protocol

from leanfit.evaluation.requests import Answer, Request


class Evaluator(Protocol):
    """Answers the requests of one job, about one problem. Only the job's own thread calls it."""

    def submit(self, ticket: int, request: Request) -> None:
        """Queue a request, without waiting."""

    def withdraw(self, tickets: Collection[int]) -> None:
        """Stop work on these requests; no answer to them is ever collected."""

    def collect(self, timeout: float) -> list[tuple[int, Answer]]:
        """The answers that are ready, waiting at most `timeout` seconds for one. Raises if a request failed."""
