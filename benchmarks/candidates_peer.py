"""Times sklearn-genetic-opt on the cases that `benchmarks.candidates` saved. Imports only in the peers' environment."""

import json
import sys
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import all_estimators
from sklearn_genetic import GAFeatureSelectionCV
from sklearn_genetic.callbacks.base import BaseCallback

POPULATION = 6
SECONDS = 1.0


class _Stop(BaseCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.deadline = time.process_time() + SECONDS

    def on_step(self, record: Any = None, logbook: Any = None, estimator: Any = None) -> bool:
        return time.process_time() > self.deadline


def seconds_a_candidate(case: dict[str, Any], estimator: Any) -> float:
    table = np.load(case["table"])
    x, y = table[:, :-1], table[:, -1]
    search = GAFeatureSelectionCV(
        estimator,
        cv=case["folds"],
        scoring="accuracy" if case["classes"] else "neg_mean_squared_error",
        max_features=case["size"],
        population_size=POPULATION,
        population_initializer="random",
        refit=False,
        verbose=False,
        random_state=0,
    )
    start = time.process_time()
    with redirect_stdout(None):
        search.fit(x, y, callbacks=_Stop())
    return (time.process_time() - start) / len(search.fitness_cache)


def main() -> None:
    warnings.simplefilter("ignore")
    path, estimators = Path(sys.argv[1]), dict(all_estimators())
    cases = json.loads(path.read_text())
    path.write_text(json.dumps([seconds_a_candidate(c, estimators[c["estimator"]](**c["params"])) for c in cases]))


if __name__ == "__main__":
    main()
