"""Simulated cost, for the processes that a rig starts as paced.

Answers are real, but each candidate first sleeps for the seconds that a file holds. A request with the metric
POISON kills the process that takes it.
"""

import os
import signal
import time
from pathlib import Path

from leanfit.data.problem import Problem
from leanfit.evaluation import answering
from leanfit.evaluation.requests import Answer, Request, Score

POISON = "mae"


def slow_down(pace: Path) -> None:
    """Call it before anything imports `answer` by name."""
    answer = answering.answer

    def paced(problem: Problem, request: Request) -> Answer:
        if isinstance(request, Score):
            if request.metric == POISON:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(float(pace.read_text()) * len(request.candidates))
        return answer(problem, request)

    answering.answer = paced
