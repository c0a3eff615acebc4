"""`leanfit`, with simulated cost: python -m benchmarks.cluster.paced PACE_FILE COMMAND ...

Answers are real, but each candidate first sleeps for the seconds that the file holds. A request with the metric
POISON kills the process that takes it.
"""

import os
import signal
import sys
import time
from pathlib import Path

from leanfit.data.problem import Problem
from leanfit.evaluation import answering
from leanfit.evaluation.requests import Answer, Request, Score
from leanfit_cli.main import main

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


if __name__ == "__main__":
    slow_down(Path(sys.argv.pop(1)))
    main()
