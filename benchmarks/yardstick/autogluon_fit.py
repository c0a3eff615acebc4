"""AutoGluon at its defaults, on all of a table's raw columns. Imports only in its own environment."""

import tempfile
import time

from autogluon.tabular import TabularPredictor

from benchmarks.yardstick.records import Outcome
from benchmarks.yardstick.splits import Split


def fit_autogluon(split: Split) -> Outcome:
    table = split.table
    unseen = table.features(split.test)
    with tempfile.TemporaryDirectory() as folder:
        # For classes it is asked for good probabilities, as the Brier score judges it.
        metric = "root_mean_squared_error" if table.is_regression else "log_loss"
        predictor = TabularPredictor(table.target, table.task, metric, path=folder, verbosity=0)
        start = time.process_time()
        predictor.fit(split.train[[*unseen, table.target]], num_cpus=1)
        cpu, predictions = time.process_time() - start, predictor.predict(unseen).to_numpy()
        if table.is_regression:
            return Outcome(predictions, table.width, cpu)
        shares = predictor.predict_proba(unseen)
        return Outcome(predictions, table.width, cpu, probabilities=shares.to_numpy(), classes=tuple(shares))
