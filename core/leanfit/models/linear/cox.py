"""Cox's proportional hazards model, with a ridge penalty."""

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample, one_fold
from leanfit.models.linear.base import Linear
from leanfit.models.linear.narrowing import cross_narrowed, narrowed, widened
from leanfit.models.settings import Setting


class Cox(Linear):
    """Its intercept is the logarithm of the baseline's cumulative hazard at the horizon."""

    name = "cox"
    settings = (
        Setting("alpha", None, limits=(1e-8, 1e8), tuned=(1e-2, 1e4), log=True, grid=(1 / 16, 0.25, 1, 4, 16)),
        Setting("ties", "efron", choices=("efron", "breslow")),
    )
    tasks = ("survival",)
    tuning_rows = 1000

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        """As a prior, the default says that the log hazard varies by about 1, however many columns share that."""
        return np.where(np.isnan(settings), np.maximum(sizes, 1)[:, None], settings)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        from leanfit.models.linear.cox_solver import cross_fit  # a saved model predicts without Numba

        x = narrowed(sample.x)
        found = cross_fit(sample._replace(x=x), one_fold(len(sample.y)), Batch.of_one(len(x), settings))[1]
        return {"coefficients": widened(found[:-1, None], x, sample.x), "intercept": found[-1:]}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        risks: Floats = x.T @ arrays["coefficients"] + arrays["intercept"]
        return risks

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        from leanfit.models.linear.cox_solver import cross_fit

        return cross_narrowed(cross_fit, cv, batch)

    def describe(self, params: dict[str, JsonValue]) -> str:
        return f"Cox's proportional hazards, with a ridge penalty of {params['alpha']:.3g}"


FAMILY = Cox()
