"""A target's columns are ranked when they are shared out, and its own search then asks for the same rankings."""

from collections.abc import Collection, Hashable

from leanfit.data.problem import Problem
from leanfit.evaluation.evaluator import Evaluator
from leanfit.evaluation.requests import Answer, Rank, Request

Rankings = dict[Hashable, Answer]


class Remembering:
    """An evaluator that answers from `known` a ranking of all the columns that it has made before."""

    def __init__(self, evaluator: Evaluator, problem: Problem, known: Rankings) -> None:
        self._evaluator, self._rows, self._known = evaluator, len(problem.y), known
        self._asked: dict[int, Hashable] = {}
        self._ready: dict[int, Answer] = {}

    def submit(self, ticket: int, request: Request) -> None:
        if isinstance(request, Rank) and request.mask.all():
            key = request.rows.path, min(request.rows.most or self._rows, self._rows), request.method, request.log
            if key in self._known:
                self._ready[ticket] = self._known[key]
                return
            self._asked[ticket] = key
        self._evaluator.submit(ticket, request)

    def withdraw(self, tickets: Collection[int]) -> None:
        for ticket in tickets:
            self._asked.pop(ticket, None)
        self._evaluator.withdraw([ticket for ticket in tickets if self._ready.pop(ticket, None) is None])

    def collect(self, timeout: float) -> list[tuple[int, Answer]]:
        ready, self._ready = self._ready, {}
        answers = self._evaluator.collect(0.0 if ready else timeout)
        self._known |= {self._asked.pop(ticket): answer for ticket, answer in answers if ticket in self._asked}
        return [*ready.items(), *answers]
